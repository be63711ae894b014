"""Random work on branches, beside a model in which every change has a number and a branch knows which it has seen."""

import random
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

import pytest

import hub


@dataclass
class Model:
    rows: dict = field(default_factory=dict)  # by the number of the change that made it: each column's last change
    columns: dict = field(default_factory=dict)  # by the number of the change that made it: its name
    seen: set = field(default_factory=set)

    def cells(self):
        return {name: [row.get(id, 0) for row in self.rows.values()] for id, name in self.columns.items()}

    def edited(self, row, other):
        return any(change not in other.seen and id in other.seen for id, change in self.rows[row].items())

    def merged(self, theirs, policy):
        """The result, or None if it conflicts. A row that one side edits and the other deletes always raises here."""
        rows, conflict = {}, False
        for key in {**self.rows, **theirs.rows}:
            holder, other = (self, theirs) if key in self.rows else (theirs, self)
            if key in other.rows:
                rows[key] = dict(self.rows[key])
                for id, change in theirs.rows[key].items():
                    own = self.rows[key].get(id)
                    both = own is not None and own not in theirs.seen and change not in self.seen
                    conflict |= both
                    if change not in self.seen and (not both or policy == "theirs"):
                        rows[key][id] = change
            elif key not in other.seen:
                rows[key] = dict(holder.rows[key])
            elif holder.edited(key, other):
                return None
        if conflict and policy == "raise":
            return None
        return Model(rows, theirs.columns | self.columns, self.seen | theirs.seen)


def check_diff(diff, old, new):
    assert diff.added["a"].compute().tolist() == [row.get(1, 0) for key, row in new.rows.items() if key not in old.rows]
    assert diff.removed["a"].compute().tolist() == [
        row.get(1, 0) for key, row in old.rows.items() if key not in new.rows
    ]
    changed = {
        name: [
            at
            for at, (key, row) in enumerate(new.rows.items())
            if key in old.rows and row.get(id) != old.rows[key].get(id)
        ]
        for id, name in new.columns.items()
        if id in old.columns
    }
    assert {name: rows.tolist() for name, rows in diff.changed.items()} == {k: v for k, v in changed.items() if v}
    assert set(diff.columns.added) == {name for id, name in new.columns.items() if id not in old.columns}


@pytest.mark.parametrize("seed", range(24))
def test_branches_follow_the_model(seed, tmp_path, tiny):
    rng, numbers = random.Random(seed), count(3)
    handles = {"main": hub.Dataset(tmp_path, schema={"a": int, "b": int})}
    models, named = {"main": Model({}, {1: "a", 2: "b"}, {1, 2})}, {}
    # Settling a conflict one way here and another way there has no one right answer, so a run keeps to two branches.
    most, policies = (2, ["raise", "ours", "theirs"]) if seed % 2 else (4, ["raise"])
    for _ in range(45):
        name, other = rng.choice(list(handles)), rng.choice(list(handles))
        ds, model, number = handles[name], models[name], next(numbers)
        step = rng.choices(
            ["append", "write", "delete", "column", "commit", "branch", "merge", "diff", "upkeep", "name", "drop"],
            [6, 5, 3, 0.5, 2, 3, 6, 4, 2, 0.5, 0.3],
        )[0]
        model.seen.add(number)
        if step == "append":
            for key in [next(numbers) for _ in range(rng.randint(1, 6))]:
                model.rows[key] = dict.fromkeys(model.columns, key)
                model.seen.add(key)
                ds.append(dict.fromkeys(model.columns.values(), key))
        elif step == "write" and model.rows:
            id, rows = rng.choice(list(model.columns)), sorted({rng.randrange(len(ds)) for _ in range(2)})
            ds[model.columns[id], rows] = [number] * len(rows)
            for row in rows:
                list(model.rows.values())[row][id] = number
        elif step == "delete" and model.rows:
            rows = {rng.randrange(len(ds)) for _ in range(rng.randint(1, 2))}
            del ds[list(rows)]
            model.rows = {key: row for at, (key, row) in enumerate(model.rows.items()) if at not in rows}
        elif step == "column":
            ds.add_column(f"c{number}", int, [number] * len(ds))
            model.columns[number] = f"c{number}"
            for row in model.rows.values():
                row[number] = number
        elif step == "commit":
            ds.commit()
        elif step == "branch" and len(handles) < most:
            ds.refresh()
            handles[f"b{number}"], models[f"b{number}"] = ds.branch(f"b{number}"), deepcopy(model)
        elif step == "merge" and other != name:
            policy = rng.choice(policies)
            if (merged := model.merged(models[other], policy)) is None:
                with pytest.raises(hub.ConflictError, match="row"):
                    ds.merge(other)
            else:
                models[name], version = merged, ds.merge(other, policy)
                assert ds.merge(other) == version
        elif step == "diff":
            versions = {other: models[other]} | {label: each for label, (on, each) in named.items() if on == name}
            for label, old in versions.items():
                if seed % 2 == 0 or label == name:
                    check_diff(ds.diff(label), old, model)
        elif step == "upkeep":
            ds.compact()
            for each in handles.values():
                each.commit()
            ds.vacuum(timedelta(0))
            for each in handles.values():
                each.refresh()
        elif step == "name":
            ds.name_version(f"v{number}")
            named[f"v{number}"] = name, deepcopy(model)
        elif step == "drop" and other not in (name, "main"):
            ds.drop_branch(other)
            del handles[other], models[other]
        assert {each: ds[each].compute().tolist() for each in ds.columns} == models[name].cells()
    for each in handles.values():
        each.close()
    copied = hub.load_dataset(tmp_path).copy(tmp_path.with_name(f"{tmp_path.name}-copy"))
    assert copied.branches() == list(handles) and copied.verify() == []
    for name, model in models.items():
        ds = hub.load_dataset(copied.url, branch=name)
        assert {each: ds[each].compute().tolist() for each in ds.columns} == model.cells()
