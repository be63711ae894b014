"""What people type from numpy, pandas, `datasets` and Hub 1.x either works, or raises and names hub's way."""

import numpy as np
import pandas as pd
import pytest
import torch
from IPython.core.formatters import DisplayFormatter

import hub
from hub import hints
from tests.plain import letters

GRID = np.arange(24).reshape(4, 2, 3)
ROWS = {"text": ["dull", "fine", "fine", "odd"], "label": ["bad", "good", "good", "bad"], "n": [1, 5, 3, 127]}
ROWS |= {"flag": [False, True, True, False], "grid": GRID}

# What is typed -> what it gives. The last statement is the answer.
WORKS = """
len(ds) -> 4
ds.shape, ds[:2].shape -> (4,), (2,)
ds['grid'].shape, ds['text'].shape, ds['text'].text().shape -> (4, 2, 3), (4, None), (4,)
ds['grid', 0].shape, ds['text', 0].shape, ds['n', 0].shape -> (2, 3), (4,), ()
ds['n'].dtype, ds['text'].dtype, ds['text'].text().dtype -> 'int8', 'int64', object
np.shape(ds['grid']) -> 4, 2, 3
np.mean(ds['n']) -> 34
np.max(ds['n']) -> 127
np.unique(ds['label']) -> [0, 1]
np.stack(list(ds['grid'])) -> GRID.tolist()
np.array([ds['n', 0], ds['n', 1]]) -> [1, 5]
np.where(ds['n'] > 3)[0] -> [1, 3]
max(ds['n']), sorted(ds['n']) -> 127, [1, 3, 5, 127]
int(ds['n', 1]) -> 5
float(ds['n', 1]) -> 5.0
round(ds['n', 1]) -> 5
list(range(ds['n', 2])) -> [0, 1, 2]
f"{ds['n', 1]:.1f}" -> '5.0'
[1 if ds['flag', row] else 0 for row in range(4)] -> [0, 1, 1, 0]
bool(ds), bool(ds[:0]) -> True, False
ds['n', 0] == 1, ds['n', 0] != 1, 3 < ds['n', 1] -> True, False, True
ds['label', 1] == 'good', ds['text', 1] == 'fine' -> True, True
ds['text', 1] == ds['text', 2], ds['n', 0] > ds['n', 1] -> True, False
ds['label'] == ds['label', 0] -> [True, False, False, True]
ds['n', 2] < ds['n'] -> [False, True, False, True]
ds['n', 0] += 1; ds['n', 0].compute() -> 2
ds['n'] -= 1; ds['n'].compute() -> [0, 4, 2, 126]
ds['grid', 0] *= 2; ds['grid', 0].compute() -> (2 * GRID[0]).tolist()
ds['n'] * 2 -> [2, 10, 6, 254]
10 - ds['n', 0] -> 9
ds['n'] / ds['n'] -> [1, 1, 1, 1]
-ds['n'] -> [-1, -5, -3, -127]
ds['n'] % 5 == 0 -> [False, True, False, False]
ds[ds['n'] > 3].indices() -> [1, 3]
ds[ds['flag']].indices() -> [1, 2]
ds[~ds['flag']].indices() -> [0, 3]
ds[ds['flag'] & (ds['n'] > 3)].indices() -> [1]
ds[(ds['n'] > 3) | (ds['label'] == 'bad')].indices() -> [0, 1, 3]
ds[ds['text'].isin(['odd', 'dull'])].indices() -> [0, 3]
ds[pd.Series([True, False, True, False])].indices() -> [0, 2]
ds[torch.tensor([2, 0])].indices() -> [2, 0]
ds[range(2)].indices() -> [0, 1]
ds['n'][ds['n'] > 3] = 0; ds['n'].compute() -> [1, 0, 3, 0]
del ds[ds['n'] > 3]; ds['n'].compute() -> [1, 3]
ds[:, 'n'].compute() -> [1, 5, 3, 127]
ds['n'][-1].compute() -> 127
ds['grid'][..., 0].compute() -> GRID[..., 0].tolist()
ds['label'].unique().compute() -> [0, 1]
ds['n'].sort().compute() -> [1, 3, 5, 127]
[row['n'] for row in reversed(ds)] -> [127, 3, 5, 1]
'n' in ds, 'm' in ds -> True, False
pd.Series(ds['n']).tolist() -> [1, 5, 3, 127]
pd.DataFrame({'n': ds['n']})['n'].tolist() -> [1, 5, 3, 127]
ds[1:].schema == ds.schema -> True
"""

