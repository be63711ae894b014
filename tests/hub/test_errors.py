import pickle
import re
import sys
import tomllib

import pytest

import hub
from hub.errors import import_extra
from hub.schema import Text
from tests.conftest import ROOT

BUILT_INS = {
    hub.AccessDeniedError: PermissionError,
    hub.ColumnNotFoundError: KeyError,
    hub.ConflictError: RuntimeError,
    hub.CorruptDataError: ValueError,
    hub.DatasetExistsError: FileExistsError,
    hub.DatasetNotFoundError: FileNotFoundError,
    hub.InputError: ValueError,
    hub.InputNotFoundError: FileNotFoundError,
    hub.MissingExtraError: ImportError,
    hub.ReadOnlyError: PermissionError,
    hub.RowIndexError: IndexError,
    hub.SchemaError: ValueError,
    hub.StaleViewError: IndexError,
    hub.StorageError: OSError,
    hub.TokenizerMismatchError: ValueError,
    hub.TooLargeError: MemoryError,
    hub.TransformError: ValueError,
    hub.UsageError: ValueError,
}


@pytest.mark.parametrize("name", [name for name in hub.__all__ if name.endswith("Error") and name != "HubError"])
def test_each_error_is_hubs_and_a_built_in_and_survives_a_pickle(name):
    kind = getattr(hub, name)
    error = pickle.loads(pickle.dumps(kind("It's gone.")))
    assert isinstance(error, hub.HubError) and isinstance(error, BUILT_INS[kind])
    assert (type(error), str(error)) == (kind, "It's gone.")


@pytest.mark.parametrize(
    ("column", "value", "way_out"), [("byte", 300, "wider dtype"), ("text", "too long", "overflow='truncate'")]
)
def test_a_bad_value_names_its_dataset_column_and_row_and_the_way_out(column, value, way_out):
    ds = hub.Dataset("ds", shape=(9,), schema={"byte": "uint8", "text": Text(max_shape=(3,))})
    with pytest.raises(hub.SchemaError, match=f"^{re.escape(ds.url)}: column '{column}', row 7: .*{way_out}"):
        ds[5:][column, 2] = value


def test_damage_names_its_dataset_column_and_row_and_the_way_out(tmp_path):
    with hub.Dataset(tmp_path, schema={"n": int}) as ds:
        ds.extend({"n": range(9)})
    next(tmp_path.glob("pieces/*/values/c.0")).unlink()
    with pytest.raises(hub.CorruptDataError, match=f"^{re.escape(ds.url)}: column 'n', row 7: .*verify"):
        hub.load_dataset(tmp_path)["n", 7].compute()


def test_a_conflict_names_its_dataset_column_and_row_and_the_way_out():
    hub.Dataset("ds", shape=(9,), schema={"n": int}).close()
    winner, loser = hub.Dataset("ds"), hub.Dataset("ds")
    winner["n", 7], loser["n", 7] = 1, 2
    winner.commit()
    with pytest.raises(hub.ConflictError, match=f"^{re.escape(loser.url)}: .*column 'n', row 7.*discard"):
        loser.commit()
    assert loser["n", 7].compute() == 2
    loser.discard()


def test_a_missing_extra_names_its_command_and_the_python_that_it_needs(monkeypatch):
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    left_out = [each for each in config["dependency-groups"]["dev"] if "python_version < '3.15'" in each]
    for extra, (requirement, *_) in config["project"]["optional-dependencies"].items():
        module = re.split(r"\W", requirement)[0]
        with monkeypatch.context() as patch, pytest.raises(hub.MissingExtraError) as caught:
            patch.setitem(sys.modules, module, None)
            import_extra(module, extra)
        assert str(caught.value).endswith(f"pip install 'hub-datasets[{extra}]'")
        assert ("Python 3.14" in str(caught.value)) == any(each.startswith(requirement) for each in left_out)
