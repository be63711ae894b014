import numpy as np

import hub
from hub.cluster.connect import connect
from hub.schema import Tensor
from tests.examples import check_example
from tests.hub.ingesting.helpers import rows_of


def test_a_ray_dataset_goes_in_in_order(ray, bucket, gpt2):
    def described(batch):
        ids = batch["id"]
        return {
            "text": [f"row {n}" for n in ids],
            "id": ids,
            "v": np.ones((len(ids), 2, 3), "f4") * ids[:, None, None].astype("f4"),
        }

    connect()
    ds = hub.ingest(ray.data.range(60, override_num_blocks=5).map_batches(described), f"{bucket}/ds", tokenizer=gpt2)
    assert rows_of(ds["text"]) == gpt2([f"row {n}" for n in range(60)])["input_ids"]
    assert ds.schema["v"] == Tensor((2, 3)) and ds["v"].compute()[:, 1, 2].tolist() == rows_of(ds["id"]) == list(
        range(60)
    )


def test_to_ray_keeps_its_version_and_reads_only_its_columns(ray, tmp_path, gpt2):
    rows = [{"text": f"row {n}", "n": n, "other": b"x"} for n in range(40)]
    ds = hub.ingest(rows, tmp_path / "ds", tokenizer=gpt2)
    exported = ds[["text", "n"]][::-2].to_ray()
    ds["n", 39] = -1
    ds.commit()
    [other] = next(each for each in ds._handle.snapshot.table.columns.values() if each.name == "other").ranges.live
    (tmp_path / "ds/pieces" / other.name / "values/c.0").unlink()
    found = [{"text": list(row["text"]), "n": row["n"]} for row in exported.take_all()]
    assert found == [{"text": gpt2(row["text"])["input_ids"], "n": row["n"]} for row in rows[::-2]]
    assert ds[:0][["n"]].to_ray().count() == 0


def test_the_example_of_to_ray_runs(ray):
    check_example(hub.View.to_ray)
