"""File names as text, and which of them are not data."""

import re

# What tools and people leave beside the data. A license.jpg or a readme.csv is data.
HOUSEKEEPING = re.compile(
    r"(^|/)(\.|__MACOSX/|__pycache__/|_temporary/)"
    r"|(^|/)(_SUCCESS|_(common_)?metadata|_(committed|started)_\d+|Thumbs\.db|desktop\.ini|dataset_infos?\.json"
    r"|(?P<document>README|LICEN[SC]E)(\.(md|markdown|txt|text|rst|html?|pdf))?)\Z",
    re.IGNORECASE,
)


def storable(name: str) -> str:
    r"""A name that can be stored: each byte that is not UTF-8 is spelled out, as in caf\xe9."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")
