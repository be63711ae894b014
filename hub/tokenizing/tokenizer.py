"""`Tokenizer`, through which the rest of hub encodes and decodes texts and chats."""

from functools import cached_property
from itertools import pairwise
from typing import override

import numpy as np

from hub.arrays.ragged import Ragged, Strings, offsets_of
from hub.errors import UsageError
from hub.tokenizing.batches import narrow
from hub.tokenizing.capture import capture
from hub.tokenizing.chat.encoder import ChatEncoder
from hub.tokenizing.engines.encoder import Encoder
from hub.tokenizing.engines.singles import Singles
from hub.tokenizing.engines.token_bound import TokenBound
from hub.tokenizing.huggingface.content import Content, dump, parse
from hub.tokenizing.profile import Profile
from hub.tokenizing.reference import Reference, Span, UserTokenizer, call_tokenizer, reference_for

# Up to this many characters, a single text goes straight to the reference.
SHORT_TEXT = 1 << 16


class Tokenizer:
    """A private copy of the user's tokenizer. Threads can share it, and it survives fork and pickle."""

    def __init__(self, reference: Reference, profile: Profile, content: Content | None) -> None:
        self.profile = profile
        self._reference = reference
        self._content = content
        self._encoder = Encoder(reference)
        self._singles = Singles(reference)
        self.may_fail = reference.may_fail

    @classmethod
    def of(cls, tokenizer: object) -> Tokenizer:
        """From a transformers tokenizer, a tokenizers.Tokenizer, a model name, a folder or a function."""
        return tokenizer if isinstance(tokenizer, Tokenizer) else cls(*capture(tokenizer))

    @classmethod
    def load(cls, data: bytes, profile: Profile) -> Tokenizer:
        """The reverse of to_bytes. It runs no code from the data, and opens no file or connection for it."""
        content = parse(data, profile.digest)
        return cls(reference_for(content), profile, content)

    def to_bytes(self) -> bytes:
        if self._content is None:
            raise UsageError(f"the tokenizer {self.profile.name!r} is code, which is never stored. Pass it again.")
        return dump(self._content)

    @override
    def __reduce__(self) -> tuple[object, ...]:
        if self._content is None:
            return Tokenizer.of, (self.original(),)
        return Tokenizer.load, (self.to_bytes(), self.profile)

    @override
    def __repr__(self) -> str:
        return f"Tokenizer({self.profile.name!r}, engine={self.profile.engine!r})"

    def original(self) -> UserTokenizer:
        """A new tokenizer of the kind that was passed. Changing it changes nothing here."""
        return self._reference.original()

    def encode(self, texts: Strings) -> Ragged:
        """Each text's ids, without special tokens. A null stays a null."""
        present = texts.offsets if texts.nulls is None else texts.offsets[np.append(~texts.nulls, True)]
        ids = self._encoder.encode(Strings(texts.values, present))
        offsets = ids.offsets if texts.nulls is None else ids.offsets[offsets_of(~texts.nulls)]
        return Ragged(narrow(ids.values), offsets, texts.nulls)

    def encode_one(self, text: str, dtype: type[np.integer] | None = None) -> np.ndarray:
        """Its ids, by default as narrow as they fit."""
        if len(text) > SHORT_TEXT:
            return np.asarray(self.encode(call_tokenizer(Strings.from_list, [text])).values, dtype)
        ids = np.array(call_tokenizer(self._singles.ids, text), dtype or np.uint32)
        return ids if dtype else narrow(ids)

    def check_size(self, text: bytes) -> None:
        """Raises the SchemaError that encode would for this text's size. Up to MAX_WORD_BYTES there is none."""
        self._encoder.split_long(Strings.from_bytes([text]))

    def most_tokens(self, text: bytes) -> int | None:
        """An upper bound on the text's tokens, or None where none is known."""
        return self._token_bound(text) if self._token_bound else None

    def decode(self, ids: Ragged) -> list[str]:
        return self._reference.decode([ids.values[a:b].tolist() for a, b in pairwise(ids.offsets.tolist())])

    def spans(self, text: str) -> list[Span] | None:
        """(id, start, end) for each token, in characters, or None where offsets are unknown."""
        return call_tokenizer(self._reference.spans, text)

    @cached_property
    def chats(self) -> ChatEncoder:
        """Raises SchemaError if the tokenizer has no chat template."""
        return ChatEncoder(self._reference, self.encode)

    @cached_property
    def _token_bound(self) -> TokenBound | None:
        return TokenBound(self._reference.components) if self._reference.components else None
