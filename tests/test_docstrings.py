"""Every public callable says what it does and what each argument is, with an example that runs."""

import inspect
import re
from operator import attrgetter

import pytest

import hub
from tests.conftest import installed
from tests.examples import check_example

MODULES = hub, hub.schema, hub.processing
CLASSES = hub.View, hub.Dataset, hub.Loader
# Users call neither: View.loader() makes a Loader, and ColumnType is a base.
NOT_CALLED = hub.Loader, hub.schema.ColumnType
# These give users' own values, whose type depends on the view.
ANY_RESULT = {"compute", "numpy", "collate"}

NAMED = [getattr(module, name) for module in MODULES for name in module.__all__]
MEMBERS = [each for owner in CLASSES for name, each in inspect.getmembers(owner) if not name.startswith("_")]
CALLABLES = [
    each
    for each in dict.fromkeys(NAMED + MEMBERS)
    if callable(each) and not (inspect.isclass(each) and issubclass(each, Exception)) and each is not NOT_CALLED[1]
]
name_of = attrgetter("__qualname__")


@pytest.mark.parametrize("public", CALLABLES, ids=name_of)
def test_each_argument_is_described_and_typed(public):
    signature = inspect.signature(public)
    parameters = [] if public in NOT_CALLED else [each for each in signature.parameters.values() if each.name != "self"]
    section = inspect.getdoc(public).partition("\nArgs:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^    \**(\w+): ", section, re.MULTILINE) == [each.name for each in parameters]
    assert all(each.annotation is not each.empty for each in parameters)
    options = {"mode", "engine", "output", "on_error", "overflow", "strategy", "method", "form", "format"}
    assert all("Literal[" in str(each.annotation) for each in parameters if each.name in options)
    if inspect.isfunction(public) and not public.__module__.startswith("hub.processing"):
        assert (str(signature.return_annotation) == "typing.Any") == (public.__name__ in ANY_RESULT)


@pytest.mark.parametrize("public", [each for each in CALLABLES if each is not hub.View.to_ray], ids=name_of)
def test_the_example_runs(public, tmp_path, monkeypatch):
    """The example of to_ray runs with the tests that have a cluster."""
    if public is hub.View.to_tensorflow:
        installed("tensorflow")
    monkeypatch.chdir(tmp_path)
    check_example(public)


def test_every_property_and_error_is_described():
    assert [each for each in NAMED + MEMBERS if not each.__doc__] == []


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_all_lists_every_public_name(module):
    ours = [name for name, each in vars(module).items() if getattr(each, "__module__", "").startswith("hub.")]
    assert {name for name in ours if not name.startswith("_")} <= set(module.__all__)
    assert module.__all__ == sorted(module.__all__)
