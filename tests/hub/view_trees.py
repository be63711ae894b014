"""Random trees of views, each beside a model of it in plain lists. Only the public API is used."""

from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import hub
from hub.schema import Tensor, Text

WORDS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "a", "b", "c"]
UNK, PAD, CLS, SEP = range(4)
IGNORED = -100
SCHEDULE = "{0: "  # in the code of a mix that has one, which cannot stand inside another mix


@dataclass(frozen=True)
class Column:
    """A "tokens" or "text" cell is modelled by its string, and any other by its value."""

    kind: str
    dtype: str | None = None
    pad: int | None = None  # None if batches need no padding
    mask: bool | None = False  # whether batches have <name>_mask; None if either is right

    @property
    def padded(self):
        """Model inputs, whose batches may be padded outside a loader too."""
        return self.kind == "inputs" and self.pad is not None


TOKENS = Column("tokens", "int64", PAD, mask=True)
TEXT = Column("text")
NUMBER = Column("number", "int32")


@dataclass(frozen=True)
class Tree:
    view: hub.View
    columns: dict[str, Column]
    rows: list[dict]
    code: str  # how the view was made, to read in a failure
    packed: bool = False

    def __repr__(self):
        return self.code

    def then(self, code, view, **changes):
        return replace(self, view=view, code=self.code + code, **changes)

    def names(self, *kinds):
        return [name for name, column in self.columns.items() if column.kind in kinds]

    def values(self, name):
        """What the view shows in this column."""
        cells = [row[name] for row in self.rows]
        return [unless_null(encode, cell) for cell in cells] if self.columns[name].kind == "tokens" else cells

    def changed(self, name, fn):
        return [row | {name: unless_null(fn, row[name])} for row in self.rows]


def unless_null(fn, value):
    return None if value is None else fn(value)


def encode(text):
    return [WORDS.index(word) if word in WORDS else UNK for word in text.lower().split()]


def make_tokenizer():
    """It loses case and rare words, so decoded ids cannot pass for the kept text."""
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", CLS), ("[SEP]", SEP)]
    )
    tokenizer.enable_padding(pad_id=PAD, pad_token="[PAD]")
    return tokenizer


def make_roots(folder):
    """Two datasets, each in two commits. Neighbouring rows often have one length, which hides that they are ragged."""
    schema = {"doc": Text(), "title": Text(), "n": "int32", "wave": Tensor((None,), "float32")}
    columns = {"doc": TOKENS, "title": TOKENS, "n": NUMBER, "wave": Column("array", "float32", 0, mask=True)}
    full = [
        ("A b", "c", 0, [0.5]),
        ("b SECRET", "a", 1, [1.5]),
        ("c  Zoë a B a", "SECRET b", -2, []),
        ("", "B B", 3, [2.0, 0.0]),
        ("SECRET", "a b c", 4, [3.0, 4.0]),
        ("a", "é", 5, [1.0, 2.0, 3.0]),
    ]
    holed = [(None, "a", None, None), *full[1:3], ("b c", None, 7, [1.0]), ("C", "b", None, None), full[4]]
    roots = []
    for name, cells in {"full": full, "holed": holed}.items():
        rows = [dict(zip(schema, row)) for row in cells]
        with hub.Dataset(folder / name, "x", schema=schema, tokenizer=make_tokenizer()) as ds:
            ds.extend(rows[:4])
            ds.commit()
            ds.extend(rows[4:])
        roots.append(Tree(hub.load_dataset(folder / name), columns, rows, name))
    return roots


def clean(text):
    """The first change leaves the ids as they were, and the second does not."""
    return text.replace("SECRET", "xxx").replace("B", "c c")


def pick(draw, choices):
    return draw(st.sampled_from(choices))


def take(tree, key):
    rows = tree.rows[key] if isinstance(key, slice) else [tree.rows[index] for index in key]
    return tree.then(f"[{key}]", tree.view[key], rows=rows)


# Each operation returns the new tree, or None if it does not apply to this one.


def sliced(draw, tree):
    return take(tree, slice(pick(draw, [None, 1, 2, -2]), pick(draw, [None, None, 4, -1]), pick(draw, [1, 1, 2, -1])))


def indexed(draw, tree):
    if count := len(tree.rows):
        return take(tree, draw(st.lists(st.integers(-count, count - 1), min_size=1, max_size=6)))
    return None


def shuffled(draw, tree):
    # The order itself is pinned in tests/formats.
    if SCHEDULE in tree.code:  # Its stages stay in order.
        return None
    order = list(hub.View(range(len(tree.rows))).shuffle(1))
    return tree.then(".shuffle(1)", tree.view.shuffle(1), rows=[tree.rows[index] for index in order])


def without_nulls(draw, tree):
    return tree.then(
        ".drop_nulls()", tree.view.drop_nulls(), rows=[row for row in tree.rows if None not in row.values()]
    )


