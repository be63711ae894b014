import datetime
import shutil

import deltalake
import pyarrow as pa
import pytest

import hub
from hub.errors import InputError
from tests.hub.ingesting.helpers import rows_of, write


def rows(*numbers):
    day = datetime.date(2024, 1, 2)
    return pa.Table.from_pylist([{"n": n, "code": ["7", "a b/%", None][n % 3], "day": day} for n in numbers])


def test_a_delta_table_is_read_by_its_log(tmp_path, ingest):
    folder = tmp_path / "table"

    def check(*numbers):
        for view in (ingest(folder), hub.scan(folder)):
            assert rows_of(view.sort("n")) == rows(*numbers).to_pylist()

    deltalake.write_deltalake(folder, rows(9, 10), partition_by=["code", "day"])
    deltalake.write_deltalake(folder, rows(0), mode="overwrite")
    check(0)
    deltalake.write_deltalake(folder, rows(1, 2, 3), mode="append")
    deltalake.DeltaTable(folder).create_checkpoint()
    deltalake.DeltaTable(folder).delete("n = 0")
    (folder / "_delta_log" / f"{0:020}.json").unlink()
    check(1, 2, 3)
    for part in (folder / "code=7", f"{folder}/**/part*.parquet", shutil.make_archive(folder, "zip", folder)):
        with pytest.raises(InputError, match="Delta table"):
            ingest(part)
    next((folder / "_delta_log").glob("*.checkpoint.parquet")).unlink()
    with pytest.raises(InputError, match="lacks version 0"):
        ingest(folder)


def test_delta_features_that_change_the_rows_are_refused(tmp_path, ingest):
    deltalake.write_deltalake(tmp_path / "t", rows(0), configuration={"delta.columnMapping.mode": "name"})
    with pytest.raises(InputError, match="column mapping"):
        ingest(tmp_path / "t")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("metadata/00001-5d1c.metadata.json", "Iceberg"),
        ("metadata/v2.metadata.json", "Iceberg"),
        ("a/5d1c-0_0-21-28_20240102030405678.parquet", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_other_logs_are_refused(tmp_path, ingest, name, kind):
    write(tmp_path / "t/data/0.jsonl", '{"n": 1}\n')
    write(tmp_path / "t" / name, "{}")
    with pytest.raises(InputError, match=kind):
        ingest(tmp_path / "t", on_error="skip")


def test_the_data_folder_of_an_iceberg_table_is_refused(tmp_path, ingest):
    write(tmp_path / "t/metadata/v2.metadata.json", "{}")
    write(tmp_path / "t/data/k=1/0.parquet", rows(0).to_pandas().to_parquet())
    with pytest.raises(InputError, match="Iceberg"):
        ingest(tmp_path / "t/data")
