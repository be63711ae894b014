"""Copies whatever the user passed as a tokenizer into a reference tokenizer, a profile and storable content."""

import json
import os
import sys
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from hub.errors import SchemaError, UsageError
from hub.tokenizing.chat.encoder import closing_id
from hub.tokenizing.chat.template import prints_date
from hub.tokenizing.engines.encoder import engine_name
from hub.tokenizing.huggingface import wrappers
from hub.tokenizing.huggingface.components import Components
from hub.tokenizing.huggingface.content import NO_BACKEND, Content, digest_of
from hub.tokenizing.huggingface.pretrained import is_mistral_backend, load_pretrained, name_of
from hub.tokenizing.profile import FIRST, MASK_RULES, SECOND, Profile, Template, find_template
from hub.tokenizing.reference import (
    BackendReference,
    FunctionReference,
    Reference,
    TokenizerFunction,
    WrapperReference,
    call_tokenizer,
    restore,
)

if TYPE_CHECKING:
    import tokenizers
    from transformers import PreTrainedTokenizerBase as Wrapper

# A tokenizer written in Python is identified by its ids for these texts.
PROBES = ("", "a", "the quick brown fox", "Hello, World! It's 2048.", " two  spaces\tand\nlines ", "Café 東京 мир 🙂")


class Captured(NamedTuple):
    reference: Reference
    profile: Profile
    content: Content | None  # None where it cannot be stored


def capture(given: object) -> Captured:
    if isinstance(given, str | os.PathLike):
        given = load_pretrained(given)
    # An instance of a library's class means that the library is already imported.
    if (library := sys.modules.get("transformers")) and isinstance(given, library.PreTrainedTokenizerBase):
        return _of_wrapper(given)
    if library := sys.modules.get("tokenizers"):
        if isinstance(given, library.implementations.BaseTokenizer):
            given = given._tokenizer
        if isinstance(given, library.Tokenizer):
            return _of_backend(given)
    if callable(given) and not isinstance(given, type):
        return _of_function(given)
    raise UsageError(
        f"cannot tokenize with {given!r:.80}. Pass a transformers tokenizer, a tokenizers.Tokenizer, "
        "a model name, a folder, or a function from a string to ids."
    )


def _of_function(function: TokenizerFunction) -> Captured:
    reference = FunctionReference(function)
    name = getattr(function, "__name__", type(function).__name__)
    probe_ids = [_probe(reference, text) for text in PROBES]
    digest = digest_of(probe_ids if any(probe_ids) else name)
    single, pair = ((FIRST, 0),), ((FIRST, 0), (SECOND, 0))
    return Captured(reference, Profile(digest, digest, name, False, "reference", single=single, pair=pair), None)


def _of_backend(backend: tokenizers.Tokenizer) -> Captured:
    components = Components.of_backend(backend, backend.encode_special_tokens)
    if components is None:
        raise UsageError(
            "this tokenizers.Tokenizer has a component written in Python, so it cannot be copied. "
            "Pass a function instead: lambda text: tokenizer.encode(text, add_special_tokens=False).ids"
        )
    padding, truncation, model = backend.padding or {}, backend.truncation or {}, components.model
    content = Content("", components.split_special_tokens, msgspec.Raw(components.to_json()))
    reference = BackendReference(content, components, backend.model)
    # A bare tokenizer does not name its special tokens: the last one that it puts after a text is the end.
    profile = _profile(reference, content, model["type"])
    last_id = profile.single[-1][0] if profile.single else FIRST
    end_id = last_id if last_id >= 0 else None
    types = any(type_id for _, type_id in profile.pair or ()) and end_id is not None
    profile = replace(
        profile,
        vocab_size=backend.get_vocab_size(),
        pad_id=padding.get("pad_id", end_id or 0),
        padding_side=padding.get("direction", "right"),
        truncation_side=truncation.get("direction", "right"),
        end_id=end_id,
        unk_id=backend.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id"),
        input_names=("input_ids", *["token_type_ids"] * types, "attention_mask"),
    )
    return Captured(reference, profile, replace(content, digest=profile.digest))


