"""A column's tokenizer. Its profile is always at hand; the rest is loaded only to encode or decode."""

import pickle
from contextlib import suppress
from contextvars import ContextVar
from datetime import date
from typing import Any, override

from msgspec.structs import replace

from hub.errors import TokenizerMismatchError
from hub.runtime.pickling import Portable
from hub.storage.format.layout import tokenizer_key
from hub.storage.stores.store import Store
from hub.tokenizing import Profile, Tokenizer

# A function may refer to the dataset that it tokenizes, whose pickle would hold the function again.
_pickling = ContextVar("pickling", default=False)


class ColumnTokenizer:
    def __init__(self, profile: Profile, store: Store | None, loaded: Tokenizer | None = None) -> None:
        self.profile = profile
        self.store = store
        self.loaded = loaded
        self._original: Any = None
        self._code: bytes | None = None  # a function on its way to a worker; never from a dataset

    @classmethod
    def of(cls, tokenizer: object) -> ColumnTokenizer:
        """From anything that a user may pass as a tokenizer."""
        if isinstance(tokenizer, cls):
            return tokenizer
        loaded = Tokenizer.of(tokenizer)
        return cls(loaded.profile, None, loaded)

    def get(self) -> Tokenizer:
        if self.loaded is None and self._code:
            self.loaded = pickle.loads(self._code)["loaded"]
        if self.loaded is None:
            if not self.profile.stored or self.store is None:
                raise TokenizerMismatchError(
                    f"the tokenizer {self.profile.name!r} is code, which a dataset never stores. "
                    "Open the dataset with tokenizer= to pass it again."
                )
            self.loaded = Tokenizer.load(self.store.get(tokenizer_key(self.profile.digest)), self.profile)
        return self.loaded

    def original(self) -> Any:
        """The user's kind of tokenizer, made once."""
        if self._original is None:
            self._original = self.get().original()
        return self._original

    @property
    def is_function(self) -> bool:
        return not self.profile.stored and self.profile.vocab_size is None

    def alike(self, other: ColumnTokenizer | None, chat: bool = False) -> bool:
        """Whether their digests agree. For a function that covers only a few probes."""
        if other is None or self.profile.ids_digest != other.profile.ids_digest:
            return False
        return not chat or self.profile.chat_digest == other.profile.chat_digest

    def same_ids(self, other: ColumnTokenizer | None, chat: bool = False) -> bool:
        """Whether the ids of one can stand for the other's."""
        if other is None or not self.alike(other, chat):
            return False
        if not self.is_function or self is other:
            return True
        if self.loaded and other.loaded:
            return self.loaded.original() == other.loaded.original()
        # Of two datasets' functions only the names are known. One that was just passed may have been edited.
        return bool(self.store and other.store) and self.profile.name == other.profile.name

    def standing_in(self, stored: ColumnTokenizer) -> ColumnTokenizer:
        """For a column that was written with the same ids: the stored tokenizer, making model inputs as this does."""
        names = "pad_id", "padding_side", "truncation_side", "single", "pair", "target", "input_names"
        usable = self.profile.digest == stored.profile.digest or not stored.profile.stored
        profile = replace(stored.profile, **{name: getattr(self.profile, name) for name in names})
        return ColumnTokenizer(profile, stored.store, self.loaded if usable else None)

    def dated(self, pinned: bool) -> ColumnTokenizer:
        """With a day for a chat template that prints the date, today unless it has one, or else without any."""
        day = (self.profile.date or date.today().isoformat()) if pinned and self.profile.prints_date else ""
        return (
            self
            if day == self.profile.date
            else ColumnTokenizer(replace(self.profile, date=day), self.store, self.loaded)
        )

    def wrapped(self) -> ColumnTokenizer:
        """For a column of model inputs, which must not get special tokens a second time."""
        return self.with_settings(wrapped=True)

    def with_settings(self, **settings: object) -> ColumnTokenizer:
        """The same tokenizer, with other values in its profile."""
        return ColumnTokenizer(replace(self.profile, **settings), self.store, self.loaded)

    def unwrapped(self) -> ColumnTokenizer:
        """For plain ids, which have no special tokens yet."""
        return self.with_settings(wrapped=False) if self.profile.wrapped else self

    @override
    def __reduce__(self) -> tuple[object, ...]:
        # A worker that reads ids needs only the profile, and must not fail for a function that it cannot import.
        code = None
        if self.store and self.loaded and not self.profile.stored and not _pickling.get():
            with suppress(Exception), _pickling.set(True):
                code = pickle.dumps(Portable(loaded=self.loaded))
        return (
            ColumnTokenizer,
            (self.profile, self.store, None if self.store else self.loaded),
            {"_code": code or self._code},
        )

    @override
    def __repr__(self) -> str:
        return repr(self.profile.name)
