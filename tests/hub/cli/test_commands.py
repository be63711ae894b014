import json
import os
import shlex
import signal
import subprocess
import sys
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
import pytest

import hub
from hub import cli
from hub.schema import Bytes, ClassLabel, Tensor, Text
from tests.hub.notebook.pages import Page

HUB = [sys.executable, "-m", "hub"]
REVIEWS = [{"text": "A fine film, truly.", "label": "good"}, {"text": "Dull.\nNaïve.", "label": "bad"}]
CSV = 'text,label\n"A fine film, truly.",good\n"Dull.\nNaïve.",bad\n'
EVIL = "<script>\x7f\x1b]0;title\x07\x9b2J\r\u202e"


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `hub` in this process, which spares each call the import of transformers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.showwarning", None)

    def command(*arguments, answer="", status=0):
        monkeypatch.setattr(sys, "argv", ["hub", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", StringIO(answer))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        done = Done(stopped.value.code, *capsys.readouterr())
        assert done.status == status, done.err
        return done

    return command


@pytest.fixture
def reviews(tag, bert):
    with hub.Dataset(tag, schema={"text": Text(), "label": ClassLabel(["bad", "good"])}, tokenizer=bert) as ds:
        ds.extend(REVIEWS)
    return tag


def test_a_new_users_first_commands(command, tag, bert):
    Path("reviews.csv").write_text(CSV, "utf-8")
    ids = bert([row["text"] for row in REVIEWS], add_special_tokens=False)["input_ids"]
    assert "2 rows" in command("ingest", "reviews.csv", tag, "--tokenizer", "bert-base-cased", "--labels", "label").out

    assert (
        command("head", tag).out
        == "   text                 label\n0  A fine film, truly.  good\n1  Dull.\\nNaïve.        bad\n"
    )
    assert str(ids[1]) in command("head", tag, "--ids").out
    assert command("head", tag, "--json").rows == REVIEWS
    assert command("head", tag, "--json", "--ids", "--start", 1, "--columns", "text").rows == [{"text": ids[1]}]
    assert command("head", tag, "--json", "-n", 1).rows == REVIEWS[:1]

    assert "ids by bert-base-cased" in command("info", tag).out
    found = command("info", tag, "--json", "--max-length", 4).json
    assert (found["rows"], found["version"], found["columns"]["label"]["names"]) == (2, 1, ["bad", "good"])
    assert found["stats"]["text"]["cut"]["4"]["rows"] == 1

    assert "--ids" in command("export", tag, "out.parquet").err
    assert pq.read_table("out.parquet").to_pylist() == REVIEWS
    assert "--overwrite" in command("export", tag, "out.parquet", "--ids", status=1).err
    command("export", tag, "out.parquet", "--ids", "--overwrite")
    assert pq.read_table("out.parquet").to_pydict() == {"text": ids, "label": [1, 0]}
    command("export", tag, "out.bin")
    assert np.fromfile("out.bin", np.uint16).tolist() == [*ids[0], *ids[1]]


def test_ingest_takes_reader_options_and_lists_what_it_skips(command):
    Path("a.data").write_bytes("Exported today\nname\tn\ncafé\t1\n".encode("cp1252"))
    options = ["--format", "csv", "--delimiter", r"\t", "--skip-rows", 1]
    assert "--encoding" in command("ingest", "a.data", "me/a", *options, status=1).err
    assert command("ingest", "a.data", "me/a", *options, "--encoding", "cp1252", "--json").json["rows"] == 1
    assert command("head", "me/a", "--json").rows == [{"name": "café", "n": 1}]

    Path("1.jsonl").write_text('{"n": 1}\n{"n": \n')
    Path("2.jsonl").write_text('{"n": 2}\n')
    assert "1.jsonl" in command("ingest", "1.jsonl", "2.jsonl", "b", status=1).err
    done = command("ingest", "1.jsonl", "2.jsonl", "b", "--on-error", "skip", "--json")
    assert done.json["skipped"]["count"] == 1 and done.err.count("line 2") == 1
    command("ingest", "2.jsonl", "b", status=1)
    assert command("ingest", "2.jsonl", "b", "--mode", "a", "--json").json["rows"] == 3


def test_a_forgotten_tag_does_not_become_a_dataset(command):
    for name in ("1.jsonl", "2.jsonl"):
        Path(name).write_text('{"n": 1}\n')
    assert "last argument" in command("ingest", "1.jsonl", "2.jsonl", status=2).err
    assert hub.list_datasets() == []


def test_ls_log_and_copy(command, reviews):
    assert "no datasets" in command("ls").err and command("ls", "--json").json == []
    with hub.Dataset(reviews) as ds:
        ds.name_version("first")
        ds.append(REVIEWS[0])
        ds.commit("One more")
    assert "3 rows" in command("copy", reviews, "me/copy").out
    assert command("ls").out.splitlines()[1].split()[:2] == ["me/copy", "3"]
    assert [each["name"] for each in command("ls", reviews.removesuffix("/ds"), "--json").json] == ["ds"]
    log = command("log", "me/copy", "--json").json
    assert [(each["version"], each["names"]) for each in log] == [(3, []), (2, []), (1, ["first"])]
    assert command("log", reviews, "-n", 1).out.splitlines()[1].endswith("One more")
    for version in ("first", "1"):
        assert command("head", "me/copy", "--version", version, "--json").rows == REVIEWS


def test_rm_and_vacuum_ask_first(command, reviews):
    with hub.Dataset(reviews) as ds:
        ds["label", :] = [0, 0]
    assert "nothing to delete" in command("vacuum", reviews).out
    planned = command("vacuum", reviews, "--older-than", "0", "--dry-run", "--json").json
    for arguments in (["rm", reviews], ["vacuum", reviews, "--older-than", "0s"]):
        assert "This deletes" in command(*arguments, answer="n\n", status=1).err
        assert "--yes" in command(*arguments, status=1).err
    assert hub.load_dataset(reviews, 1)["label"].compute().tolist() == [1, 0]

    assert command("vacuum", reviews, "--older-than", "0", "--json", answer="y\n").json == planned
    assert planned["versions"] == 1 and "vacuum" in command("head", reviews, "--version", 1, status=1).err
    store = ds._handle.store
    store.put({"notes.txt": b"mine"})
    assert "2 rows" in command("rm", reviews, "--yes").out
    assert [each.key for each in store.list()] == ["notes.txt"]
    command("rm", reviews, "--yes", status=1)


def test_compact_and_verify(command, tag):
    with hub.Dataset(tag, schema={"n": "int64"}) as ds:
        for number in range(3):
            ds.append({"n": number})
            ds.commit()
    assert command("compact", tag, "--json").json["version"] == 4
    assert "nothing to compact" in command("compact", tag).out
    assert "intact" in command("verify", tag).out
    ds.refresh()
    [piece] = ds._handle.snapshot.table.pieces()
    ds._handle.store.put({f"pieces/{piece.name}/values/c.0": b"damaged"})
    assert "column 'n', rows 0 to 2" in command("verify", tag, status=1).out
    assert command("verify", tag, "--json", status=1).json[0]["rows"] == [[0, 3]]


def test_the_html_report_is_one_file(command, reviews):
    command("info", reviews, "--html", "report.html")
    page = Page(Path("report.html").read_text("utf-8"))
    assert page.texts("hub-tokens")[0] == REVIEWS[0]["text"] and "Statistics" in page.text
    assert "default-src 'none'" in page.html and "http:" not in page.html
    assert "No such file" in command("info", reviews, "--html", "nowhere/report.html", status=1).err


def test_control_characters_never_reach_the_terminal(command):
    name = "a\x1b[31m"
    with hub.Dataset(name, schema={name: Text(), "label": ClassLabel([EVIL])}) as ds:
        ds.append({name: EVIL, "label": EVIL})
        ds.attrs[EVIL] = EVIL
        ds.commit(EVIL)
        ds.name_version(EVIL)
    calls = [["ls"], ["head", name], ["info", name, "--stats"], ["log", name], ["verify", name]]
    shown = [command(*each, *flag) for each in calls for flag in ([], ["--json"])]
    shown += [
        command("head", name, "--columns", EVIL, status=1),
        command("rm", name, status=1),
        command(EVIL, status=2),
    ]
    assert not set("\x7f\x1b\x07\x9b\r\u202e") & set("".join(each.out + each.err for each in shown))
    assert shown[3].rows == [{name: EVIL, "label": EVIL}]


def test_json_is_valid_for_every_type(command):
    with hub.Dataset("a", schema={"x": Tensor(), "b": Bytes(), "t": "datetime64[ns]", "n": "int8"}) as ds:
        ds.append({"x": [1.5, np.nan], "b": b"\xff", "t": np.datetime64("2020-01-02"), "n": None})
    expected = {"x": [1.5, None], "b": "/w==", "t": "2020-01-02T00:00:00.000000000", "n": None}
    done = command("head", "a", "--json")
    assert done.rows == [expected] and done.err.startswith("hub: warning: JSON has no NaN")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["info", "me/missing"], 1, "There is no dataset"),
        (["rm", "./missing", "--yes"], 1, "There is no dataset"),
        (["ingest", "missing.csv", "a"], 1, "missing.csv"),
        (["head"], 2, "Missing argument 'TAG'"),
        (["vacuum", "a", "--older-than", "soon"], 2, "such as 30m"),
        (["haed"], 2, "No such command"),
    ],
)
def test_a_failure_is_one_line(command, arguments, status, words):
    done = command(*arguments, status=status)
    assert not done.out and done.err.startswith("hub: ") and done.err.count("\n") == 1 and words in done.err


