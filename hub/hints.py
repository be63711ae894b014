"""Errors that name hub's way, for what people type from numpy, pandas, `datasets` and Hub 1.x.

A hint is only ever an AttributeError or a TypeError, so hasattr() stays right, and it reads nothing.
"""

from collections.abc import Callable, Collection, Mapping
from functools import wraps


def _by_name(hints: Mapping[str, str]) -> dict[str, str]:
    """Each key lists, with spaces between them, the names that share a hint."""
    return {name: hint for names, hint in hints.items() for name in names.split()}


_INGEST = "Use hub.ingest(source, tag), or hub.View(source) to store nothing."
_SELECT_COLUMNS = "Select columns first: view[['a', 'b']]."
_NAMES = "For names in place of class numbers, use view.text(column)."
_WORKERS = "Functions run as rows are read; for several processes, use loader(workers=n) or store(tag, workers=n)."
_LOADER_SHUFFLE = "For a new order in each epoch, use loader(batch_size, shuffle=True)."
_STORE = "Views are lazy and nothing is cached; store(tag) keeps a view's rows."
_MISSING = "drop_nulls() leaves out rows with nulls, and map(fn, on=column) gets None for each."

VIEW = _by_name({
    "features dtypes types": "Use view.schema.",
    "column_names names": "Use view.columns.",
    "keys": "Use view.columns, or compute() for a dict.",
    "num_rows size count height empty": "Use len(view).",
    "num_columns width": "Use len(view.columns).",
    "ndim": "Use len(view.shape).",
    "dtype": "Only one column has one: view['a'].dtype. For all, use view.schema.",
    "info summary value_counts nunique hist plot": "Use view.describe().",
    "head take limit first": "Use view[:n] for the first rows, or view.show(n) to look at them.",
    "tail skip": "Use a slice: view[-n:] for the last rows, view[n:] to skip some.",
    "select iloc loc at iat slice": "Use brackets: view[rows], view[['a', 'b']] or view['a', row].",
    "select_columns": "Use view[['a', 'b']].",
    "remove_columns drop pop": "Select what stays: view[['a', 'b']]. A Dataset has drop_column and del ds[rows].",
    "rename_columns rename_column": "Use view.rename({old: new}).",
    "train_test_split random_split": "Use train, test = view.split(0.8, 0.2).",
    "sample": "Use view.shuffle(seed)[:n].",
    "sort_values argsort": "Use view.sort(column); its indices() give the order.",
    "drop_duplicates distinct dedup deduplicate": "Use view.unique(column), with similarity=0.8 for near copies.",
    "duplicated": "Use view.duplicates(column).",
    "dropna fillna isna isnull notna notnull fill_null is_null": _MISSING,
    "query where between": "Use a mask, as in view[view['a'] > 3], or view.filter(fn).",
    "apply applymap assign with_columns replace": "Use view.map(fn) for rows, or view.transform(fn) for batches.",
    "with_transform set_transform pipe": "Use view.transform(fn).",
    "astype cast cast_column class_encode_column": "Use view.map(fn, on=column, schema=type), or store with schema=.",
    "with_format set_format reset_format": "Rows are numpy. For torch, use loader(output='torch') or to_pytorch().",
    "to cuda cpu": "Use view.loader(batch_size, output='torch', device=device).",
    "to_torch pytorch": "Use view.to_pytorch().",
    "to_tf_dataset tensorflow": "Use view.to_tensorflow(batch_size).",
    "to_numpy values items get item data tolist to_dict collect": "A view is lazy: compute() reads it.",
    "to_list iterrows itertuples iter_rows to_iterable_dataset": "Iterate over it: for row in view, or list(view).",
    "iter iter_batches": "Use view.batch(n), or view.loader(n) for padded batches.",
    "sum mean std var min max median argmax argmin any all cumsum reshape flatten ravel squeeze transpose T nonzero": (
        "A view is lazy: compute() gives a column's array, and describe() its statistics."
    ),
    "str lower upper strip startswith endswith contains": "Use view.text().map(fn), or view.search(pattern).",
    "int2str str2int decode": _NAMES,
    "groupby group_by agg pivot dt": "Use duckdb.sql('select ... from view') or view.to_pandas().",
    "merge join": "For the columns of two equally long views, use view.zip(other).",
    "concat concatenate": "Use hub.concat([a, b]).",
    "repeat": "Use hub.concat([view] * n); each pass over a loader is a new epoch.",
    "prefetch": "view.loader(batch_size) reads ahead.",
    "index indexes reset_index": "Rows go by position; view.indices() gives their numbers in the dataset.",
    "to_csv to_json to_parquet write_csv write_parquet": "Use view.export(path); its suffix names the format.",
    "to_polars": "Use polars.DataFrame(view), or polars.scan_arrow_c_stream(view) to read lazily.",
    "sql to_sql to_duckdb": "DuckDB reads a view by its variable's name: duckdb.sql('select ... from view').",
    "explode flatmap unbatch": "Use view.flat_map(fn, on=column).store(tag).",
    "difference subtract exceptAll anti_join exclude": "Use view.without(other), for rows of the same dataset.",
    "with_row_index with_row_count enumerate zipWithIndex": "Use view.with_indices(name).",
    "push_to_hub": "Use view.to_huggingface().push_to_hub(name).",
    "save_to_disk flatten_indices cache cache_files copy": _STORE,
    "save": "A Dataset has commit(); store(tag) saves a view as a new one.",
    "add_item insert": "A Dataset has append(row), extend(rows) and add_column(name, type, values).",
    "append_shape": "Use ds.resize(len(ds) + n), or ds.append(row).",
    "resize_shape": "Use ds.resize(n).",
    "checkout": "Use hub.Dataset(tag, branch=...) or load_dataset(tag, version=...); ds.branch(name) starts one.",
    "history versions commits": "A Dataset has log().",
    "meta_information meta metadata": "Use ds.attrs.",
    "disable_lazy enable_lazy lazy": "Views are always lazy: compute() reads one, and iterating gives values.",
    "append extend resize add_column drop_column commit flush delete attrs version url": (
        "Only a Dataset has that. Use the dataset itself, or make one of this view with store(tag)."
    ),
})  # fmt: skip

