"""The parts of a tokenizer.json, from which every fast path is chosen."""

from functools import cached_property
from typing import Any, Self

import msgspec

from hub.tokenizing.content import Content, damaged, digest_of

Step = dict[str, Any]

BULKY = ("vocab", "merges")
NO_EFFECT_ON_IDS = ("trim_offsets",)


class Components:
    """Parses all but the vocabulary and merges, which stay JSON until an engine needs them."""

    def __init__(self, backend: bytes | msgspec.Raw, split_special_tokens: bool) -> None:
        self.split_special_tokens = split_special_tokens
        self.parts: dict[str, Any] = _fields(backend, keep=("model",))
        self.parts.update(truncation=None, padding=None)
        self.model: Step = _fields(self.parts["model"], keep=BULKY)
        self.added_tokens: list[Step] = self.parts["added_tokens"]
        self.normalizers = _steps(self.parts["normalizer"], "normalizers")
        self.pre_tokenizers = _steps(self.parts["pre_tokenizer"], "pretokenizers")

    @classmethod
    def of(cls, content: Content) -> Self:
        try:
            return cls(content.backend, content.split_special_tokens)
        except (msgspec.DecodeError, KeyError, TypeError) as error:
            raise damaged(repr(error)) from error

    @classmethod
    def of_backend(cls, backend: Any, split_special_tokens: bool) -> Self | None:
        """None if there is no backend, or one of its components is written in Python."""
        try:
            text = backend.to_str()
        except Exception:
            return None
        return cls(text.encode(), split_special_tokens)

    def to_json(self, **changes: Any) -> bytes:
        return msgspec.json.encode(self.parts | changes)

    @cached_property
    def shell(self) -> Any:
        """A tokenizers.Tokenizer with these components and no vocabulary."""
        import tokenizers

        model = {"type": "BPE", "vocab": {}, "merges": []}
        return tokenizers.Tokenizer.from_buffer(self.to_json(model=model, added_tokens=[]))

    def around(self, model: Any) -> Any:
        """A tokenizers.Tokenizer that shares this model and has no post-processor. None if its ids would move."""
        import tokenizers

        backend, shell, added = tokenizers.Tokenizer(model), self.shell, self.added_tokens
        backend.normalizer, backend.pre_tokenizer = shell.normalizer, shell.pre_tokenizer
        backend.decoder = shell.decoder
        backend.encode_special_tokens = self.split_special_tokens
        backend.add_tokens([tokenizers.AddedToken(**_essence(token, ("id",))) for token in added])
        return backend if all(backend.token_to_id(token["content"]) == token["id"] for token in added) else None

    def build(self) -> Any:
        """A new tokenizers.Tokenizer, equal to the one described."""
        import tokenizers

        try:
            if self.model["type"] == "Unigram":
                # The library's JSON parser can move a score by one bit, which changes how ties are broken.
                options = _essence(self.model, ("type", "vocab"))
                backend = self.around(tokenizers.models.Unigram(self.scored_vocab(), **options))
                if backend is not None:
                    backend.post_processor = self.shell.post_processor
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
        return self.shell.normalizer.normalize_str(text) if self.normalizers else text

    def has_token(self, token: str) -> bool:
        """Whether the model's own vocabulary holds it."""
        text = msgspec.json.encode(token)
        start, end = (b"[", b",") if self.model["type"] == "Unigram" else (b"{,", b":")
        return any(bytes([first]) + text + end in bytes(self.model["vocab"]) for first in start)

    @cached_property
    def added_with_whitespace(self) -> list[Step]:
        """The added tokens that can match across a gap between words."""
        return [token for token in self.added_tokens if any(map(str.isspace, self.matched_as(token)))]

    def matched_as(self, token: Step) -> str:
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
        added = [_essence(token, ignored) for token in self.added_tokens]
        steps = [_essence(step, NO_EFFECT_ON_IDS) for step in (*self.normalizers, *self.pre_tokenizers, self.model)]
        return digest_of(self.split_special_tokens, added, steps)


def kinds(steps: list[Step]) -> list[str]:
    return [step["type"] for step in steps]


def _fields(data: bytes | msgspec.Raw, keep: tuple[str, ...]) -> dict[str, Any]:
    fields = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    return {key: value if key in keep else msgspec.json.decode(value) for key, value in fields.items()}


def _steps(step: Step | None, key: str) -> list[Step]:
    if step is None:
        return []
    return [each for part in step[key] for each in _steps(part, key)] if step["type"] == "Sequence" else [step]


def _essence(step: Step, ignored: tuple[str, ...]) -> Step:
    """Leaves out unset fields, so that a release of tokenizers which adds one keeps the digest."""
    return {key: value for key, value in step.items() if key not in ignored and value is not None and value != ""}