# What is typed -> words of the error.
RAISES = """
ds.features -> view.schema
ds.history() -> log()
ds.split('train') -> view[view['split'] == 'train']
hub.load_dataset('x', split='test') -> ds[ds['split'] == 'train']
hub.mix({'a': ds, 'b': ds}, [1, 1]) -> list(views.values())
hub.concat(ds) -> [a, b]
list(torch.utils.data.DataLoader(ds)) -> to_pytorch()
list(torch.utils.data.DataLoader(torch.utils.data.Subset(ds, [0]), collate_fn=ds.collate)) -> to_pytorch()
ds.column_names -> view.columns
ds.num_rows -> len(view)
ds.num_columns -> len(view.columns)
ds.info -> describe()
ds.select([0, 1]) -> view[rows]
ds.select_columns(['n']) -> view[['a', 'b']]
ds.remove_columns(['n']) -> drop_column
ds.rename_columns({'n': 'm'}) -> view.rename
ds[:2].rename_column('n', 'm') -> view.rename
ds.train_test_split(0.2) -> split(0.8, 0.2)
ds.take(2) -> view[:n]
ds.skip(2) -> view[n:]
ds.cast_column('n', 'int32') -> schema=
ds.class_encode_column('text') -> schema=
ds.with_format('torch') -> output='torch'
ds.set_format('torch') -> output='torch'
ds.with_transform(f) -> view.transform
ds.to_tf_dataset() -> to_tensorflow
ds.to_iterable_dataset() -> for row in view
ds.iter(2) -> view.batch
ds.add_item({}) -> append(row)
ds.flatten_indices() -> store(tag)
ds.save_to_disk('x') -> store(tag)
ds.push_to_hub('x') -> to_huggingface()
ds.to_csv('x') -> view.export
ds.to_parquet('x') -> view.export
ds.to_polars() -> polars.DataFrame(view)
ds.to_dict() -> compute()
ds.map(f, batched=True) -> view.transform
ds.map(f, num_proc=4) -> workers=
ds.map(f, remove_columns=['n']) -> replaces the row
ds.map(f, with_indices=True) -> view.with_indices()
ds.map(f, input_columns='n') -> on=
ds.map(f, fn_kwargs={}) -> partial
ds.map(f, features={}) -> schema=
ds.map(function=f) -> function first
ds.map(f, load_from_cache_file=False) -> nothing is cached
ds.map({1: 2}) -> expected a function
ds.filter(f, batched=True) -> mask
ds.filter(f, input_columns='n') -> on=
ds.filter(ds['n'] > 3) -> view[mask]
ds.filter(['n']) -> view[names]
ds.shuffle(buffer_size=10) -> needs no buffer
ds.shuffle(generator=None) -> seed=
ds.sort(['n', 'flag']) -> each in turn
ds.sort() -> one column
ds.shard(num_shards=2, index=0) -> shard(index, count)
ds.shard(2, 0) -> shard(index, count)
ds.batch(batch_size=2) -> batch(n)
ds.split(test_size=0.2) -> split(0.8, 0.2)
ds.split(0.2) -> split(0.8, 0.2)
ds['train'] -> Its columns are
ds.add_column('m', [1, 2, 3, 4]) -> add_column(name, type, values)
hub.Dataset.from_dict({}) -> hub.ingest
hub.Dataset.from_pandas(None) -> hub.ingest
hub.Dataset.from_generator(f) -> hub.ingest
hub.Dataset('x', features={}) -> schema=
hub.load_from_disk('x') -> hub.load_dataset
hub.load_dataset('x', split='train') -> its own tag
hub.load_dataset('json', data_files='x') -> hub.ingest
hub.load_dataset('x', streaming=True) -> on demand
hub.concatenate_datasets([ds]) -> hub.concat
hub.interleave_datasets([ds]) -> hub.mix
hub.DatasetDict() -> dict of views
hub.ClassLabel(['a']) -> hub.schema
pd.DataFrame(ds) -> to_pandas()
torch.tensor(ds['n']) -> compute()
ds.head() -> view[:n]
ds.tail() -> view[-n:]
ds.iloc[0] -> view[rows]
ds.loc[0, 'n'] -> view['a', row]
ds.dtypes -> view.schema
ds.label -> view['label']
ds[0].label -> view['label']
ds.n = 0 -> ds['n'] = values
ds['m'] = [1, 2, 3, 4] -> add_column
ds['n', 'flag'] -> view[['n', 'flag']]
del ds['n'] -> drop_column
ds.sample(2) -> shuffle(seed)[:n]
ds.sort_values('n') -> view.sort
ds.sort(by='n') -> sort(column)
ds.sort('n', ascending=False) -> reverse=
ds.drop_duplicates() -> view.unique
ds.drop(columns=['n']) -> drop_column
ds.dropna() -> drop_nulls()
ds.drop_nulls(subset=['n']) -> drop_nulls('a', 'b')
ds['n'].fillna(0) -> map(fn
ds['n'].isna() -> drop_nulls()
ds['n'] == None -> drop_nulls()
ds.query('n > 3') -> view[view['a'] > 3]
ds.apply(f) -> view.map
ds.assign(m=1) -> view.map
ds.rename(columns={'n': 'm'}) -> rename({old: new})
ds.groupby('label') -> to_pandas()
ds.merge(ds) -> view.zip
ds.iterrows() -> for row in view
ds.index -> indices()
ds.values -> compute()
ds.empty -> len(view)
ds['label'].value_counts() -> describe()
ds['text'].str.lower() -> view.text()
ds['text'].isin('fine') -> use ==
hub.read_csv('x') -> hub.ingest
ds[:2].append({}) -> Only a Dataset
ds + ds -> hub.concat
ds == ds -> one column
ds > 3 -> one column
ds[0] == {} -> compute()
bool(ds[0]) -> Name a column
int(ds['text', 0]) -> text()
{ds['n', 0]} -> unhashable
ds['text', 0] += '!' -> text()
ds['text'] == 3 -> strings
ds['n'] == '3' -> numbers
ds['n'] == [1, 5] -> isin
ds['label'] == 'goood' -> Its classes are
'fine' in ds['text', 1] -> text(
ds['n', 3] += 1 -> int8
ds['n'] += 1 -> int8
ds[0].keys() -> compute()
ds[0].items() -> compute()
ds['n', 0].item() -> compute()
ds['n'].tolist() -> compute()
ds['n'].mean() -> compute()
ds['n'].sum() -> compute()
ds['n'].argsort() -> view.sort
ds['n'].astype(float) -> schema=
ds['grid'].reshape(4, 6) -> compute()
ds['grid'].T -> compute()
ds['grid'].ndim -> view.shape
ds.dtype -> view['a'].dtype
ds['grid', [0, 1], [1, 0]] -> would pair
ds['grid', ..., 0, ...] -> only one
ds[0, 0] -> name one column
ds[1.0] -> row number
ds[4] = {} -> append
np.asarray(ds) -> compute()
ds['grid'].to('cuda') -> device=
ds.loader(2, num_workers=2) -> workers=
ds.loader(2, collate_fn=f) -> collate=
ds.loader(2, sampler=f) -> to_pytorch()
ds.append_shape(1) -> ds.resize(len(ds) + n)
ds.resize_shape(9) -> ds.resize(n)
ds.keys -> view.columns
ds.indexes -> indices()
ds.save() -> commit()
ds.checkout('x') -> version=
ds.meta_information -> ds.attrs
ds.disable_lazy() -> compute()
ds.rename('other') -> copy(tag)
ds.compute(label_name=True) -> view.text(column)
ds['label', 0].compute(label_name=True) -> view.text(column)
ds['label', 0].numpy(label_name=True) -> view.text(column)
ds.to_pytorch(inplace=False) -> numpy values
ds.to_pytorch(output_type=tuple) -> Return a tuple
ds.to_pytorch(key_list=['n']) -> view[['a', 'b']]
ds.to_pytorch(indexes=[0]) -> view[rows]
ds.to_pytorch(shuffle=True) -> DataLoader
ds.to_tensorflow(include_shapes=True) -> always included
ds.store('x', scheduler='ray') -> engine=
hub.Dataset(url='x') -> tag
hub.Dataset('x', token={}) -> storage_options
hub.Dataset('x', lazy=False) -> compute()
hub.Dataset.from_tfds('mnist') -> hub.ingest
hub.load('x') -> hub.load_dataset
hub.transform(schema={}) -> view.map(fn).store(tag)
hub.schema.Sequence() -> Tensor(shape=(None, ...)
hub.schema.BBox() -> Tensor(shape=(4,))
hub.schema.Segmentation() -> Mask(names=
hub.schema.Primitive('int8') -> Scalar
"""


