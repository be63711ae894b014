import numpy as np
import pytest

import hub
from hub.schema import Text
from tests.plain import letters, plain


def test_ids_are_int64_however_they_are_read():
    ds = hub.Dataset("ds", schema={"s": Text()}, tokenizer=letters)
    ds.extend({"s": ["ab", "c"]})
    for _ in ("in the buffer", "stored"):
        given = []
        ds.transform(lambda batch, given=given: given.extend(batch["s"]) or batch).compute()
        ds.map(lambda ids, given=given: given.append(ids) or ids, on="s").compute()
        ds.filter(given.append, on="s")
        found = [
            *given,
            *ds["s"].compute(),
            *ds["s"],
            np.asarray(ds["s", 0]),
            ds[1].compute()["s"],
            ds["s", 0, :1].compute(),
            ds.text().map(str.upper, on="s").tokens()["s", 0].compute(),
            ds.batch(2)[0].compute()["s"][0],
            next(iter(ds.loader(2)))["s"],
            ds.pack(2, separator=0)["input_ids"].compute(),
            ds.model_inputs("s")["input_ids", 0].compute(),
            ds.to_pandas()["s"][0],
        ]
        assert {each.dtype for each in found} == {np.dtype(np.int64)} and given


def test_max_shape_counts_tokens_or_else_characters_and_never_pads(gpt2):
    schema = {"ids": Text(max_shape=(3,)), "text": Text(max_shape=(3,), tokenizer=False)}
    ds = hub.Dataset("ds", schema=schema, tokenizer=gpt2)
    ds.extend({"ids": ["three whole words", "a"], "text": ["日本語", "a"]})
    assert plain(ds.compute()) == {"ids": gpt2(["three whole words", "a"])["input_ids"], "text": ["日本語", "a"]}
    for name, value, unit in [("ids", "日本語", "tokens"), ("text", "four", "characters")]:
        with pytest.raises(hub.SchemaError, match=f"{unit} exceed the limit of 3"):
            ds[name, 0] = value
