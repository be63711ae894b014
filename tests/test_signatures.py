"""The calls in the reference have the parameters and defaults that it shows."""

import inspect
import re
from datetime import timedelta

import pytest

import hub
from tests.conftest import ROOT

OWNERS = (hub.Dataset, hub.Loader, hub, hub.schema)
CALLS = re.findall(r"`(?:hub\.)?(\w+)\(([^`]*)\)`", (ROOT / "docs/api.md").read_text())
SHOWN = [(name, text) for name, text in CALLS if any(hasattr(owner, name) for owner in OWNERS)]


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default) for each in found if each.name != "self"]


@pytest.mark.parametrize(("name", "text"), SHOWN, ids=[name for name, _ in SHOWN])
def test_the_reference_shows_the_real_signature(name, text):
    real = next(getattr(owner, name) for owner in OWNERS if hasattr(owner, name))
    assert parameters(real) == parameters(eval(f"lambda {text}: None", {"timedelta": timedelta}))


def test_every_public_callable_has_a_signature():
    """Annotations are evaluated here, so a name that is imported only for type checkers raises NameError."""
    view = hub.View([{"n": 1}])
    found = [getattr(hub, name) for name in dir(hub)]
    found += [getattr(module, name) for module in (hub.schema, hub.processing) for name in module.__all__]
    found += [type(view[0]), type(view.to_pytorch())]
    for owner in [each for each in found if inspect.isclass(each)]:
        members = [(name, each) for name, each in inspect.getmembers(owner) if name != "__class__"]
        found += [getattr(each, "fget", each) for name, each in members if not name.startswith("_") or name[1] == "_"]
    ours = [each for each in found if callable(each) and str(getattr(each, "__module__", "")).startswith("hub")]
    assert {hub.View.loader, hub.Loader.__init__, hub.ingest, hub.processing.resize} <= set(ours)
    for each in ours:
        if not (inspect.isclass(each) and issubclass(each, Exception)):  # The built-in ones have none either.
            inspect.signature(each)
