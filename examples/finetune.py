"""Fine-tunes SmolLM2-135M-Instruct on a JSONL file of chats, with TRL. It runs on a CPU, and needs `trl` installed.

python examples/finetune.py [chats.jsonl] [--steps 20]
"""

import argparse
import json
from itertools import product
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

import hub

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OUTPUT = Path("finetune-output")


def sample_chats() -> Path:
    """Writes sums, answered in a style that the model has to learn."""
    path = OUTPUT / "sums.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for one, other in product(range(20), repeat=2):
            messages = [
                {"role": "user", "content": f"What is {one} plus {other}?"},
                {"role": "assistant", "content": f"Arr, that be {one + other}, matey!"},
            ]
            print(json.dumps({"messages": messages}), file=file)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", nargs="?", type=Path, help="a chat on each line; by default, generated sums")
    parser.add_argument("--column", default="messages", help="the key that holds each chat")
    parser.add_argument("--length", type=int, default=256, help="tokens in a packed row; longer chats are left out")
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    OUTPUT.mkdir(exist_ok=True)

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    source = options.chats or sample_chats()
    ds = hub.ingest(source, OUTPUT / "chats", tokenizer=tokenizer, tokenize=options.column, mode="w")
    held_out, train = ds.shuffle(seed=0).split(0.05, 0.95)
    packed = train.pack(options.length, options.column, overflow="drop")
    too_long = (train.lengths(options.column) > options.length).sum()
    print(f"{len(train) - too_long:,} chats in {len(packed):,} rows of {options.length} tokens; {too_long:,} too long")

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    config = SFTConfig(
        str(OUTPUT / "model"),
        dataset_kwargs={"skip_prepare_dataset": True},  # The rows are tokenized, masked and packed already.
        max_steps=options.steps,
        per_device_train_batch_size=1,
        learning_rate=1e-4,
        logging_steps=1,
        save_strategy="no",
        activation_checkpointing=False,
        bf16=torch.cuda.is_available(),
    )
    trainer = SFTTrainer(model, config, train_dataset=packed.to_huggingface(lazy=True), processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}; the model is in {config.output_dir}")

    model.eval()
    for chat in held_out[:2][options.column].text():
        messages = chat["messages"] if isinstance(chat, dict) else chat
        prompt = tokenizer.apply_chat_template(messages[:-1], add_generation_prompt=True, return_tensors="pt")
        ids = model.generate(**prompt.to(model.device), max_new_tokens=20, use_cache=True)
        answer = tokenizer.decode(ids[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)
        print(f"{messages[-2]['content']!r} -> {answer!r}")


if __name__ == "__main__":
    main()
