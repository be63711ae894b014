"""Sides that read shuffled batches of images as torch tensors."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.inputs import import_hub
from benchmarks.reading import Reader, shuffled_batches
from benchmarks.trial import Trial, expect

FASHION_BATCH, PHOTO_BATCH = 256, 32
PHOTO_SIZE = (224, 224)


def _fashion(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    def read(kind: str, header: int) -> np.ndarray:
        files = sorted((trial.corpora / "fashion").glob(f"*-{kind}-*.gz"))
        return np.concatenate([np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files])

    return read("images", 16).reshape(-1, 28, 28), read("labels", 8).astype(np.int64)


def _hub_fashion_files(trial: Trial, folder: Path) -> None:
    hub, (images, labels) = import_hub(), _fashion(trial)
    with hub.Dataset(folder, "w", schema={"image": hub.schema.Tensor((28, 28), "uint8"), "label": "int64"}) as ds:
        ds.extend({"image": images, "label": labels})


def _lance_fashion_files(trial: Trial, folder: Path) -> None:
    import lance
    import pyarrow as pa

    images, labels = _fashion(trial)
    pixels = pa.FixedSizeListArray.from_arrays(images.ravel(), 28 * 28)
    lance.write_dataset(pa.table({"image": pixels, "label": labels}), folder)


def hub_fashion(trial: Trial) -> Callable[[], Iterable[Any]]:
    folder, hub = trial.prepared(_hub_fashion_files), import_hub()
    return lambda: hub.load_dataset(folder).loader(FASHION_BATCH, shuffle=True, output="torch")


def lance_fashion(trial: Trial) -> Callable[[], Iterable[Any]]:
    folder = trial.prepared(_lance_fashion_files, by="pylance")
    import lance
    import torch

    def batches() -> Iterator[Any]:
        ds = lance.dataset(folder)
        for rows in shuffled_batches(ds.count_rows(), FASHION_BATCH):
            table = ds.take(rows)
            images = table["image"].combine_chunks().flatten().to_numpy().reshape(-1, 28, 28)
            yield {"image": torch.tensor(images), "label": torch.tensor(table["label"].to_numpy())}

    return batches


def fashion_epoch(trial: Trial, reader: Reader) -> float:
    batches, (images, labels) = reader(trial), _fashion(trial)
    import torch

    with trial.timed():
        seen = [(batch["label"], batch["image"].numpy()[:, 14, 14].copy()) for batch in batches()]
    expect("rows", sum(len(centres) for _, centres in seen), len(labels))
    expect("as the sum of labels", int(torch.cat([batch for batch, _ in seen]).sum()), labels.sum())
    expect("as the sum of centre pixels", sum(centres.sum() for _, centres in seen), images[:, 14, 14].sum())
    return len(labels) / trial.seconds


def _photos(trial: Trial) -> list[Path]:
    # Several times over, so that starting workers is a small part of an epoch.
    return sorted((trial.corpora / "photos").iterdir()) * 4


def _hub_photo_files(trial: Trial, folder: Path) -> None:
    hub = import_hub()
    with hub.Dataset(folder, "w", schema={"image": hub.schema.Image()}) as ds:
        ds.extend({"image": _photos(trial)})


def _datasets_photo_files(trial: Trial, folder: Path) -> None:
    import datasets

    images = [{"bytes": path.read_bytes(), "path": None} for path in _photos(trial)]
    datasets.Dataset.from_dict({"image": images}).cast_column("image", datasets.Image("RGB")).save_to_disk(folder)


def hub_photos(trial: Trial) -> Callable[[], Iterable[Any]]:
    folder, hub = trial.prepared(_hub_photo_files), import_hub()

    def batches() -> Iterable[Any]:
        view = hub.load_dataset(folder).transform(hub.processing.resize, on="image", size=PHOTO_SIZE)
        return view.loader(PHOTO_BATCH, shuffle=True, output="torch")

    return batches


def datasets_photos(trial: Trial) -> Callable[[], Iterable[Any]]:
    folder = trial.prepared(_datasets_photo_files, by="datasets")
    import datasets
    from PIL import Image
    from torch.utils.data import DataLoader

    def resize(batch: dict[str, Any]) -> dict[str, Any]:
        return {"image": [np.array(image.resize(PHOTO_SIZE, Image.Resampling.BILINEAR)) for image in batch["image"]]}

    return lambda: DataLoader(
        datasets.load_from_disk(folder).with_transform(resize), PHOTO_BATCH, shuffle=True, num_workers=2
    )


def photo_epoch(trial: Trial, reader: Reader) -> float:
    batches, rows = reader(trial), len(_photos(trial))
    import torch  # noqa: F401

    with trial.timed():
        values = sum(batch["image"].numel() for batch in batches())
    expect("values", values, rows * 3 * int(np.prod(PHOTO_SIZE)))
    return rows / trial.seconds
