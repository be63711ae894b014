import gc
import subprocess
import sys
import threading

import pytest

import hub
from hub.locations import resolve
from hub.storage.commits import log
from tests.plain import plain


def committed_rows(tag):
    """What another process would see. Opening the dataset here would commit first."""
    return log.open_version(resolve(tag)).table.rows


def test_a_script_that_simply_ends_keeps_its_writes(run, tag, gpt2):
    script = """
        import sys, hub
        ds = hub.Dataset(sys.argv[1], shape=(60_000,), schema={"text": hub.schema.Text()}, mode="w", tokenizer="gpt2")
        for row in range(len(ds)):
            ds["text", row] = f"This is sentence number {row}, which is long enough to need a fast engine."
    """
    assert run(script, tag).stderr.count("hub:") == 0
    texts = [f"This is sentence number {row}, which is long enough to need a fast engine." for row in range(60_000)]
    assert hub.load_dataset(tag)["text"].text().compute() == texts
    assert plain(hub.load_dataset(tag)["text", ::999].compute()) == gpt2(texts[::999])["input_ids"]


@pytest.mark.parametrize(("mode", "expected"), [("w", [1]), ("a", [1, 2])])
@pytest.mark.parametrize("body", ["ds = open(); fail(ds)", "with open() as ds: fail(ds)", "fail(open())"])
def test_an_error_keeps_accepted_writes_but_replaces_nothing(run, tmp_path, mode, expected, body):
    hub.Dataset(tmp_path / "ds", schema={"n": int}).append({"n": 1})
    script = f"""
        import sys, hub
        def open():
            return hub.Dataset(sys.argv[1], {mode!r}, schema={{"n": int}})
        def fail(ds):
            ds.append({{"n": 2}})
            ds.append({{"n": "bad"}})
        {body}
    """
    assert "SchemaError" in run(script, tmp_path / "ds", check=False).stderr
    assert plain(hub.load_dataset(tmp_path / "ds")["n"].compute()) == expected


def test_an_exit_with_a_status_replaces_nothing_inside_a_with(run, tmp_path):
    hub.Dataset(tmp_path / "ds", schema={"n": int}).append({"n": 1})
    script = """
        import sys, hub
        with hub.Dataset(sys.argv[1], "w", schema={"n": int}):
            sys.exit(3)
    """
    assert run(script, tmp_path / "ds", check=False).returncode == 3
    assert len(hub.load_dataset(tmp_path / "ds")) == 1


def test_a_failed_last_commit_says_why_and_exits_non_zero(run, tmp_path):
    script = """
        import sys, pathlib, hub
        ds = hub.Dataset(sys.argv[1], schema={"n": int})
        ds.append({"n": 1})
        pathlib.Path(sys.argv[1]).write_text("in the way")
    """
    done = run(script, tmp_path / "ds", check=False)
    assert done.returncode == 1
    assert "are not committed" in done.stderr


def test_dropping_a_handle_commits():
    ds = hub.Dataset("ds", schema={"n": int})
    ds.append({"n": 1})
    view = ds["n"]
    assert committed_rows("ds") == 0
    del ds
    assert committed_rows("ds") == 1
    view[0] = 5
    assert hub.load_dataset("ds")["n", 0].compute() == 5


def test_a_handle_in_a_cycle_commits_when_collected():
    cycle = [hub.Dataset("ds", schema={"n": int})]
    cycle.append(cycle)
    cycle[0].append({"n": 1})
    del cycle
    gc.collect()
    for thread in threading.enumerate():
        if thread.name == "hub-commit":
            thread.join()
    assert committed_rows("ds") == 1


def test_a_notebook_cell_can_run_twice(tag):
    handles = []
    for value in (1, 2):
        handles.append(hub.Dataset(tag, "w", shape=(1,), schema={"n": int}))
        handles[-1]["n", 0] = value
    with pytest.raises(hub.ReadOnlyError, match="opened again"):
        handles[0]["n", 0] = 3
    assert hub.load_dataset(tag)["n", 0].compute() == 2


