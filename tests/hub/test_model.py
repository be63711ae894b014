"""A Dataset beside a list of dicts, under random writes, reads and reopenings."""

import shutil
import tempfile
from copy import deepcopy
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import hub
from hub.schema import Bytes, ClassLabel, Json, Tensor, Text
from tests.conftest import shrink
from tests.plain import letters, plain

TEXT = st.text(st.characters(codec="utf-8"), max_size=12)
SMALL = st.integers(-9, 9)
GRID = st.integers(1, 3).flatmap(lambda n: st.lists(st.lists(SMALL, min_size=n, max_size=n), min_size=1, max_size=3))
# Each kind of column: its type, its values, and what an unwritten cell reads as.
KINDS = {
    "number": ("int16", st.integers(-300, 300), 0),
    "ids": (Text(), TEXT, ""),
    "text": (Text(tokenizer=False), TEXT, ""),
    "ragged": (Tensor(dtype="int64"), st.lists(SMALL, max_size=9), []),
    "fixed": (Tensor((3,), "int32"), st.lists(SMALL, min_size=3, max_size=3), [0, 0, 0]),
    "grid": (Tensor((None, None), "int8"), GRID, []),
    "label": (ClassLabel(num_classes=4), st.integers(0, 3), 0),
    "json": (Json(), st.dictionaries(TEXT, SMALL, max_size=2), None),
    "bytes": (Bytes(), st.binary(max_size=20), b""),
}
BOUND = st.none() | st.integers(-14, 14)
SLICES = st.builds(slice, BOUND, BOUND, st.none() | st.integers(-3, 3).filter(bool))


def values(kind):
    return st.one_of(KINDS[kind][1], KINDS[kind][1], st.none())


