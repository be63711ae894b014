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
