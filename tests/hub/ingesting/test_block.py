import pytest

import hub
from tests.hub.ingesting.helpers import write


def test_a_wrong_encoding_is_not_answered_with_skipping(tmp_path, ingest):
    with pytest.raises(hub.InputError, match="encoding='cp1252'") as caught:
        ingest(write(tmp_path / "a.csv", "n,city\n1,Orléans\n".encode("cp1252")))
    assert "on_error" not in str(caught.value)
