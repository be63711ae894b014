"""A column of a dataset, and its description in the table."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import msgspec

from hub.columns.tokenized import TokenizedChat, TokenizedText
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import ColumnNotFoundError, HubError, SchemaError, brief
from hub.schema import Chat, ColumnType, Tensor, Text
from hub.schema.base import from_json
from hub.storage.commits.documents import understood
from hub.storage.format.layout import is_own, tokenizer_key
from hub.storage.stores.store import Store
from hub.storage.table.table import SetColumn, Table
from hub.tokenizing import Profile

# What a column is to a model, which decides how it is padded.
Role = Literal["ids", "labels", "mask", "position"]
# The roles that transformers' names give to a column of one value a token, unless it has a role already.
ROLES: dict[str, Role] = {"input_ids": "ids", "labels": "labels", "attention_mask": "mask", "position_ids": "position"}


@dataclass(frozen=True, eq=False)
class Column:
    id: str
    name: str
    type: ColumnType
    tokenizer: ColumnTokenizer | None = None
    own_tokenizer: bool = False  # Its type chose or declined a tokenizer, so the dataset's does not apply.
    role: Role | None = None

    @classmethod
    def declare(cls, name: str, type: ColumnType, shared: ColumnTokenizer | None, id: str | None = None) -> Column:
        """Without an id it gets one from its description, so writers that create the same dataset agree."""
        own = getattr(type, "tokenizer", False)
        tokenizer = shared if own is None else None if own is False else ColumnTokenizer.of(own)
        tokenizer = tokenizer and tokenizer.dated(isinstance(type, Chat))
        bare = from_json(type.to_json())  # a copy that holds on to nothing of the user's
        if id is None:
            described = [name, bare.to_json(), tokenizer and tokenizer.profile.ids_digest]
            id = hashlib.sha256(msgspec.json.encode(described)).hexdigest()[:32]
        return cls(id, name, bare, tokenizer, own is not None and isinstance(type, Text | Chat))

    @cached_property
    def codec(self) -> ColumnType:
        """What turns its values into parts and back."""
        if self.tokenizer and isinstance(self.type, Text):
            return TokenizedText(self.type, self.tokenizer)
        if self.tokenizer and isinstance(self.type, Chat):
            return TokenizedChat(self.type, self.tokenizer)
        return self.type

    def declared(self) -> ColumnType:
        """Its type as a schema for a new dataset would give it."""
        type: Any = from_json(self.type.to_json())
        if self.own_tokenizer:
            type.tokenizer = self.tokenizer or False
        return type

    def stores_like(self, other: Column) -> bool:
        """Whether the parts of one are parts of the other."""
        if self.tokenizer is None or other.tokenizer is None:
            return self.type == other.type and self.tokenizer is other.tokenizer
        ours, theirs, chat = self.tokenizer.profile, other.tokenizer.profile, isinstance(self.type, Chat)
        if chat and (ours.date, ours.mask_rules) != (theirs.date, theirs.mask_rules):
            return False
        same_end = ours.end_id == theirs.end_id
        return self.type == other.type and same_end and self.tokenizer.same_ids(other.tokenizer, chat)

    @property
    def _role_by_name(self) -> Role | None:
        per_token = self.tokenizer or (isinstance(self.type, Tensor) and len(self.type.shape) == 1)
        return ROLES.get(self.name) if per_token else None

    def with_role(self, role: Role | None) -> Column:
        """A role that its name implies is left unsaid, so that the dataset stays in format 1."""
        return replace(self, role=None if role == self._role_by_name else role)

    def renamed(self, name: str) -> Column:
        return replace(self, name=name).with_role(self.role or self._role_by_name)

    def edit(self) -> SetColumn:
        profile = self.tokenizer and self.tokenizer.profile
        meta: dict[str, object] = {
            "type": self.type.to_json(),
            "tokenizer": profile,
            "own_tokenizer": self.own_tokenizer,
        }
        if self.type.format > 1:
            meta["format"] = self.type.format
        if self.role:
            meta |= {"role": self.role, "format": 2}
        if isinstance(self.type, Chat) and (self.type != Chat() or (profile and profile.date)):
            meta["format"] = 2
        return SetColumn(self.id, self.name, msgspec.json.decode(msgspec.json.encode(meta)))

    def placed(self, url: str, row: int, error: HubError) -> HubError:
        """An error about a value, with its place in front."""
        kind = SchemaError if type(error).__module__ != HubError.__module__ else type(error)
        return kind(f"{url}: column {self.name!r}, row {row}: {error}")


def read_columns(store: Store, table: Table, known: Mapping[str, Column] = {}) -> dict[str, Column]:
    """A table's columns by name. Those that are `known`, by id, keep their loaded tokenizers."""
    tokenizers: dict[Profile, ColumnTokenizer] = {}
    columns = {}
    for id, stored in table.columns.items():
        with understood(store, f"the description of column {brief(stored.name)}"):
            role = stored.meta.get("role") and msgspec.convert(stored.meta["role"], Role)
            if old := known.get(id):
                same = (old.name, old.role) == (stored.name, role)
                columns[stored.name] = old if same else replace(old, name=stored.name, role=role)
                continue
            tokenizer = None
            if profile := msgspec.convert(stored.meta["tokenizer"], Profile | None):
                if not is_own(tokenizer_key(profile.digest)):
                    raise ValueError("its tokenizer has an impossible name")
                tokenizer = tokenizers.setdefault(profile, ColumnTokenizer(profile, store))
            type = from_json(stored.meta["type"])
            columns[stored.name] = Column(id, stored.name, type, tokenizer, bool(stored.meta["own_tokenizer"]), role)
    return columns


def shared_tokenizer(columns: Mapping[str, Column]) -> ColumnTokenizer | None:
    return next((each.tokenizer for each in columns.values() if each.tokenizer and not each.own_tokenizer), None)


def no_column(place: str, name: object, names: Iterable[str]) -> ColumnNotFoundError:
    names = list(names)
    listed = ", ".join(map(brief, names[:50])) + (f" and {len(names) - 50} more" if len(names) > 50 else "")
    return ColumnNotFoundError(f"{place} has no column {brief(name)}. Its columns are: {listed or 'none'}.")
