"""Pretrains a tiny GPT on a staged mix of packed rows, on a CPU. Kill it, and start it again on any number of ranks.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/pretrain.py [--steps 200]
"""

import argparse
import inspect
from pathlib import Path
from pydoc_data.topics import topics

import torch
from torch import distributed, nn

import hub

OUTPUT = Path("pretrain-output")
CHECKPOINT = OUTPUT / "checkpoint.pt"
GLOBAL_BATCH = 12  # rows in a step on all ranks together, so 1, 2, 3, 4, 6 or 12 ranks will do
VOCABULARY, WIDTH, HEADS, LAYERS = 50257, 32, 2, 2


def ingest() -> None:
    """Two corpora that come with Python: some of its source, and its language reference."""
    corpora = {"code": [inspect.getsource(argparse), inspect.getsource(inspect)], "prose": topics.values()}
    for name, texts in corpora.items():
        rows = [{"text": paragraph} for text in texts for paragraph in text.split("\n\n")]
        hub.ingest(rows, OUTPUT / name, tokenizer="gpt2", mode="w")


def training_rows(steps: int, length: int) -> hub.View:
    """Mostly code, and for the last fifth mostly prose. Packing comes first, so the weights are shares of tokens."""
    sources = [hub.load_dataset(OUTPUT / name).pack(length) for name in ("code", "prose")]
    schedule = {0: [3, 1], steps * 4 // 5 * GLOBAL_BATCH: [1, 3]}
    return hub.mix(sources, schedule, length=steps * GLOBAL_BATCH)


class GPT(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(length, WIDTH)
        nn.init.normal_(self.tokens.weight, std=0.02)
        nn.init.normal_(self.positions.weight, std=0.02)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, "gelu", batch_first=True, norm_first=True)
            for _ in range(LAYERS)
        )
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """The summed loss. A token sees only the earlier tokens of its own document."""
        document = batch["seq_idx"]
        hidden_from = ~(document[:, :, None] == document[:, None, :]).tril().repeat_interleave(HEADS, 0)
        states = self.tokens(batch["input_ids"]) + self.positions(batch["position_ids"])
        for layer in self.layers:
            states = layer(states, hidden_from)
        logits = self.norm(states[:, :-1]) @ self.tokens.weight.T
        return nn.functional.cross_entropy(logits.flatten(0, 1), batch["labels"][:, 1:].flatten(), reduction="sum")


def summed(value: torch.Tensor) -> float:
    value = value.detach().clone()
    distributed.all_reduce(value)
    return value.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--length", type=int, default=64, help="tokens in a packed row")
    parser.add_argument("--save-every", type=int, default=10, help="steps between checkpoints")
    options = parser.parse_args()

    distributed.init_process_group("gloo")
    first, ranks = distributed.get_rank() == 0, distributed.get_world_size()
    if GLOBAL_BATCH % ranks:
        parser.error(f"{ranks} ranks cannot share a batch of {GLOBAL_BATCH} rows evenly")
    if first and not CHECKPOINT.exists():
        ingest()
    distributed.barrier()

    rows = training_rows(options.steps, options.length)
    loader = rows.loader(GLOBAL_BATCH // ranks, shuffle=True, output="torch")
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(GPT(options.length))
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    saved = {"model": model, "optimizer": optimizer, "loader": loader}
    if CHECKPOINT.exists():
        for name, state in torch.load(CHECKPOINT).items():
            saved[name].load_state_dict(state)
    elif first:
        print(rows.describe(), flush=True)

    for batch in loader if loader.epoch == 0 else ():
        tokens, loss = summed((batch["labels"] != -100).sum()), model(batch)
        (loss * ranks / tokens).backward()  # DDP averages over ranks, and they hold unequal numbers of tokens.
        optimizer.step()
        optimizer.zero_grad()
        mean, checksum = summed(loss) / tokens, summed(batch["input_ids"].sum())
        if first:
            print(f"step {loader.step}: loss {mean:.3f}, batch {checksum}", flush=True)
            if loader.step % options.save_every == 0 or loader.step == options.steps:
                torch.save({name: each.state_dict() for name, each in saved.items()}, OUTPUT / "partial.pt")
                (OUTPUT / "partial.pt").replace(CHECKPOINT)  # A kill cannot leave half a checkpoint.

    if first:
        documents = loader.rows(options.steps - 1, epoch=0).sources()
        print(f"The last step had {len(documents)} documents, such as {documents.to_pylist()[0]}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
