"""Trains under real trainers, on one process and on two, and writes down the rows that each rank saw.

test_trainers.py runs this once. The imports take longer than the training, so the ranks are forked after them.
"""

import json
import multiprocessing
import os
import socket
import sys
from pathlib import Path

import lightning
import torch
from accelerate import Accelerator
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.distributed.device_mesh import init_device_mesh
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments

import hub

EPOCHS, ROWS, BATCH = 3, 16, 2


def views():
    plain, texts = hub.load_dataset("plain"), hub.load_dataset("texts")
    mix = hub.mix([plain[:8], plain[8:]], [1, 1], length=ROWS)
    return {"plain": plain[:ROWS], "packed": texts.pack(4, separator=0), "mix": mix}


def checkpoints(world_size):
    """After how many steps a run is resumed: one and two batches into the second epoch, and at its last batch."""
    steps = ROWS // BATCH // world_size
    return steps + 1, steps + 2, 2 * steps


class Model(lightning.LightningModule):
    """Knows each row by its first id."""

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(256, 2)
        self.seen, self.validated = [], []

    def forward(self, input_ids, labels=None, position_ids=None, **packing):
        self.seen.append(input_ids[:, 0].tolist())
        return {"loss": self.embedding(input_ids).square().mean()}

    def training_step(self, batch):
        return self(**batch)

    def validation_step(self, batch):
        if not self.trainer.sanity_checking:
            self.validated += batch["input_ids"][:, 0].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def under_lightning(view, folder, world_size, step, dataloader=False):
    model = Model()
    train = (
        DataLoader(view.to_pytorch(), BATCH, True) if dataloader else view.loader(BATCH, shuffle=True, output="torch")
    )
    validation = views()["plain"].loader(BATCH, output="torch")
    lightning.Trainer(
        max_epochs=EPOCHS,
        accelerator="cpu",
        devices=world_size,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=not step,
        callbacks=[] if step else [ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=1)],
    ).fit(model, train, validation, ckpt_path=step and folder / f"step={step}.ckpt")
    return {"seen": model.seen, "validated": model.validated}


def under_accelerate(view, folder, world_size, step):
    accelerator, inner = Accelerator(cpu=True), Model()
    loader = view.loader(BATCH, shuffle=True, output="torch", device=accelerator.device)
    model, optimizer, loader = accelerator.prepare(inner, inner.configure_optimizers(), loader)
    accelerator.register_for_checkpointing(loader)
    if step:
        accelerator.load_state(folder / str(step))
    for _ in range(loader.epoch, EPOCHS):
        for batch in loader:
            accelerator.backward(model(**batch)["loss"])
            optimizer.step()
            optimizer.zero_grad()
            if not step and len(inner.seen) in checkpoints(world_size):
                accelerator.save_state(folder / str(len(inner.seen)))
    accelerator.wait_for_everyone()
    return {"seen": inner.seen}


def under_transformers(view, folder, world_size, step, workers=0):
    model = Model()
    arguments = TrainingArguments(
        folder,
        num_train_epochs=EPOCHS,
        per_device_train_batch_size=BATCH,
        save_strategy="no" if step or workers else "steps",
        save_steps=1,
        dataloader_num_workers=workers,
        dataloader_persistent_workers=workers > 0,
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=view.to_pytorch(), data_collator=view.collate)
    trainer.train(resume_from_checkpoint=step and str(folder / f"checkpoint-{step}"))
    trainer.accelerator.wait_for_everyone()
    return {"seen": model.seen}


def first_ids(batches):
    try:
        return [row for batch in batches for row in batch["input_ids"][:, 0].tolist()]
    except hub.UsageError as error:
        return str(error)


def run_rank(folder, rank, world_size, port):
    found = {}

    def train(name, under):
        for kind, view in views().items():
            for step in (None, *checkpoints(world_size)):
                found[f"{name} {kind} {step}"] = under(view, folder / name / kind, world_size, step)

    multiprocessing.set_start_method("fork", force=True)
    if world_size > 1:  # as Lightning's launcher leaves it: no RANK, and no process group before fit()
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), LOCAL_RANK=str(rank), WORLD_SIZE="2")
    plain, mix = views()["plain"], views()["mix"]
    early = plain.loader(BATCH)
    train("lightning", under_lightning)
    found["lightning dataloader"] = under_lightning(mix, folder / "dataloader", world_size, None, dataloader=True)
    found["early"] = first_ids(early)
    if world_size > 1:
        os.environ.update(RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
        mesh = init_device_mesh("cpu", (1, 2), mesh_dim_names=("one", "both"))
        groups = [mesh["one"], mesh.get_group("one"), mesh["both"], mesh.get_group("both")]
        found["groups"] = [first_ids(plain.loader(BATCH, group=group)) for group in groups]
    train("accelerate", under_accelerate)
    for name, size in (("wrapped", None), ("wrapped whole", 1)):
        wrapped = DataLoader(plain.loader(BATCH, world_size=size, output="torch"), batch_size=None)
        found[name] = first_ids(Accelerator(cpu=True).prepare(wrapped))
    train("transformers", under_transformers)
    found["transformers workers"] = under_transformers(mix, folder / "workers", world_size, None, workers=1)
    (folder / f"{rank}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    os.environ.update(GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo", OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free = probe.getsockname()[1]
    for count in (1, 2):
        results = Path(sys.argv[1], str(count))
        results.mkdir()
        torch.multiprocessing.start_processes(
            lambda rank: run_rank(results, rank, count, free),  # noqa: B023
            nprocs=count,
            start_method="fork",
        )