def table(text):
    lines = [line.split(" -> ") for line in text.strip().splitlines()]
    return pytest.mark.parametrize(("typed", "expected"), lines, ids=[typed for typed, _ in lines])


@pytest.fixture
def ds():
    schema = {"text": str, "label": hub.schema.ClassLabel(["bad", "good"]), "n": "int8", "flag": bool}
    ds = hub.Dataset("habits", schema=schema | {"grid": hub.schema.Tensor((2, 3), "int8")}, tokenizer=letters)
    ds.extend(ROWS)
    yield ds
    ds.discard()


@table(WORKS)
def test_it_works(ds, typed, expected):
    names = globals() | {"ds": ds}
    statement, _, last = typed.rpartition("; ")
    exec(statement, names)
    answer = eval(last, names)
    assert (answer.tolist() if isinstance(answer, np.ndarray) else answer) == eval(expected, names)


@table(RAISES)
def test_it_raises_and_names_the_way(ds, typed, expected):
    with pytest.raises((hub.HubError, AttributeError, TypeError)) as caught:
        exec(typed, globals() | {"ds": ds, "f": lambda row: row})
    assert expected in str(caught.value)
    assert ds["n"].compute().tolist() == ROWS["n"]


def test_a_hint_is_for_a_name_that_is_missing():
    assert [name for name in hints.VIEW if hasattr(hub.View, name)] == ["dtype"]
    for owner, names in ((hub, hints.MODULE), (hub.schema, hints.SCHEMA), (hub.Dataset, hints.DATASET_CLASS)):
        assert not [name for name in names if hasattr(owner, name)]


def test_probes_by_other_libraries_read_nothing():
    calls = []
    view = hub.View([{"n": 1}]).map(lambda row: calls.append(row) or row)
    names = ["__array_interface__", "__cuda_array_interface__", "__torch_function__", "_typ", "_repr_png_", "n"]
    assert not [name for each in (view, view[0]) for name in [*names, "keys", "ndim", "to"] if hasattr(each, name)]
    assert not calls
    assert set(DisplayFormatter().format(view)[0]) == {"text/plain", "text/html"}


def test_a_column_does_not_hide_a_method_of_its_name():
    ds = hub.Dataset("named", schema={"text": str, "shape": int})
    assert callable(ds.text) and ds.shape == (0,)
    assert pd.api.types.is_list_like(ds) and not torch.is_tensor(ds)