def test_every_help_has_examples(command):
    for name in cli.commands.commands:
        assert f"Examples:\n    hub {name}" in command(name, "--help").out
        assert name in command("--help").out


def test_info_imports_nothing_heavy(run, tmp_path, bert):
    hub.Dataset("a", schema={"text": Text()}, shape=1, tokenizer=bert).close()
    script = """
        import atexit, sys
        from hub.cli import main
        atexit.register(lambda: print({"transformers", "tokenizers", "zarr", "boto3", "PIL", "torch"} & {*sys.modules}))
        main()
    """
    assert run(script, "info", "a").stdout.endswith("bert-base-cased\nset()\n")


def test_a_closed_pipe_is_quiet():
    with hub.Dataset("a", schema={"n": "int64"}) as ds:
        ds.extend({"n": np.arange(100_000)})
    with subprocess.Popen([*HUB, "head", "a", "-n", "100000", "--json"], stdout=-1, stderr=-1) as process:
        assert process.stdout.readline() == b'{"n":0}\n'
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGINT")
def test_ctrl_c_stops_without_a_traceback():
    hub.Dataset("a", schema={"n": "int64"}, shape=1).close()
    options = {"stdin": -1, "stderr": -1, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*HUB, "rm", "a"], **options) as process:
        assert process.stderr.readline().startswith(b"This deletes")
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith(b"\nhub: interrupted.\n")
        assert process.wait() == 130
    assert hub.list_datasets() == ["a"]


