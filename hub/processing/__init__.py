"""Functions on batches, for View.transform. Each takes one column, or a dict of them. Nulls pass through."""

from hub.processing.images import center_crop, normalize, remove_alpha, resize
from hub.processing.tables import convert_to_numbers, extract_columns, one_hot
from hub.processing.text import collapse_whitespace, lowercase, normalize_unicode, strip_html

__all__ = [
    "center_crop",
    "collapse_whitespace",
    "convert_to_numbers",
    "extract_columns",
    "lowercase",
    "normalize",
    "normalize_unicode",
    "one_hot",
    "remove_alpha",
    "resize",
    "strip_html",
]
