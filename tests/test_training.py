"""Real consumers, on tiny models."""

import json

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import hub
from hub.schema import Text

SENTENCES = [
    f"{start} {word}." for start in ("It was", "I found it", "Really, all of it is") for word in ("good", "bad")
] * 4
LABELS = [0, 1] * 12


@pytest.fixture
def ds(bert):
    schema = {"sentence": Text(shape=(None,), max_shape=(500,)), "label": "int64"}
    ds = hub.Dataset("me/reviews", shape=(len(SENTENCES),), schema=schema, mode="w", tokenizer=bert)
    for row, sentence in enumerate(SENTENCES):
        ds["sentence", row] = sentence
    ds["label", :] = LABELS
    return ds


@pytest.fixture
def model(bert):
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    return BertForSequenceClassification(BertConfig(vocab_size=len(bert), **sizes))


def test_the_loss_of_a_plain_loop_falls(ds, model):
    assert list(next(iter(DataLoader(ds.to_pytorch(), batch_size=4)))) == ["sentence", "label", "sentence_mask"]
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    loader = ds.model_inputs("sentence", labels="label").loader(8, shuffle=True, output="torch")
    losses = []
    for _ in range(20):
        for batch in loader:
            optimizer.zero_grad()
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    assert losses[-1] < losses[0] / 4


def test_the_hugging_face_trainer(ds, model, tmp_path):
    from transformers import Trainer, TrainingArguments

    view = ds.model_inputs("sentence", labels="label")
    arguments = TrainingArguments(
        tmp_path,
        num_train_epochs=20,
        learning_rate=0.02,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=view.to_pytorch(), data_collator=view.collate)
    trainer.train()
    assert trainer.predict(view.to_pytorch()).predictions.argmax(1).tolist() == LABELS


def test_two_ddp_ranks_with_rows_that_do_not_divide(run, tmp_path):
    hub.Dataset("ds", schema={"x": "float32"}).extend({"x": range(17)})
    script = """
        import json, os, sys, torch, hub
        import torch.distributed as distributed

        def train(rank):
            distributed.init_process_group("gloo", f"file://{sys.argv[1]}/meeting", rank=rank, world_size=2)
            model, seen = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1)), []
            for batch in hub.load_dataset("ds").loader(4, shuffle=True, output="torch"):
                model(batch["x"][:, None]).sum().backward()
                seen.append(batch["x"].tolist())
            with open(f"{sys.argv[1]}/{rank}.json", "w") as file:
                json.dump(seen, file)
            distributed.destroy_process_group()

        os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
    """
    run(script, tmp_path)
    seen = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    assert [len(steps) for steps in seen] == [3, 3]
    assert sorted(row for steps in seen for batch in steps for row in batch) == list(range(17))


def test_a_jitted_jax_function(ds, run, bert):
    ds.commit()
    script = """
        import jax, hub
        total = jax.jit(lambda batch: (batch["input_ids"] * batch["attention_mask"]).sum() + batch["labels"].sum())
        view = hub.load_dataset("me/reviews").model_inputs("sentence", labels="label", pad_to_multiple_of=16)
        print(sum(int(total(batch)) for batch in view.loader(8)))
    """
    assert int(run(script).stdout) == np.concatenate(bert(SENTENCES)["input_ids"]).sum() + sum(LABELS)
