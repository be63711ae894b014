"""What is decided before the work starts, so that every task treats a column alike."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from hub.arrays.cells import Cells, Objects
from hub.columns.column import Column, Role, no_column
from hub.columns.inference import NULL, Kind, class_order, kind_of, type_of
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import SchemaError
from hub.ingesting.block import Block
from hub.ingesting.changed import Changed, suited
from hub.ingesting.chats import ChatContext
from hub.ingesting.files.paths import as_path_records
from hub.ingesting.flatten import Columns, flat_columns
from hub.ingesting.nans import kind_beside_nans, nans_as_nulls
from hub.ingesting.pictures import Layouts, require_same_type, require_values_kept
from hub.ingesting.readers.csv.parsing import infer_kind, plain_integers
from hub.ingesting.sources.features import classes_for, with_files
from hub.schema import Chat, ClassLabel, ColumnType, Text
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.storage.stores.store import Store


@dataclass(frozen=True)
class Plan:
    store: Store
    declared: Mapping[str, Column] = field(default_factory=dict)
    classes: Sequence[str] = ()  # columns whose distinct values become their class names
    train_classes: Mapping[str, Collection[str]] = field(default_factory=dict)  # for them, in another split
    former: Mapping[str, Column] = field(default_factory=dict)  # what columns were before a function changed them
    roles: Mapping[str, Role] = field(default_factory=dict)
    wanted: Sequence[str] | None = None
    embedded: Sequence[str] = ()  # media columns that the source declared, in which a string is no path
    pictures: Mapping[str, Layouts] = field(default_factory=dict)  # the first ones, where they decided a type
    optional: Sequence[str] = ()  # columns that are left out where they are 0 throughout
    closed: bool = False  # The dataset exists, and takes no new column.
    on_error: str = "raise"
    encoders: int | None = None  # how many blocks a task encodes at once; by default, as the cores allow

    @cached_property
    def _types(self) -> dict[str, ColumnType]:
        given = {name: column.type for name, column in {**self.former, **self.declared}.items()}
        return given | dict.fromkeys(self.classes, ClassLabel())

    @cached_property
    def _tokenizes(self) -> bool:
        return any(column.tokenizer for column in (*self.declared.values(), *self.former.values()))

    @property
    def runs_user_code(self) -> bool:
        """Whether a tokenizer or a column type is the user's own."""
        return any(
            (column.tokenizer and not column.tokenizer.profile.stored)
            or not type(column.type).__module__.startswith("hub.")
            for column in (*self.declared.values(), *self.former.values())
        )

    def columns_of(self, block: Block) -> Columns:
        context = ChatContext(self._types, self.wanted, bool(block.number_format))
        for name, values in flat_columns(block.values, self.wanted, self._types, context.moved):
            if self.closed and name not in self.declared:
                kind = kind_of(values)
                if kind.family in ("null", "blank") or (name in self.optional and not kind.high):
                    continue
                raise SchemaError(
                    f"{block.place(0)}: {no_column(self.store.url, name, self.declared)} "
                    "Leave it out with columns=, or call add_column() first."
                )
            if name in self.pictures and name in block.pictures:
                place = f"{block.place(0)}: column {name!r}"
                require_same_type(place, self._types.get(name), self.pictures[name], block.pictures[name])
            if own := block.types.get(name):
                values = self._adapted(block, name, values, own)
            if name in self.embedded:
                values = Objects(as_path_records(values, self._types[name]))
            yield name, _class_names(values, block.number_format) if name in self.classes else values

    def _adapted(self, block: Block, name: str, values: Cells, own: ColumnType) -> Cells:
        """Values of the type that their source declares, for the column that they go into."""
        if name in self.embedded and not (name in self.pictures and name in block.pictures):
            require_values_kept(f"{block.place(0)}: column {name!r}", self._types[name], own)
        if "/" in name and block.local and isinstance(innermost(own), Media):
            return Objects(with_files(values.to_list(), block.local, []))
        return values if own == ClassLabel() else classes_for(values, own, self._types.get(name))

    def examined(self, name: str, values: Cells, number_format: str) -> tuple[Kind, Cells, str]:
        """The values' kind, the values to store, and whether those are still unparsed text."""
        if name in self.declared:
            return NULL, values, number_format
        if name in self.classes:
            return Kind("class", classes=frozenset(values.to_list()) - {None}), values, number_format
        if name in self.former:
            former = self.former[name]
            return values.kind(former) if isinstance(values, Changed) else suited(former, values), values, ""
        if number_format and (numbers := plain_integers(values)) is not None:
            return structs.replace(kind_of(numbers), from_text=True), numbers, ""
        return infer_kind(values, number_format) if number_format else kind_beside_nans(values), values, number_format

    def column(self, name: str, kind: Kind) -> Column:
        """The column for values of this kind."""
        if name in self.declared:
            return self.declared[name]
        if name in self.former and kind.fits:
            return self.former[name]
        if kind.family == "class" and (first := self.train_classes.get(name)):
            return Column.declare(name, ClassLabel(class_order(kind.classes, first)), None)
        column = Column.declare(name, type_of(kind), None)
        return replace(column, own_tokenizer=self._tokenizes and isinstance(column.type, Text | Chat))

    def holder(self, name: str, kind: Kind, number_format: str) -> Column:
        """The column that holds values until all are seen. Strings stay strings, since a number could not go back."""
        as_text = name not in self.declared and (number_format or name in self.classes)
        return self.column(name, Kind("text") if as_text else kind)

    def identity(self) -> object:
        """JSON that differs between plans that store differently, or None where that cannot be known."""
        if any(column.tokenizer and not column.tokenizer.profile.stored for column in self.declared.values()):
            return None
        return [[column.edit() for column in self.declared.values()], self.classes, self.wanted, self.on_error]


def _class_names(values: Cells, number_format: str) -> Cells:
    names = ("" if each is None else str(each) for each in nans_as_nulls(values).to_list())
    return Objects([(name.strip() if number_format else name) or None for name in names])


def declare(
    plan: Plan, types: Mapping[str, ColumnType], tokenizer: ColumnTokenizer | None, chosen: Container[str]
) -> Plan:
    """The plan with these types, and the tokenizer on the chosen columns."""
    declared, classes = dict(plan.declared), list(plan.classes)
    for name, type in types.items():
        if type == ClassLabel():
            classes.append(name)
            continue
        column = Column.declare(name, type, tokenizer if name in chosen else None)
        declines = tokenizer is not None and column.tokenizer is None and isinstance(type, Text | Chat)
        declared[name] = replace(column, own_tokenizer=True) if declines else column
    return replace(plan, declared=declared, classes=classes)