def filtered(draw, tree):
    name = pick(draw, list(tree.columns))
    view = tree.view.filter(lambda value: value is not None, on=name)
    return tree.then(f".filter(not null, on={name!r})", view, rows=[row for row in tree.rows if row[name] is not None])


def numbers_of(tree):
    """None where its rows are not a dataset's."""
    try:
        return tree.view.indices().tolist()
    except hub.UsageError:
        return None


def without_first(draw, tree):
    if not (numbers := numbers_of(tree)):
        return None
    rows = [row for row, number in zip(tree.rows, numbers) if number != numbers[0]]
    return tree.then(".without([:1])", tree.view.without(tree.view[:1]), rows=rows)


def with_indices(draw, tree):
    if not (numbers := numbers_of(tree)):
        return None
    name = new_name("row", tree.columns)
    return tree.then(
        f".with_indices({name!r})",
        tree.view.with_indices(name),
        columns=tree.columns | {name: Column("number", "int64")},
        rows=[row | {name: number} for row, number in zip(tree.rows, numbers)],
    )


def apart(columns):
    """Model inputs whose attention_mask is gone or renamed may get masks of their own."""
    return {name: replace(column, mask=None) if column.padded else column for name, column in columns.items()}


def selected(draw, tree):
    names = draw(st.lists(st.sampled_from(list(tree.columns)), min_size=1, unique=True))
    rows = [{name: row[name] for name in names} for row in tree.rows]
    return tree.then(
        f"[{names}]", tree.view[names], columns=apart({name: tree.columns[name] for name in names}), rows=rows
    )


def new_name(name, taken):
    while name in taken:
        name += "2"
    return name


def rename(tree, old, new):
    def renaming(mapping):
        return {new if name == old else name: value for name, value in mapping.items()}

    view, rows = tree.view.rename({old: new}), [renaming(row) for row in tree.rows]
    return tree.then(f".rename({ {old: new} })", view, columns=apart(renaming(tree.columns)), rows=rows)


def renamed(draw, tree):
    return rename(tree, pick(draw, list(tree.columns)), new_name("x", tree.columns))


def passed_through(draw, tree):
    method, on = pick(draw, ["map", "transform"]), pick(draw, [None, *tree.columns])
    if method == "transform" and any(column.padded for name, column in tree.columns.items() if on in (None, name)):
        return None  # It would get a padded batch, and return other rows than the view's.
    return tree.then(f".{method}(lambda x: x, on={on!r})", getattr(tree.view, method)(lambda x: x, on=on))


def incremented(draw, tree):
    if names := tree.names("number"):
        name, method = pick(draw, names), pick(draw, ["map", "transform"])
        if method == "map":  # A Python int, which must not widen the column.
            view = tree.view.map(lambda n: None if n is None else int(n) + 1, on=name)
        else:
            view = tree.view.transform(lambda batch: batch + 1, on=name)
        return tree.then(f".{method}(increment, on={name!r})", view, rows=tree.changed(name, lambda n: n + 1))
    return None


def with_new_column(draw, tree):
    """It is ragged even where all its rows have one length. With no row, nothing could tell its type."""
    if tree.rows and (names := tree.names("number")):
        source, name, period = pick(draw, names), new_name("new", tree.columns), pick(draw, [1, 3])
        # What a function adds to a model's inputs is one too.
        inputs = any(each.padded for each in tree.columns.values())
        column = Column("inputs", "int16", 0, mask=None) if inputs else Column("array", "int16", 0, mask=True)

        def cell(row):
            return [7] * (int(row[source] or 0) % period + 1)

        return tree.then(
            f".map(add {name!r} of lengths {source} % {period} + 1)",
            tree.view.map(lambda row: row | {name: np.array(cell(row), np.int16)}),
            columns=tree.columns | {name: column},
            rows=[row | {name: cell(row)} for row in tree.rows],
        )
    return None


def as_text(draw, tree):
    if names := tree.names("tokens"):
        name = pick(draw, names)
        return tree.then(f".text({name!r})", tree.view.text(name), columns=tree.columns | {name: TEXT})
    return None


def cleaned(draw, tree):
    if not tree.names("text") and not (tree := as_text(draw, tree)):
        return None
    name, how = pick(draw, tree.names("text")), pick(draw, ["map of cells", "map of rows", "transform"])
    if how == "map of cells":
        view = tree.view.map(lambda text: unless_null(clean, text), on=name)
    elif how == "map of rows":
        view = tree.view.map(lambda row: row | {name: unless_null(clean, row[name])})
    else:
        view = tree.view.transform(lambda texts: [unless_null(clean, text) for text in texts], on=name)
    return tree.then(f".({how}: clean {name!r})", view, rows=tree.changed(name, clean))


def as_tokens(draw, tree):
    if names := tree.names("text"):
        return tree.then(".tokens()", tree.view.tokens(), columns=tree.columns | dict.fromkeys(names, TOKENS))
    return None


def retokenized(draw, tree):
    return (tree := cleaned(draw, tree)) and as_tokens(draw, tree)


