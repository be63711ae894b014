import io
import wave

import boto3
import datasets
import deltalake
import pyarrow as pa

import hub
from tests.hub.ingesting.helpers import jsonl, picture, pixels, rows_of, write, zipped


def test_layouts_in_a_bucket(tmp_path, bucket, ingest):
    root, rows = tmp_path / "in", [{"n": 1, "k": "a b"}]
    deltalake.write_deltalake(root / "delta", pa.table({"n": [0], "k": ["old"]}), partition_by=["k"])
    deltalake.write_deltalake(root / "delta", pa.Table.from_pylist(rows), mode="overwrite")
    datasets.Dataset.from_list(rows).save_to_disk(root / "saved")
    write(root / "hive/k=a%20b/0.csv", "n\n1\n")
    described = {"0.png": picture(pixels(0)), "metadata.jsonl": jsonl([{"file_name": "0.png", **rows[0]}])}
    write(root / "zipped/all.zip", zipped(described))
    for name, data in described.items():
        write(root / "loose" / name, data)
    client = boto3.client("s3")
    for path in (each for each in root.rglob("*") if each.is_file()):
        client.put_object(Bucket=bucket[5:], Key=path.relative_to(root).as_posix(), Body=path.read_bytes())
    for name in ("delta", "saved", "hive"):
        assert rows_of(ingest(f"{bucket}/{name}")) == rows
    for name in ("zipped", "loose"):
        assert rows_of(ingest(f"{bucket}/{name}")) == [{"image": pixels(0).tolist(), **rows[0]}]


def test_recordings_with_a_spreadsheet_of_transcripts(tmp_path):
    with wave.open(file := io.BytesIO(), "w") as recording:
        recording.setparams((1, 2, 8000, 0, "NONE", ""))
        recording.writeframes(bytes(160))
    write(tmp_path / "in/clips/cafe\u0301.wav", file.getvalue())
    write(tmp_path / "in/metadata.csv", "\ufefffile_name;text;score\r\nclips\\café.wav;Hello world;0,5\r\n")
    for _ in range(2):
        ds = hub.ingest(tmp_path / "in", tmp_path / "ds", tokenizer="gpt2", mode="a")
    assert ds.columns == ["audio", "text", "score"] and ds["audio", 1].compute().size == 80
    assert ds["text", 1].compute().tolist() == [15496, 995] and list(ds["score"].compute()) == [0.5, 0.5]
