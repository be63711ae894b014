"""Parses a tokenizer.json into its normalizers, pre-tokenizers, model and added tokens.

Engines are chosen from these components, and a tokenizer's digest is computed from them.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec

from hub.tokenizing.huggingface.content import Content, damaged, digest_of

if TYPE_CHECKING:
    import tokenizers

# A JSON object of a tokenizer.json: a normalizer, a pre-tokenizer, the model or an added token.
Config = dict[str, Any]

LARGE_FIELDS = ("vocab", "merges")
NO_EFFECT_ON_IDS = ("trim_offsets",)


class Components:
    """Parses all but the vocabulary and merges, which stay JSON until an engine needs them."""

    def __init__(self, backend: bytes | msgspec.Raw, split_special_tokens: bool) -> None:
        self.split_special_tokens = split_special_tokens
        self.parts = _parse_fields(backend, unparsed=("model",))
        self.parts.update(truncation=None, padding=None)
        self.model = _parse_fields(self.parts["model"], unparsed=LARGE_FIELDS)
        self.added_tokens: list[Config] = self.parts["added_tokens"]
        self.normalizers = _flatten(self.parts["normalizer"], "normalizers")
        self.pre_tokenizers = _flatten(self.parts["pre_tokenizer"], "pretokenizers")

    @classmethod
    def of(cls, content: Content) -> Self:
        try:
            return cls(content.backend, content.split_special_tokens)
        except (msgspec.DecodeError, KeyError, TypeError) as error:
            raise damaged(repr(error)) from error

    @classmethod
    def of_backend(cls, backend: tokenizers.Tokenizer, split_special_tokens: bool) -> Self | None:
        """None if one of the backend's components is written in Python."""
        try:
            text = backend.to_str()
        except Exception:
            return None
        return cls(text.encode(), split_special_tokens)

    def to_json(self, **changes: object) -> bytes:
        return msgspec.json.encode(self.parts | changes)

    @cached_property
    def without_vocab(self) -> tokenizers.Tokenizer:
        """A tokenizers.Tokenizer with these components and no vocabulary."""
        import tokenizers

        model = {"type": "BPE", "vocab": {}, "merges": []}
        return tokenizers.Tokenizer.from_buffer(self.to_json(model=model, added_tokens=[]))

    def with_model(self, model: tokenizers.models.Model) -> tokenizers.Tokenizer | None:
        """A tokenizers.Tokenizer that shares this model and has no post-processor. None if its ids would move."""
        import tokenizers

        backend, source, added = tokenizers.Tokenizer(model), self.without_vocab, self.added_tokens
        backend.normalizer, backend.pre_tokenizer = source.normalizer, source.pre_tokenizer
        backend.decoder = source.decoder
        backend.encode_special_tokens = self.split_special_tokens
        backend.add_tokens([tokenizers.AddedToken(**_set_fields(token, ("id",))) for token in added])
        return backend if all(backend.token_to_id(token["content"]) == token["id"] for token in added) else None

    def build(self) -> tokenizers.Tokenizer:
        """A new tokenizers.Tokenizer, equal to the one described."""
        import tokenizers

        try:
            if self.model["type"] == "Unigram":
                # The library's JSON parser can move a score by one bit, which changes how ties are broken.
                options = _set_fields(self.model, ("type", "vocab"))
                backend = self.with_model(tokenizers.models.Unigram(self.scored_vocab(), **options))
                if backend is not None:
                    backend.post_processor = self.without_vocab.post_processor
                    return backend
            backend = tokenizers.Tokenizer.from_buffer(self.to_json())
        except MemoryError:
            raise
        except Exception as error:
            raise damaged(f"tokenizers {tokenizers.__version__} cannot read it ({error})") from error
        backend.encode_special_tokens = self.split_special_tokens
        return backend

    def vocab(self) -> dict[str, int]:
        return msgspec.json.decode(self.model["vocab"], type=dict[str, int])

    def scored_vocab(self) -> list[tuple[str, float]]:
        return msgspec.json.decode(self.model["vocab"], type=list[tuple[str, float]])

    def normalize(self, text: str) -> str:
        return self.without_vocab.normalizer.normalize_str(text) if self.normalizers else text

    def has_token(self, token: str) -> bool:
        """Whether the model's own vocabulary holds it."""
        text = msgspec.json.encode(token)
        start, end = (b"[", b",") if self.model["type"] == "Unigram" else (b"{,", b":")
        return any(bytes([first]) + text + end in bytes(self.model["vocab"]) for first in start)

    @cached_property
    def added_with_whitespace(self) -> list[Config]:
        """The added tokens that can match across a gap between words."""
        return [token for token in self.added_tokens if any(map(str.isspace, self.matched_as(token)))]

    def matched_as(self, token: Config) -> str:
        return self.normalize(token["content"]) if token["normalized"] else token["content"]

    @property
    def is_random(self) -> bool:
        return bool(self.model.get("dropout") or self.model.get("alpha"))

    @cached_property
    def may_fail(self) -> bool:
        """Whether the model can meet a character that it has no token for."""
        if self.model["type"] == "Unigram":
            return self.model["unk_id"] is None
        if self.model["type"] == "BPE" and self.model["unk_token"] is None:
            return False  # it drops such characters
        return not self.has_token(self.model["unk_token"])

    def ids_digest(self) -> str:
        # Naming a known token as the pad token changes no ids, though it can set the token's `special` flag.
        ignored = ("special",) * (not self.split_special_tokens) + ("normalized",) * (not self.normalizers)
        added = [_set_fields(token, ignored) for token in self.added_tokens]
        steps = [_set_fields(step, NO_EFFECT_ON_IDS) for step in (*self.normalizers, *self.pre_tokenizers, self.model)]
        return digest_of(self.split_special_tokens, added, steps)


def types_of(steps: list[Config]) -> list[str]:
    return [step["type"] for step in steps]


def _parse_fields(data: bytes | msgspec.Raw, unparsed: tuple[str, ...]) -> Config:
    fields = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    return {key: value if key in unparsed else msgspec.json.decode(value) for key, value in fields.items()}


def _flatten(step: Config | None, key: str) -> list[Config]:
    if step is None:
        return []
    return [each for part in step[key] for each in _flatten(part, key)] if step["type"] == "Sequence" else [step]


def _set_fields(step: Config, ignored: tuple[str, ...]) -> Config:
    """Leaves out unset fields, so that a release of tokenizers which adds one keeps the digest."""
    return {key: value for key, value in step.items() if key not in ignored and value is not None and value != ""}
