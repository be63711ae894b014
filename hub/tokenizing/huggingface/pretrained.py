"""Loads a tokenizer from a model name, a folder or a file, and gives a tokenizer's display name."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hub.errors import UsageError

if TYPE_CHECKING:
    import tokenizers
    from transformers import PreTrainedTokenizerBase as Wrapper


def load_pretrained(name: str | os.PathLike[str]) -> tokenizers.Tokenizer | Wrapper:
    path = Path(name).expanduser()
    local = not isinstance(name, str) or name.startswith(("/", ".", "~")) or path.exists()
    if local and not path.exists():
        raise UsageError(f"there is no tokenizer folder {str(name)!r}. Pass one that save_pretrained wrote.")
    try:
        if path.is_file():
            import tokenizers

            return tokenizers.Tokenizer.from_file(str(path))
        from transformers import AutoTokenizer

        load = partial(AutoTokenizer.from_pretrained, str(path) if local else name, trust_remote_code=False)
        if is_mistral_backend(wrapper := load()):
            wrapper = load(mistral_format=False)
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise UsageError(
            f"cannot load the tokenizer {str(name)!r}: {cause}. "
            "Check the name, or load it yourself and pass the object."
        ) from error
    # Where the files are missing, transformers silently makes a tokenizer of special tokens and at most a space.
    if len(wrapper) <= len(set(wrapper.all_special_ids)) + 1:
        raise UsageError(
            f"{str(name)!r} has a model's configuration and no vocabulary, so every word would be unknown. "
            "Name the model that it started from, or add the files with tokenizer.save_pretrained()."
        )
    return wrapper


def is_mistral_backend(wrapper: Wrapper) -> bool:
    """transformers chooses it for Mistral's models wherever mistral-common is installed."""
    return any(cls.__name__ == "MistralCommonBackend" for cls in type(wrapper).__mro__)


def name_of(wrapper: Wrapper) -> str:
    """The model's name. It is stored in datasets, so a local path is reduced to its last part."""
    name = str(wrapper.name_or_path)
    if name and (os.path.isabs(name) or name.startswith((".", "~")) or os.path.exists(name) or name.count("/") > 1):
        name = Path(name).resolve().name
    return name or type(wrapper).__name__