def test_discard_drops_what_is_uncommitted():
    ds = hub.Dataset("ds", shape=(1,), schema={"n": int})
    ds["n", 0] = 1
    ds.discard()
    ds.append({"n": 2})
    assert ds.flush() == 1
    ds.append({"n": 3})
    ds.attrs["note"] = "x"
    ds.discard()
    assert (plain(ds["n"].compute()), dict(ds.attrs), ds.commit()) == ([0, 2], {}, 1)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_read_inherited_handles_and_commit_their_own(run, tag, method):
    script = """
        import multiprocessing, sys, hub

        def child(inherited):
            global own
            assert inherited["n", 0].compute() == 1
            try:
                inherited.append({"n": 9})
                sys.exit("the write went through")
            except hub.ReadOnlyError:
                own = hub.Dataset(sys.argv[1])
                own.append({"n": 3})

        if __name__ == "__main__":
            ds = hub.Dataset(sys.argv[1], schema={"n": int})
            ds.append({"n": 1})
            ds.commit()
            ds.append({"n": 2})
            process = multiprocessing.get_context(sys.argv[2]).Process(target=child, args=(ds,))
            process.start()
            process.join()
            sys.exit(process.exitcode)
    """
    run(script, tag, method)
    assert sorted(hub.load_dataset(tag)["n"]) == [1, 2, 3]


def test_threads_can_share_a_handle(tiny):
    ds = hub.Dataset("ds", shape=(400,), schema={"n": int})
    seen = []

    def write(first):
        for row in range(first, 400, 4):
            ds["n", row] = row
            ds.append({"n": -row})
            seen.append(ds["n", row].compute() == row)

    threads = [threading.Thread(target=write, args=(first,)) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [True] * 400
    assert sorted(hub.load_dataset("ds")["n"]) == sorted([*range(400), *range(0, -400, -1)])


def test_an_earlier_error_does_not_undo_a_replacement():
    hub.Dataset("ds", schema={"n": int}).close()
    try:
        hub.Dataset("ds", schema={"s": str})
    except hub.SchemaError:
        hub.Dataset("ds", "w", schema={"s": str}).append({"s": "rebuilt"})
    assert committed_rows("ds") == 1


def test_an_error_at_a_prompt_does_not_undo_a_replacement():
    hub.Dataset("ds", schema={"n": int}).close()
    typed = "import hub\nds = hub.Dataset('ds', 'w', schema={'n': int})\nds.append({'n': 1})\ntypo\n"
    done = subprocess.run([sys.executable, "-i"], input=typed, capture_output=True, text=True)
    assert "NameError" in done.stderr
    assert committed_rows("ds") == 1


def leave_a_with(ds):
    with ds:
        pass


@pytest.mark.parametrize(
    "finish",
    [
        hub.Dataset.commit,
        hub.Dataset.flush,
        hub.Dataset.close,
        leave_a_with,
        lambda ds: hub.load_dataset(ds.url),
        lambda ds: hub.Dataset(ds.url),
    ],
    ids=["commit", "flush", "close", "with", "load_dataset", "Dataset"],
)
def test_a_handle_sees_its_writes_at_once_and_others_later(finish):
    ds = hub.Dataset("ds", schema={"n": int})
    ds.commit()
    ds.append({"n": 1})
    assert (ds["n", 0].compute(), committed_rows("ds")) == (1, 0)
    finish(ds)
    assert committed_rows("ds") == 1


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_pool_that_ends_its_workers_keeps_their_writes(run, tmp_path, method):
    script = """
        import multiprocessing, sys, hub

        def start(tag):
            global ds
            ds = hub.Dataset(tag)

        def add(n):
            ds.append({"n": n})

        if __name__ == "__main__":
            hub.Dataset(sys.argv[1], schema={"n": int}).close()
            with multiprocessing.get_context(sys.argv[2]).Pool(2, start, sys.argv[1:2]) as pool:
                pool.map(add, range(40), 1)
    """
    run(script, tmp_path / "ds", method)
    assert sorted(hub.load_dataset(tmp_path / "ds")["n"]) == list(range(40))
