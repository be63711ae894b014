"""Describes and writes pieces. A piece is some rows of one column, as an immutable Zarr v3 group."""

import json
import mmap
from collections.abc import Container, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Literal, get_args, override

import msgspec
import numpy as np

from hub.arrays.ragged import Ragged
from hub.storage.format.checksums import CRC_BYTES, checksum
from hub.storage.format.layout import ArrayName, Count, Name, new_name, piece_key

if TYPE_CHECKING:
    from hub.storage.stores.store import Store

PIECE_BYTES = 32 << 20
CHUNK_BYTES = 64 << 10
SHARD_CHUNKS = 1024
MAX_CHUNK_BYTES = 1 << 20

# The part that flags never-written rows inside a piece.
UNWRITTEN = "unwritten"

DType = Literal[
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128",
]  # fmt: skip
ITEM_BYTES = {name: np.dtype(name).itemsize for name in get_args(DType)}


class Array(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """All that a reader needs of a flat Zarr array, so that it never fetches a zarr.json."""

    name: ArrayName
    dtype: DType
    length: Annotated[int, msgspec.Meta(ge=1, le=2**42)]
    chunk: Annotated[int, msgspec.Meta(ge=1, le=MAX_CHUNK_BYTES)]
    compressed: bool
    stored_bytes: Annotated[int, msgspec.Meta(ge=0, le=2**48)]

    @property
    def chunks(self) -> int:
        return -(-self.length // self.chunk)

    @property
    def shards(self) -> int:
        return -(-self.chunks // SHARD_CHUNKS)

    @property
    def index_bytes(self) -> int:
        return 16 * min(self.chunks, SHARD_CHUNKS) + CRC_BYTES


class Piece(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A part is a flat array of values. Its rows are equally long unless an offsets array stands beside it."""

    name: Name
    rows: Count
    arrays: tuple[Array, ...]

    @property
    def span(self) -> tuple[int, int]:
        """The first of the rows that a Put takes from it, and their count."""
        return 0, self.rows

    def whole(self) -> Piece:
        return self

    @property
    def parts(self) -> list[str]:
        return [array.name for array in self.arrays if not array.name.endswith("offsets")]

    @property
    def raw_bytes(self) -> int:
        return sum(array.length * ITEM_BYTES[array.dtype] for array in self.arrays)

    @property
    def stored_bytes(self) -> int:
        return sum(array.stored_bytes for array in self.arrays)

    def array(self, name: str) -> Array | None:
        return next((array for array in self.arrays if array.name == name), None)


class Share(Piece, frozen=True, gc=False):
    """A column's rows in a piece that was just written: all of them, unless small columns of one type share it.

    Once it is in the table, the column's ranges say which. So the log never holds one.
    """

    own: tuple[Count, Count] | None = None

    @property
    @override
    def span(self) -> tuple[int, int]:
        return self.own or (0, self.rows)

    @override
    def whole(self) -> Piece:
        return Piece(self.name, self.rows, self.arrays)


def offsets_name(part: str) -> str:
    return "offsets" if part == "values" else f"{part}_offsets"


def shard_key(piece: str, array: str, shard: int) -> str:
    return piece_key(piece, f"{array}/c.{shard}")


def write_piece(store: Store, rows: int, parts: Mapping[str, Ragged], compress: Container[str] = ()) -> Piece:
    """Stores parts of `rows` rows each, those named in `compress` with zstd. A part with no values is left out."""
    name = new_name()
    arrays = []
    objects: dict[str, bytes] = {}
    for array, values in _arrays(parts, compress):
        stored_bytes = 0
        for shard in range(array.shards):
            if shard:  # A huge cell is written a shard at a time.
                store.put(objects)
                objects = {}
            objects[shard_key(name, array.name, shard)] = data = _encode_shard(array, values, shard)
            stored_bytes += len(data)
            if (mapped := mapped_file(values)) is not None and hasattr(mmap, "MADV_DONTNEED"):
                mapped.madvise(mmap.MADV_DONTNEED)  # Else the pages that were read stay in this process.
        arrays.append(msgspec.structs.replace(array, stored_bytes=stored_bytes))
    piece = Piece(name, rows, tuple(arrays))
    store.put(objects | zarr_metadata(piece))
    return piece


def mapped_file(array: np.ndarray | memoryview) -> mmap.mmap | None:
    """The map of a read-only np.memmap that is larger than a piece, if these values are all of one."""
    nbytes = array.nbytes
    values: object = array
    while isinstance(values, np.ndarray | memoryview) and nbytes > PIECE_BYTES:
        if isinstance(values, np.memmap) and isinstance(values.base, mmap.mmap):
            return values.base if values.mode == "r" and values.nbytes == nbytes else None
        values = values.obj if isinstance(values, memoryview) else values.base
    return None


def _arrays(parts: Mapping[str, Ragged], compress: Container[str]) -> Iterator[tuple[Array, np.ndarray]]:
    for name, part in parts.items():
        if not len(part.values):
            continue
        lengths = part.lengths
        even = lengths.min() == lengths.max()
        yield _array(name, part.values, CHUNK_BYTES, int(lengths[0]) if even else 1, name in compress)
        if not even:
            offsets = part.offsets.astype(np.uint32 if len(part.values) < 2**32 else np.uint64)
            # Small chunks, so that a rank which reads few rows downloads few offsets.
            yield _array(offsets_name(name), offsets, CHUNK_BYTES // 4, 1, False)


def _array(name: str, values: np.ndarray, chunk_bytes: int, width: int, compressed: bool) -> tuple[Array, np.ndarray]:
    most = max(1, chunk_bytes // values.itemsize)
    step = width if width <= most else 1  # Rows that fit a chunk do not cross one.
    steps = len(values) // step
    chunks = -(-steps // (most // step))
    # Chunks of equal size, since Zarr pads the last one.
    array = Array(name, values.dtype.name, len(values), -(-steps // chunks) * step, compressed, 0)  # type: ignore[arg-type]
    return array, np.ascontiguousarray(values, values.dtype.newbyteorder("<"))


def _encode_shard(array: Array, values: np.ndarray, shard: int) -> bytes:
    """The index, then each chunk with its checksum, in order and with no gaps."""
    size = array.chunk * values.itemsize
    data = values.view(np.uint8)[shard * SHARD_CHUNKS * size : (shard + 1) * SHARD_CHUNKS * size]
    chunks: list[bytes | memoryview] = [data[start : start + size].data for start in range(0, len(data), size)]
    chunks[-1] = bytes(chunks[-1]).ljust(size, b"\0")
    if array.compressed:
        import pyarrow as pa

        codec = pa.Codec("zstd", 1)
        chunks = [codec.compress(chunk, asbytes=True) for chunk in chunks]
    index = np.full((min(array.chunks, SHARD_CHUNKS), 2), 2**64 - 1, "<u8")
    sizes = np.array([len(chunk) + CRC_BYTES for chunk in chunks])
    index[: len(chunks)] = np.stack([array.index_bytes + sizes.cumsum() - sizes, sizes], axis=1)
    return b"".join(each for block in (index.tobytes(), *chunks) for each in (block, checksum(block)))


def piece_objects(piece: Piece) -> dict[str, int]:
    """The keys of a piece's objects, with about their sizes."""
    shards = {
        shard_key(piece.name, array.name, shard): array.stored_bytes // array.shards
        for array in piece.arrays
        for shard in range(array.shards)
    }
    return shards | {key: len(data) for key, data in zarr_metadata(piece).items()}


def zarr_metadata(piece: Piece) -> dict[str, bytes]:
    """The zarr.json documents that let any Zarr reader open the piece."""
    documents: dict[str, dict[str, object]] = {"zarr.json": {"node_type": "group", "attributes": {"rows": piece.rows}}}
    for array in piece.arrays:
        plain, crc = {"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}
        zstd = [{"name": "zstd", "configuration": {"level": 1, "checksum": False}}] if array.compressed else []
        sharding = {
            "chunk_shape": [array.chunk],
            "codecs": [plain, *zstd, crc],
            "index_codecs": [plain, crc],
            "index_location": "start",
        }
        shard = array.chunk * min(array.chunks, SHARD_CHUNKS)
        documents[f"{array.name}/zarr.json"] = {
            "node_type": "array",
            "shape": [array.length],
            "data_type": array.dtype,
            "fill_value": {"b": False, "c": [0, 0]}.get(np.dtype(array.dtype).kind, 0),
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [shard]}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
        }
    return {
        piece_key(piece.name, path): json.dumps({"zarr_format": 3, **document}).encode()
        for path, document in documents.items()
    }