def test_ingest_reads_what_spark_writes(command):
    Path("part.csv").write_text('1,"a \\"b\\", c"\n2,d\n')
    assert "--escape" in command("ingest", "part.csv", "me/a", "--header", "no", status=1).err
    command("ingest", "part.csv", "me/a", "--header", "no", "--escape", "\\")
    assert hub.load_dataset("me/a")["1"].compute() == ['a "b", c', "d"]


@pytest.mark.parametrize(
    ("text", "way_out"),
    [
        ("1,a\n2,b\n", "--header no"),
        ('n,t\n1,"a \\"b"\n2,c\n', r"--escape '\\'"),
        ("n,t\n1,a\n2,b\nTotal,\n", """--option 'schema={"n": "str"}'"""),
    ],
)
def test_a_tables_error_names_flags_that_work(command, text, way_out):
    Path("a.csv").write_text(text)
    assert way_out in command("ingest", "a.csv", "me/a", status=1).err
    assert command("ingest", "a.csv", "me/a", *shlex.split(way_out), "--json").json["rows"] == text.count("\n") - (
        "header" not in way_out
    )


def test_branch_diff_and_merge(command, tmp_path):
    hub.ingest({"word": ["teh", "b\x1b"]}, "words")
    (tmp_path / "more.jsonl").write_text('{"word": "c"}')
    command("branch", "words", "fixed")
    command("ingest", "more.jsonl", "words", "--mode", "a", "--branch", "fixed")
    with hub.Dataset("words", branch="fixed") as fixed, hub.Dataset("words") as ds:
        fixed["word", :2], ds["word", 0] = ["the", "b"], "ten"
    assert command("branch", "words").out == "main\nfixed\n"
    assert "branch fixed" in command("info", "words", "--branch", "fixed").out
    shown = command("diff", "words", "1", "fixed", "-n", "1", "--start", "1").out
    assert "1 row added, 0 removed, 2 cells changed" in shown and "b\\x1b" in shown and "teh" not in shown
    assert json.loads(command("diff", "words", "main", "--branch", "fixed", "--json").out)["changed"] == {
        "word": [0, 1]
    }
    assert "--on-conflict 'ours'" in command("merge", "words", "fixed", status=1).err
    command("merge", "words", "fixed", "--on-conflict", "theirs")
    assert "nothing to merge" in command("merge", "words", "fixed").out
    command("branch", "words", "fixed", "--drop", answer="n\n", status=1)
    command("branch", "words", "fixed", "--drop", "--yes")
    assert hub.load_dataset("words")["word"].compute() == ["the", "b", "c"]


def test_a_folder_of_splits_names_flags_that_work(command):
    Path("data").mkdir()
    for name in ("train", "test"):
        Path("data", f"{name}.jsonl").write_text('{"n": 1}')
    assert "--split false" in command("ingest", "data", "me/a", status=1).err
    assert command("ingest", "data", "me/a", "--split", "false", "--json").json["rows"] == 2