class Machine(RuleBasedStateMachine):
    @initialize(
        rows=st.integers(0, 12), kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=3, unique=True)
    )
    def create(self, rows, kinds):
        self.folder = Path(tempfile.mkdtemp())
        self.patch = pytest.MonkeyPatch()
        shrink(self.patch)
        self.kinds = {kind: kind for kind in ["ids", *kinds]}
        schema = {name: KINDS[kind][0] for name, kind in self.kinds.items()}
        self.ds = hub.Dataset(self.folder, shape=(rows,), schema=schema, tokenizer=letters)
        self.rows = [self.blank() for _ in range(rows)]
        self.history, self.count = {}, 0
        self.commit()

    def teardown(self):
        if hasattr(self, "ds"):
            self.ds.discard()
            self.patch.undo()
            shutil.rmtree(self.folder)

    def blank(self):
        return {name: KINDS[kind][2] for name, kind in self.kinds.items()}

    def a_row(self):
        return st.fixed_dictionaries({}, optional={name: values(kind) for name, kind in self.kinds.items()})

    def a_column(self, data):
        return data.draw(st.sampled_from(list(self.kinds)))

    @rule(data=st.data(), row=st.integers(-14, 14))
    def write_cell(self, data, row):
        name = self.a_column(data)
        value = data.draw(values(self.kinds[name]))
        if -len(self.rows) <= row < len(self.rows):
            self.ds[name, row] = self.rows[row][name] = value
        else:
            with pytest.raises(IndexError):
                self.ds[name, row] = value

    @precondition(lambda self: self.rows)
    @rule(data=st.data())
    def write_row(self, data):
        row, given = data.draw(st.integers(0, len(self.rows) - 1)), data.draw(self.a_row())
        self.ds[row] = given
        self.rows[row].update(given)

    @rule(data=st.data(), outer=SLICES, inner=SLICES)
    def write_through_slices(self, data, outer, inner):
        name, chosen = self.a_column(data), self.rows[outer][inner]
        given = [data.draw(values(self.kinds[name])) for _ in chosen]
        self.ds[outer][name, inner] = given
        for row, value in zip(chosen, given):
            row[name] = value

    @precondition(lambda self: self.rows)
    @rule(data=st.data())
    def write_scattered(self, data):
        name = self.a_column(data)
        chosen = data.draw(st.lists(st.integers(0, len(self.rows) - 1), max_size=8))
        given = [data.draw(values(self.kinds[name])) for _ in chosen]
        self.ds[name, chosen] = given
        for row, value in zip(chosen, given):
            self.rows[row][name] = value

    @rule(data=st.data(), how=st.sampled_from(["append", "rows", "columns"]))
    def add_rows(self, data, how):
        rows = data.draw(st.lists(self.a_row(), max_size=7))
        if how == "append":
            for row in rows:
                self.ds.append(row)
        elif how == "rows":
            self.ds.extend(iter(rows))
        else:
            self.ds.extend({name: [(self.blank() | row)[name] for row in rows] for name in self.kinds})
        self.rows += [self.blank() | row for row in rows]

    @precondition(lambda self: len(self.rows) < 30)
    @rule(chosen=SLICES)
    def extend_from_itself(self, chosen):
        self.ds.extend(self.ds[chosen])
        self.rows += deepcopy(self.rows[chosen])

    @rule(chosen=SLICES)
    def delete(self, chosen):
        del self.ds[chosen], self.rows[chosen]

    @rule(rows=st.integers(0, 20))
    def resize(self, rows):
        self.ds.resize(rows)
        self.rows = (self.rows + [self.blank() for _ in range(rows)])[:rows]

    @rule(data=st.data(), kind=st.sampled_from(list(KINDS)), filled=st.booleans())
    def add_column(self, data, kind, filled):
        self.count += 1
        name = f"added{self.count}"
        given = [data.draw(values(kind)) if filled else KINDS[kind][2] for _ in self.rows]
        self.ds.add_column(name, KINDS[kind][0], given if filled else None)
        self.kinds[name] = kind
        for row, value in zip(self.rows, given):
            row[name] = value

    @precondition(lambda self: len(self.kinds) > 1)
    @rule(data=st.data(), keep=st.booleans())
    def rename_or_drop_column(self, data, keep):
        self.count += 1
        old, new = data.draw(st.sampled_from([name for name in self.kinds if name != "ids"])), f"renamed{self.count}"
        self.ds.rename_column(old, new) if keep else self.ds.drop_column(old)
        for each in (self.kinds, *self.rows):
            value = each.pop(old)
            if keep:
                each[new] = value

    @rule()
    def commit(self):
        self.history[self.ds.commit()] = deepcopy((self.rows, self.kinds))

    @rule()
    def discard(self):
        self.ds.discard()
        self.rows, self.kinds = deepcopy(self.history[self.ds.version])

    @rule()
    def reopen(self):
        self.ds = hub.Dataset(self.folder, tokenizer=letters)
        self.commit()

    @rule(vacuum=st.booleans())
    def upkeep(self, vacuum):
        self.commit()
        self.ds.compact()
        if vacuum:
            self.ds.vacuum(timedelta(0))
            self.history = {}
        self.commit()
        assert self.ds.verify() == []

    @rule(data=st.data())
    def restore(self, data):
        self.commit()
        version = data.draw(st.sampled_from(list(self.history)))
        self.ds.restore(version)
        self.rows, self.kinds = deepcopy(self.history[version])
        self.ds = hub.Dataset(self.folder, tokenizer=letters)
        self.commit()

    @rule(outer=SLICES, inner=SLICES)
    def read_slices(self, outer, inner):
        view, expected = self.ds[outer][inner], self.rows[outer][inner]
        assert plain(view.text().compute()) == {name: [row[name] for row in expected] for name in self.kinds}
        assert plain(view["ids"].compute()) == [None if row["ids"] is None else letters(row["ids"]) for row in expected]
        assert view.lengths("ids").tolist() == [len(row["ids"] or "") for row in expected]
        assert [plain(view.text()[row].compute()) for row in range(len(view))] == expected
        assert view.indices().tolist() == np.arange(len(self.rows))[outer][inner].tolist()

    @invariant()
    def rows_agree(self):
        assert plain(list(self.ds.text())) == self.rows


TestAgainstAList = Machine.TestCase
TestAgainstAList.settings = settings(max_examples=60, stateful_step_count=25)
