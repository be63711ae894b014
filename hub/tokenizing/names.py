"""From a model name, a folder or a file to a tokenizer, and from a tokenizer to the name that hub shows."""

import os
from pathlib import Path
from typing import Any

from hub.errors import UsageError


def load_named(name: str | os.PathLike) -> Any:
    path = Path(name).expanduser()
    local = not isinstance(name, str) or name.startswith(("/", ".", "~")) or path.exists()
    if local and not path.exists():
        raise UsageError(f"there is no tokenizer folder {str(name)!r}. Pass one that save_pretrained wrote.")
    try:
        if path.is_file():
            import tokenizers

            return tokenizers.Tokenizer.from_file(str(path))
        from transformers import AutoTokenizer

        wrapper = AutoTokenizer.from_pretrained(str(path) if local else name, trust_remote_code=False)
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise UsageError(
            f"cannot load the tokenizer {str(name)!r}: {cause}. "
            "Check the name, or load it yourself and pass the object."
        ) from error
    if _is_blank(wrapper):
        raise UsageError(
            f"{str(name)!r} has a model's configuration and no vocabulary, so every word would be unknown. "
            "Name the model that it started from, or add the files with tokenizer.save_pretrained()."
        )
    return wrapper


def _is_blank(wrapper: Any) -> bool:
    """What transformers makes, without complaint, where the files are missing: special tokens and at most a space."""
    return len(wrapper) <= len(set(wrapper.all_special_ids)) + 1


def name_of(wrapper: Any) -> str:
    """Never a path, since it is stored."""
    name = str(wrapper.name_or_path)
    if name and (os.path.isabs(name) or name.startswith((".", "~")) or os.path.exists(name) or name.count("/") > 1):
        name = Path(name).resolve().name
    return name or type(wrapper).__name__
