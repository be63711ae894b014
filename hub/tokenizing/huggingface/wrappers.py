"""Turns a transformers tokenizer into data and back, without pickle and without running stored code."""

import copy
import json
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hub.tokenizing.huggingface.components import Components
from hub.tokenizing.huggingface.content import Content, Settings, damaged

if TYPE_CHECKING:
    import tokenizers
    from transformers import PreTrainedTokenizerBase as Wrapper

CONFIG = "tokenizer_config.json"
# A constructor opens whatever path it is given, and some formats are pickles: only these may be stored or loaded.
FILE_NAME = re.compile(r"\w[\w-]*\.(json|txt|model|spm|codes|tokenizer)")
TEXT_OPTION = re.compile(r"\w+_(token|lang|type)|language|task|errors|prepend_scheme|word_delimiter")
UNSAFE_OPTION = re.compile(
    r".*(file|path|dir|remote|auth|local).*|vocab|merges|token|\w+_spm|fix_mistral_regex|hf_token"
)
ENCODING_METHODS = ("__call__", "_encode_plus", "_batch_encode_plus")
DECODING_METHODS = ("decode", "_decode", "clean_up_tokenization")


def settings_of(wrapper: Wrapper) -> Settings:
    values = {name: getattr(wrapper, name, None) for name in Settings.__struct_fields__}
    values["extra_special_tokens"] = sorted(set(values["extra_special_tokens"] or ()))
    values["special_tokens_map"] = values["special_tokens_map"] or {}
    for name in ("clean_up_tokenization_spaces", "sanitize_control_tokens"):
        values[name] = bool(values[name])
    return msgspec.json.decode(msgspec.json.encode(values), type=Settings)


def options_of(wrapper: Wrapper) -> dict[str, object]:
    return _safe_options({key: getattr(wrapper, key, value) for key, value in wrapper.init_kwargs.items()})


def files_of(wrapper: Wrapper) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        wrapper.save_pretrained(folder)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir() if _is_vocabulary(path.name)}


def is_standard(wrapper: Wrapper) -> bool:
    """Whether transformers itself holds the class, so that its name is enough to get it back."""
    return type(wrapper).__module__.startswith("transformers.") and _tokenizer_class(type(wrapper).__name__) is type(
        wrapper
    )


def overrides(wrapper: Wrapper, methods: tuple[str, ...]) -> bool:
    from transformers import TokenizersBackend as base

    return any(getattr(type(wrapper), name, None) is not getattr(base, name, None) for name in methods)


def components_of(wrapper: Wrapper) -> Components | None:
    backend = getattr(wrapper, "backend_tokenizer", None)
    return None if backend is None else Components.of_backend(backend, bool(wrapper.split_special_tokens))


def clone(wrapper: Wrapper) -> Wrapper:
    # A plain deep copy would take the backend through the library's own, inexact JSON parser.
    components = components_of(wrapper)
    return copy.deepcopy(wrapper, {id(wrapper.backend_tokenizer): components.build()} if components else {})


def rebuild(content: Content, backend: tokenizers.Tokenizer | None) -> Wrapper:
    """A new transformers tokenizer. It takes ownership of `backend`."""
    cls, settings = _tokenizer_class(content.class_name or ""), content.settings
    if cls is None or settings is None:
        raise damaged(f"transformers has no tokenizer class {content.class_name!r} (a newer release may)")
    options = _safe_options(content.options | settings.special_tokens_map)
    wrapper = _from_files(cls, content, options) if backend is None else _from_backend(cls, backend, options)
    for name in wrapper.SPECIAL_TOKENS_ATTRIBUTES:
        setattr(wrapper, name, settings.special_tokens_map.get(name))
    for name, value in msgspec.to_builtins(settings).items():
        if name != "special_tokens_map":
            setattr(wrapper, name, value)
    wrapper.split_special_tokens = content.split_special_tokens
    return wrapper


def _from_backend(cls: type[Wrapper], backend: tokenizers.Tokenizer, options: dict[str, object]) -> Wrapper:
    import tokenizers
    from transformers import TokenizersBackend

    # A constructor copies and edits the backend it is given, so it gets a blank one.
    blank = tokenizers.Tokenizer(tokenizers.models.BPE())
    try:
        wrapper = cls(tokenizer_object=blank, **options)
    except Exception:  # the class cannot start without its vocabulary
        wrapper = TokenizersBackend(tokenizer_object=blank, **options)
    wrapper._tokenizer = backend
    return wrapper


def _from_files(cls: type[Wrapper], content: Content, options: dict[str, object]) -> Wrapper:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in content.files.items():
            if not _is_vocabulary(name):
                raise damaged(f"it names the file {name!r}")
            Path(folder, name).write_bytes(data)
        added = {str(token.pop("id")): token for token in msgspec.to_builtins(content.added_tokens)}
        Path(folder, CONFIG).write_text(json.dumps(options | {"added_tokens_decoder": added}))
        return cls.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def _tokenizer_class(name: str) -> type[Wrapper] | None:
    import transformers

    cls = getattr(transformers, name, None)
    return cls if isinstance(cls, type) and issubclass(cls, transformers.PreTrainedTokenizerBase) else None


def _is_vocabulary(name: str) -> bool:
    return bool(FILE_NAME.fullmatch(name)) and not name.endswith(("config.json", "special_tokens_map.json"))


def _safe_options(options: Mapping[str, object]) -> dict[str, object]:
    return {
        key: value
        for key, value in options.items()
        if not UNSAFE_OPTION.fullmatch(key)
        and (isinstance(value, bool | int | float) or (isinstance(value, str) and TEXT_OPTION.fullmatch(key)))
    }
