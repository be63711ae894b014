import pytest

import hub


@pytest.mark.parametrize("version", [1.5, b"a", [1]])
def test_a_version_is_a_number_or_a_name(version):
    hub.Dataset("ds", schema={"n": int}).name_version("a")
    with pytest.raises(hub.UsageError, match="number or its name"):
        hub.load_dataset("ds", version)
