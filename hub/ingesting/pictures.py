"""Tells masks and depth maps from photos, in a column of which its source says only that it holds pictures."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from hub.errors import SchemaError
from hub.schema import ColumnType, Image, Mask, image_files
from hub.schema.lists import innermost, with_innermost

ANY_PICTURE = Image((None, None, None))  # until picture_type() has seen some

type Layouts = frozenset[image_files.Layout]


def layouts_of(pictures: Iterable[object]) -> Layouts:
    """Of those that are files or PIL images."""
    return frozenset(filter(None, map(_layout, pictures)))


def _layout(picture: object) -> image_files.Layout | None:
    with suppress(SchemaError, OSError, ValueError):  # It is reported with its row, when it is stored.
        if (
            isinstance(picture, bytes)
            or (isinstance(picture, Path) and picture.is_file())
            or image_files.is_picture(picture)
        ):
            return image_files.layout(picture)
    return None


def picture_type(declared: ColumnType, layouts: Layouts) -> ColumnType:
    """A Mask where converting such pictures to RGB would lose what their numbers mean."""
    kinds = {each.kind for each in layouts}
    channels = {each.channels for each in layouts}
    dtype = np.result_type("uint8", *(each.dtype for each in layouts))
    if "colour" in kinds or len(channels) > 1:
        return with_innermost(declared, Image((None, None, None), dtype) if "deep" in kinds else Image())
    if kinds <= {"grey"}:
        return with_innermost(declared, Image())
    return with_innermost(declared, Mask((None, None, *(channels - {1})), dtype))


def require_same_type(place: str, chosen: ColumnType | None, first: Layouts, later: Layouts) -> None:
    """The `first` pictures must have decided as they would with the `later` ones. None is a type still inferred."""
    needed = picture_type(chosen or ANY_PICTURE, first | later)
    if chosen is None:  # Inference widens a dtype by itself, but takes a palette for colours.
        if isinstance(needed, Mask) and any(each.kind == "palette" for each in later):
            raise _changed(place, Image(), needed)
    elif needed != chosen:
        raise _changed(place, chosen, needed)


def require_values_kept(place: str, chosen: ColumnType, own: ColumnType) -> None:
    """For files that each state a type. `chosen` is the first one's, and `own` a later one's."""
    first, later = innermost(chosen), innermost(own)
    if type(first) is not Image or not isinstance(later, Image):
        return
    if isinstance(later, Mask) or later.dtype.itemsize > first.dtype.itemsize:
        raise _changed(place, chosen, own)


def _changed(place: str, chosen: ColumnType, needed: ColumnType) -> SchemaError:
    return SchemaError(
        f"{place}: its first pictures made it {chosen}, and some from here on need {needed}. Declare it in "
        "hub.ingest()'s schema=: a Mask keeps the pictures' numbers, and Image() gives their colours in 8 bits."
    )