def _of_wrapper(wrapper: Wrapper) -> Captured:
    if is_mistral_backend(wrapper):
        raise UsageError(
            "this tokenizer is on transformers' Mistral backend, which cannot be stored and has no chat template. "
            "Pass the model's name, or load it with AutoTokenizer.from_pretrained(name, mistral_format=False)."
        )
    components = wrappers.components_of(wrapper)
    stored = wrappers.is_standard(wrapper)
    content = Content(
        split_special_tokens=bool(wrapper.split_special_tokens),
        backend=msgspec.Raw(components.to_json()) if components else NO_BACKEND,
        class_name=type(wrapper).__name__,
        settings=wrappers.settings_of(wrapper),
        options=wrappers.options_of(wrapper),
        own_encode=components is None or wrappers.overrides(wrapper, wrappers.ENCODING_METHODS),
        own_decode=wrappers.overrides(wrapper, wrappers.DECODING_METHODS),
    )
    reference: Reference
    if components and not content.own_encode:
        model = wrapper.backend_tokenizer.model
        reference = BackendReference(content, components, model, None if stored else wrappers.clone(wrapper))
    else:
        copy = wrappers.clone(wrapper)
        reference = WrapperReference(lambda: copy)
        restorable = _restorable(content, copy) if stored else None
        content, stored = restorable or content, restorable is not None

    end_id = wrapper.sep_token_id if wrapper.eos_token_id is None else wrapper.eos_token_id
    masks = [name for name in ("token_type_ids", "attention_mask") if name in wrapper.model_input_names]
    profile = replace(
        _profile(reference, content, name_of(wrapper)),
        stored=stored,
        vocab_size=len(wrapper),
        pad_id=next((each for each in (wrapper.pad_token_id, wrapper.eos_token_id) if each is not None), 0),
        padding_side=wrapper.padding_side,
        truncation_side=wrapper.truncation_side,
        end_id=end_id,
        unk_id=wrapper.unk_token_id,
        input_names=("input_ids", *masks),
        target=_target_template(wrapper, reference),
        chat_digest=digest_of(wrapper.chat_template, wrapper.bos_token, wrapper.eos_token),
    )
    if wrapper.chat_template:
        profile = replace(
            profile, closing_id=closing_id(wrapper), prints_date=prints_date(wrapper), mask_rules=MASK_RULES
        )
    return Captured(reference, profile, replace(content, digest=profile.digest) if stored else None)


def _target_template(wrapper: Wrapper, reference: Reference) -> Template | None:
    """How text_target= surrounds a text. None where it gives the text other ids, as Marian does."""
    if not hasattr(wrapper, "_switch_to_target_mode") or getattr(wrapper, "tgt_lang", True) is None:
        return ()
    copy = wrappers.clone(wrapper)

    def wrap(text: str) -> tuple[list[int], list[int]]:
        ids = copy(text_target=text)["input_ids"]
        return ids, [0] * len(ids)

    return find_template(reference.ids, wrap, 1)


def _restorable(content: Content, wrapper: Wrapper) -> Content | None:
    """Content from which a tokenizer that has to be called comes back the same, if there is any."""
    try:
        if not hasattr(wrapper, "backend_tokenizer"):
            content = replace(content, files=wrappers.files_of(wrapper), added_tokens=_added_tokens(wrapper))
        restored = restore(content)
        equal = type(restored) is type(wrapper) and _probe_digest(restored) == _probe_digest(wrapper)
        return content if equal else None
    except Exception:  # it needs files or options that are not safe to store
        return None


def _profile(reference: Reference, content: Content, name: str) -> Profile:
    components = reference.components
    ids_digest = components.ids_digest() if components else _probe_digest(reference.wrapper())
    single, pair = (find_template(reference.ids, reference.with_special_tokens, count) for count in (1, 2))
    decoder = components.parts["decoder"] if components else None
    digest = digest_of(ids_digest, single, pair, decoder, content.class_name, content.settings)
    return Profile(digest, ids_digest, name, True, engine_name(components), single=single, pair=pair)


def _probe_digest(wrapper: Wrapper) -> str:
    """The digest of a tokenizer whose ids also depend on its Python code."""
    vocab = json.dumps(wrapper.get_vocab(), sort_keys=True)  # escaped, since one may hold surrogates
    probe_ids = [_probe(WrapperReference(lambda: wrapper), text) for text in PROBES]
    return digest_of(probe_ids, vocab, _added_tokens(wrapper), wrapper.split_special_tokens)


def _added_tokens(wrapper: Wrapper) -> list[dict[str, object]]:
    return [{"id": id_, **token.__getstate__()} for id_, token in sorted(wrapper.added_tokens_decoder.items())]


def _probe(reference: Reference, text: str) -> list[int] | None:
    try:
        return call_tokenizer(reference.ids, text)
    except SchemaError:
        return None
