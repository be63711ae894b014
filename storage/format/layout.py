"""The keys of a dataset's objects. Whatever does not match them is someone else's, and is never touched."""

import re
import secrets
from typing import Annotated

from msgspec import Meta

# Metadata names objects by these alone, so nothing in it can point outside the dataset.
Name = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
BranchId = Annotated[str, Meta(pattern=r"\A([0-9a-f]{32})?\Z")]
ArrayName = Annotated[str, Meta(pattern=r"\A[a-z][a-z_]{0,31}\Z")]

MAX_ROWS = 2**40
Count = Annotated[int, Meta(ge=0, le=MAX_ROWS)]

MAX_VERSION = 10**12 - 1
FOLDERS = ("log", "branches", "pieces", "checkpoints", "tokenizers", "work", "tmp")
PROBE = "log/probe"
LOCK = "log/lock"

_ENTRY = re.compile(r"log/(\d{12})\.json")
_OWN = re.compile(
    r"(?:branches/[0-9a-f]{32}/)?log/(?:\d{12}\.json|probe|lock)"
    r"|(?:pieces|checkpoints|tokenizers|work|tmp)/([0-9a-f]{32})(?:\.json|/zarr\.json|/[a-z_]+/(?:zarr\.json|c\.\d+))?"
)
# Sync programs name a conflict copy by adding to the original's name.
_COPY = re.compile(r"log/(?:\d{12}|probe|lock)\b|(?:branches|pieces|checkpoints|tokenizers|work|tmp)/[0-9a-f]{32}")
_LITTER = re.compile(
    r"\._.*|\.DS_Store|\.AppleDouble|\.Spotlight-V100|\.fseventsd|\.TemporaryItems|\.localized|Icon\r|__MACOSX"  # macOS
    r"|Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|System Volume Information|.*:Zone\.Identifier"  # Windows
    r"|\.Trash(?:es|-\d+)?|\.directory|lost\+found|\.ipynb_checkpoints"
    r"|\.nfs[0-9a-f.]+|\.fuse_hidden\w+|\.smbdelete\w+|\.snapshots?|@eaDir|.*_\$folder\$"  # mounts and file servers
    r"|\.dropbox(?:\.\w+)?|\.st(?:folder|ignore|versions)|\.syncthing\..*|\..*\.icloud"  # sync programs
    r"|\.hub-[0-9a-f]{32}(?:-link)?",  # hub's own test for hard links
    re.IGNORECASE,
)


def new_name() -> str:
    return secrets.token_hex(16)


def entry_key(version: int, branch: str = "") -> str:
    # Counting down makes the newest entry the first key of a listing.
    return f"{log_folder(branch)}log/{MAX_VERSION - version:012}.json"


def entry_version(key: str) -> int | None:
    match = _ENTRY.fullmatch(key)
    return MAX_VERSION - int(match[1]) if match else None


def log_folder(branch: str) -> str:
    """What goes before the keys of a branch's entries, by its id. Main's is empty."""
    return f"branches/{branch}/" if branch else ""


def is_entry(key: str) -> bool:
    """Of any branch. Unlike a piece, an entry can be replaced."""
    return is_own(key) and key.startswith(("log/", "branches/"))


def checkpoint_key(name: str) -> str:
    return f"checkpoints/{name}.json"


def tokenizer_key(name: str) -> str:
    return f"tokenizers/{name}"


def work_key(name: str) -> str:
    """Where an unfinished job notes its progress."""
    return f"work/{name}.json"


def piece_key(name: str, path: str) -> str:
    return f"pieces/{name}/{path}"


def is_own(key: str) -> bool:
    return _OWN.fullmatch(key) is not None


def is_litter(key: str) -> bool:
    """Whether a file or folder is one that programs leave behind unasked."""
    return any(map(_LITTER.fullmatch, key.split("/"))) or (_COPY.match(key) is not None and not is_own(key))


def name_in(key: str) -> str | None:
    """The name of the piece, checkpoint or other thing that an object belongs to."""
    match = _OWN.fullmatch(key)
    return match[1] if match else None
