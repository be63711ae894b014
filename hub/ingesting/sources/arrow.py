"""Arrow tables as blocks, with the classes and media that Hugging Face notes in their schema."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hub.arrays.arrow import Arrow
from hub.errors import InputError, brief
from hub.ingesting.block import Block
from hub.ingesting.flatten import flat_columns, holds_chats
from hub.ingesting.pictures import ANY_PICTURE, layouts_of, picture_type
from hub.ingesting.sources.features import with_files
from hub.schema import ColumnType, Json
from hub.schema.lists import innermost
from hub.schema.media import Media

if TYPE_CHECKING:
    import pyarrow as pa

CHAT_SAMPLE_ROWS = 64


def arrow_block(
    table: pa.Table | pa.RecordBatch,
    declared: Mapping[str, ColumnType],
    place: Callable[[int], str],
    local: bool = True,
) -> Block:
    """Only a table that the user holds, a `local` one, may stand for other files by their paths."""
    values = dict(zip(table.schema.names, table.columns))
    if len(values) < table.num_columns:
        raise InputError(f"the table repeats a name among {brief(table.schema.names)}. Rename its columns.")
    nbytes = sum(map(_decoded_bytes, values.values()))
    types, pictures = {}, {}
    for name, type in declared.items():
        field = name if name in values else next((each for each in values if name.startswith(f"{each}/")), None)
        # Chats are exported as JSON, and are to be recognized again.
        if field is None or (isinstance(type, Json) and holds_chats(values[field][:CHAT_SAMPLE_ROWS])):
            continue
        if isinstance(innermost(type), Media) and not _holds_numbers(table.schema.field(field).type):
            files: list[object] = []
            rows = (
                values[name].to_pylist()
                if name == field
                else dict(flat_columns(values, [name], declared))[name].to_list()
            )
            found = with_files(rows, local, files)
            values |= {name: found} if name == field else {}  # One inside a record waits until that is opened.
            nbytes += sum(1 << 18 for each in files if isinstance(each, Path))
            if innermost(type) == ANY_PICTURE:
                pictures[name] = layouts_of(files)
                type = picture_type(type, pictures[name])
        types[name] = type
    return Block(values, nbytes, place, types=types, local=local, pictures=pictures)


def _holds_numbers(type: pa.DataType) -> bool:
    import pyarrow as pa

    return _holds_numbers(type.value_type) if hasattr(type, "value_field") else pa.types.is_primitive(type)


def _decoded_bytes(values: Arrow) -> int:
    """A dictionary's value counts for each row that has it."""
    if not hasattr(values.type, "index_type"):
        return max(values.nbytes, len(values))
    chunks = getattr(values, "chunks", [values])
    return sum(len(chunk) * chunk.dictionary.nbytes // max(1, len(chunk.dictionary)) for chunk in chunks)
