"""Chunks that are checked many at a time are held to the same standard as one alone."""

import random

import numpy as np
import pytest

import hub
from hub.schema import Tensor
from hub.storage.format import piece
from hub.storage.format.checksums import all_intact, checksum
from hub.storage.read import shard

ROWS = np.random.default_rng(0).integers(256, size=(300, 60), dtype=np.uint8)
STRIDE = 64  # one row and its checksum


def test_the_checksum_is_crc32c():
    assert checksum(b"123456789") == (0xE3069283).to_bytes(4, "little")


@pytest.mark.parametrize("size", [5, 64, 20_000])
@pytest.mark.parametrize("count", [1, 2, 32])
def test_damage_to_any_of_many_blocks_is_found(size, count):
    rng = random.Random(0)
    bodies = [rng.randbytes(size - 4) for _ in range(count)]
    blocks = np.frombuffer(b"".join(body + checksum(body) for body in bodies), np.uint8)
    assert all_intact(blocks, size)
    for block in range(count):
        damaged = blocks.copy()
        damaged[block * size + rng.randrange(size)] ^= 1 << rng.randrange(8)
        assert not all_intact(damaged, size)
    alike = blocks.copy()
    alike[::size] ^= 1
    assert not all_intact(alike, size)
    assert not all_intact(np.zeros_like(blocks), size)


@pytest.mark.parametrize("bad", [0, shard.GROUP_CHUNKS - 1, shard.GROUP_CHUNKS, 150, 280, 299])
def test_a_damaged_chunk_fails_its_own_rows_and_no_others_of_its_group(bad, monkeypatch, tmp_path):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 60)
    with hub.Dataset(tmp_path / "ds", schema={"x": Tensor((60,), "uint8")}) as ds:
        ds.extend({"x": ROWS})
    [path] = tmp_path.glob("ds/pieces/*/values/c.0")
    data = bytearray(path.read_bytes())
    data[-STRIDE * (len(ROWS) - bad)] ^= 1
    path.write_bytes(data)
    good = np.delete(np.arange(len(ROWS)), bad)

    together, singly = hub.load_dataset(tmp_path / "ds"), hub.load_dataset(tmp_path / "ds")
    assert together["x", good].compute().tolist() == ROWS[good].tolist()
    assert [singly["x", row].compute().tolist() for row in good.tolist()] == ROWS[good].tolist()
    for ds in (together, singly, hub.load_dataset(tmp_path / "ds")):
        for rows in (slice(None), bad):
            with pytest.raises(hub.CorruptDataError, match=f"damaged in chunk {bad}"):
                ds["x", rows].compute()
    assert [damage.rows for damage in ds.verify()] == [[range(bad, bad + 1)]]