MODULE = _by_name({
    "load load_from_disk open": "Use hub.load_dataset(tag).",
    "transform compute": "Use view.map(fn).store(tag).",
    "concatenate_datasets concatenate": "Use hub.concat(views).",
    "interleave_datasets": "Use hub.mix(views, weights).",
    "read_csv read_json read_parquet from_pandas DataFrame": _INGEST,
    "DatasetDict": "Keep splits in a dict of views, as view.split(0.8, 0.2) gives them.",
    "DataLoader": "Use view.loader(batch_size), or torch's DataLoader over view.to_pytorch().",
    "Features Value ClassLabel Sequence Image Audio Text Tensor": "A schema is a dict of the types in hub.schema.",
    "init login": "There is no account. Names live under HUB_ROOT, and S3 takes storage_options.",
})  # fmt: skip

SCHEMA = _by_name({
    "Sequence": "Use Tensor(shape=(None, ...)) for numbers, ClassLabel(names, shape=(None,)), or List(type).",
    "BBox": "Use Tensor(shape=(4,)), or shape=(None, 4) for several boxes.",
    "Polygon": "Use Tensor(shape=(None, 2)).",
    "Segmentation": "Use Mask(names=[...]).",
    "Primitive Value": "Use Scalar(dtype), or the dtype alone.",
    "SchemaDict Features": "Use a plain dict.",
})  # fmt: skip

DATASET_CLASS = _by_name({
    "from_dict from_list from_pandas from_generator from_csv from_json from_parquet from_text": _INGEST,
    "from_pytorch from_tensorflow from_tfds from_path": _INGEST,
    "load_from_disk": "Use hub.load_dataset(tag).",
})  # fmt: skip