def sibling(draw, tree):
    """Other rows with the same columns."""
    if not tree.names("text") and tree.names("tokens") and draw(st.booleans()):
        tree = retokenized(draw, tree)
    return pick(draw, [sliced, indexed, passed_through, incremented])(draw, tree) or tree


def concatenated(draw, tree):
    first, second = draw(st.permutations([tree, sibling(draw, tree)]))
    view = hub.concat([first.view, second.view])
    return replace(tree, view=view, rows=first.rows + second.rows, code=f"concat([{first}, {second}])")


def mixed(draw, tree):
    """The model is the first epoch. Which rows it draws is pinned in tests/formats."""
    other, length = sibling(draw, tree), pick(draw, [3, 9])
    if tree.rows and other.rows and SCHEDULE not in tree.code:
        both = tree.rows + other.rows
        numbers = [hub.View(range(len(tree.rows))), hub.View(range(len(tree.rows), len(both)))]
        weights, sample = pick(draw, [[2, 1], {0: [2, 1], 2: [1, 3]}]), draw(st.booleans())
        rows = [both[index] for index in hub.mix(numbers, weights, length=length, sample=sample)]
        view = hub.mix([tree.view, other.view], weights, length=length, sample=sample)
        code = f"mix([{tree}, {other}], {weights}, length={length}, sample={sample})"
        return replace(tree, view=view, rows=rows, code=code)
    return None


def zipped(left, right):
    for name in [name for name in right.columns if name in left.columns]:
        right = rename(right, name, new_name(name, left.columns | right.columns))
    if len(left.rows) != len(right.rows):
        shorter = slice(min(len(left.rows), len(right.rows)))
        left, right = take(left, shorter), take(right, shorter)
    return left.then(
        f".zip({right})",
        left.view.zip(right.view),
        columns=left.columns | right.columns,
        rows=[first | second for first, second in zip(left.rows, right.rows)],
        packed=left.packed or right.packed,
    )


def trainable(draw, tree):
    return without_nulls(draw, tree) if any(None in row.values() for row in tree.rows) else tree


def model_inputs(draw, tree):
    if not (names := tree.names("tokens")):
        return None
    tree, name = trainable(draw, tree), pick(draw, names)
    labels = pick(draw, [None, *names, *tree.names("number")])
    pads = {"input_ids": PAD, "token_type_ids": 0, "attention_mask": 0}
    columns = {name: Column("inputs", "int64", pad) for name, pad in pads.items()}
    wrapped = [[CLS, *ids, SEP] for ids in tree.values(name)]
    rows = [{"input_ids": ids, "token_type_ids": [0] * len(ids), "attention_mask": [1] * len(ids)} for ids in wrapped]
    if labels in names:
        columns["labels"] = Column("inputs", "int64", IGNORED)
        rows = [row | {"labels": [CLS, *ids, SEP]} for row, ids in zip(rows, tree.values(labels))]
    elif labels:
        columns["labels"] = Column("number", "int64")
        rows = [row | {"labels": number} for row, number in zip(rows, tree.values(labels))]
    view = tree.view.model_inputs(name, labels=labels)
    return tree.then(f".model_inputs({name!r}, labels={labels!r})", view, columns=columns, rows=rows)


def packed(draw, tree):
    if tree.packed or not (names := tree.names("tokens")):
        return None
    tree, name, length = trainable(draw, tree), pick(draw, names), pick(draw, [3, 8])
    stream = [token for ids in tree.values(name) for token in [CLS, *ids, SEP]]
    rows = []
    for tokens in batched(stream, length, strict=False):
        positions = []
        for token in tokens:
            positions.append(positions[-1] + 1 if positions and token != CLS else 0)
        labels = [token if position else IGNORED for token, position in zip(tokens, positions)]
        room = length - len(tokens)
        rows.append(
            {
                "input_ids": [*tokens, *[PAD] * room],
                "labels": labels + [IGNORED] * room,
                "position_ids": [*positions, *range(room)],
            }
        )
    columns = dict.fromkeys(["input_ids", "labels", "position_ids"], Column("inputs", "int64"))
    return tree.then(
        f".pack({length}, {name!r})", tree.view.pack(length, name), columns=columns, rows=rows, packed=True
    )


OPERATIONS = [
    *(sliced, indexed, shuffled, without_nulls, selected, renamed),
    *(filtered, without_first, with_indices),
    *(passed_through, incremented, with_new_column),
    *(as_text, cleaned, as_tokens, retokenized),
    *(concatenated, mixed, model_inputs, packed),
]


@st.composite
def trees(draw, roots, steps=6):
    tree = pick(draw, roots)
    for _ in range(draw(st.integers(1, steps))):
        if operation := pick(draw, [*OPERATIONS, None]):
            tree = operation(draw, tree) or tree
        elif steps > 1:
            tree = zipped(tree, draw(trees(roots, steps // 2)))
    return tree
