"""The one object through which the rest of hub tokenizes."""

from itertools import pairwise
from typing import Any, override

import numpy as np

from hub.arrays.ragged import Ragged, Strings, Tokens, offsets_of
from hub.errors import UsageError
from hub.tokenizing.batches import narrow
from hub.tokenizing.capture import capture
from hub.tokenizing.chat import ChatEncoder, Messages
from hub.tokenizing.content import Content, dump, parse
from hub.tokenizing.engines import Encoder
from hub.tokenizing.most_tokens import MostTokens
from hub.tokenizing.profile import Profile
from hub.tokenizing.reference import Reference, Span, guarded, reference_for

# Up to this many characters, a single text goes straight to the reference.
SHORT_TEXT = 1 << 16


class Tokenizer:
    """A private copy of the user's tokenizer. Threads can share it, and it survives fork and pickle."""

    def __init__(self, reference: Reference, profile: Profile, content: Content | None) -> None:
        self.profile = profile
        self._reference = reference
        self._content = content
        self._encoder = Encoder(reference)
        self._chats: ChatEncoder | None = None
        self._most_tokens: MostTokens | None = None
        self.may_fail = reference.may_fail

    @classmethod
    def of(cls, tokenizer: Any) -> Tokenizer:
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
    def __reduce__(self) -> tuple[Any, ...]:
        if self._content is None:
            return Tokenizer.of, (self.original(),)
        return Tokenizer.load, (self.to_bytes(), self.profile)

    @override
    def __repr__(self) -> str:
        return f"Tokenizer({self.profile.name!r}, engine={self.profile.engine!r})"

    def original(self) -> Any:
        """A new tokenizer of the kind that was passed. Changing it changes nothing here."""
        return self._reference.original()

    def encode(self, texts: Strings) -> Tokens:
        """Each text's ids, without special tokens. A null stays a null."""
        present = texts.offsets if texts.nulls is None else texts.offsets[np.append(~texts.nulls, True)]
        ids = self._encoder.encode(Strings(texts.values, present))
        offsets = ids.offsets if texts.nulls is None else ids.offsets[offsets_of(~texts.nulls)]
        return Tokens(narrow(ids.values), offsets, texts.nulls)

    def encode_one(self, text: str) -> np.ndarray:
        if len(text) > SHORT_TEXT:
            return self.encode(guarded(Strings.from_list, [text])).values
        return narrow(np.array(guarded(self._reference.ids, text), np.uint32))

    def check_size(self, text: bytes) -> None:
        """Raises the SchemaError that encode would for this text's size. Up to MAX_WORD_BYTES there is none."""
        self._encoder.divide(Strings.from_bytes([text]))

    def most_tokens(self, text: bytes) -> int | None:
        """An upper bound on the text's tokens, or None where none is known."""
        if self._most_tokens is None:
            if self._reference.components is None:
                return None
            self._most_tokens = MostTokens(self._reference.components)
        return self._most_tokens(text)

    def decode(self, ids: Tokens) -> list[str]:
        return self._reference.decode([ids.values[a:b].tolist() for a, b in pairwise(ids.offsets.tolist())])

    def spans(self, text: str) -> list[Span] | None:
        """(id, start, end) for each token, in characters, or None where offsets are unknown."""
        return guarded(self._reference.spans, text)

    def check_chat(self, messages: Messages) -> None:
        """Raises the SchemaError that encoding the chat would, usually without tokenizing it."""
        self._chat_encoder().check(messages)

    def encode_chats(self, chats: list[Messages]) -> tuple[Tokens, Ragged]:
        """The chat template's ids, and a mask of each assistant turn's content and end-of-turn token."""
        return self._chat_encoder().encode(chats)

    def _chat_encoder(self) -> ChatEncoder:
        if self._chats is None:
            self._chats = ChatEncoder(self._reference, self.encode)
        return self._chats