_FUNCTION_KEYWORDS = {
    "function": "Give the function first.",
    "num_proc": _WORKERS,
    "input_columns": "Use on=column.",
    "fn_kwargs": "Use functools.partial.",
    "with_indices": "Add the numbers as a column first: view.with_indices().",
    "desc": "Leave it out.",
    "keep_in_memory load_from_cache_file cache_file_name": _STORE,
}
_OPENING = {"token": "Credentials go in storage_options.", "url path": "The first argument is tag."}
_KEYWORDS: dict[str, dict[str, str]] = {
    "map": _FUNCTION_KEYWORDS | {
        "batched batch_size": "For batches, use view.transform(fn), and for more or fewer rows flat_map(fn).",
        "remove_columns": "What the function returns replaces the row, so return only the columns that stay.",
        "features": "Use schema=.",
    },
    "flat_map": _FUNCTION_KEYWORDS | {"concurrency": _WORKERS},
    "filter": _FUNCTION_KEYWORDS | {
        "batched batch_size": "For speed, use a mask: view[view['a'] > 3].",
        "num_proc num_workers n_jobs concurrency": "Use workers=.",
        "items like regex": _SELECT_COLUMNS,
    },
    "shuffle": {
        "buffer_size": f"shuffle(seed) orders all rows and needs no buffer. {_LOADER_SHUFFLE}",
        "generator random_state": "Use seed=.",
    },
    "sort": {"by column_names key": "Use sort(column).", "ascending descending": "Use reverse=."},
    "unique": {"subset": "Use unique(column).", "return_counts": "describe() counts a column's values."},
    "duplicates": {"subset": "Use duplicates(column)."},
    "drop_nulls": {"subset": "Use drop_nulls('a', 'b')."},
    "rename": {"columns": "Use rename({old: new})."},
    "split": {"test_size train_size": "Use split(0.8, 0.2).", "random_state": "Use seed=."},
    "shard": {"num_shards contiguous": "Use shard(index, count), whose parts are contiguous."},
    "batch": {"batch_size": "Use batch(n).", "drop_last_batch drop_remainder": "Use drop_last=."},
    "compute": {"label_name": _NAMES},
    "numpy": {"label_name": _NAMES, "aslist": "Rows of different shapes come as a list anyway."},
    "loader": {
        "num_workers": "Use workers=.",
        "collate_fn": "Use collate=.",
        "sampler": "Give that to torch's DataLoader, over view.to_pytorch().",
        "pin_memory": "Use output='torch' with device=.",
    },
    "to_pytorch": {
        "inplace": "The transform gets numpy values, and a DataLoader makes tensors of what it returns.",
        "output_type": "Return a tuple from the transform: to_pytorch(lambda row: (row['x'], row['y'])).",
        "key_list": _SELECT_COLUMNS,
        "indexes": "Select rows first: view[rows].",
        "shuffle batch_size num_workers": "Give that to torch's DataLoader, or use view.loader().",
    },
    "to_tensorflow": {
        "key_list columns": _SELECT_COLUMNS,
        "label_cols": "Use x= and y=.",
        "indexes": "Select rows first: view[rows].",
        "include_shapes": "Shapes are always included.",
    },
    "store": _OPENING | {"scheduler": "Use engine=.", "public": "There is no account; the store decides who reads."},
    "__init__": _OPENING | {
        "features": "Use schema=.",
        "meta_information": "Set ds.attrs once it is open.",
        "cache storage_cache": "HUB_CACHE and HUB_CACHE_SIZE set the cache.",
        "lazy": "Views are always lazy: compute() reads one.",
        "public": "There is no account; the store decides who reads.",
    },
    "load_dataset": _OPENING | {
        "split": (
            "A dataset is one table. Where it has a split column, use ds[ds['split'] == 'train']. "
            "Otherwise store each split under its own tag, or use split(0.8, 0.2)."
        ),
        "data_files data_dir name": "It opens hub's own datasets. For files, use hub.ingest(files, tag).",
        "streaming": "Every dataset is read on demand.",
        "revision": "Use version=.",
    },
}  # fmt: skip


def no_attribute(owner: str, name: str, hints: Mapping[str, str], columns: Collection[str] = ()) -> AttributeError:
    hint = f"For the column, use view[{name!r}]." if name in columns else hints.get(name)
    message = f"{owner} has no attribute {name!r}"
    # With name=None, Python adds no "Did you mean" of its own after a hint.
    return AttributeError(f"{message}. {hint}", name=None) if hint else AttributeError(message)


def with_keyword_hints[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Answers other libraries' keywords for this function, which keeps its own signature."""
    hints = _by_name(_KEYWORDS[function.__name__])
    name = function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        for keyword in kwargs:
            if keyword in hints:
                raise TypeError(f"{name}() takes no {keyword}=. {hints[keyword]}")
        return function(*args, **kwargs)

    return checked
