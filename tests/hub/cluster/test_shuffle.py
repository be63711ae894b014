import pytest

import hub
from tests.hub.curating.test_copies import pairs_of, planted


@pytest.mark.parametrize("similarity", [None, 0.8])
def test_ray_finds_the_same_copies(ray, monkeypatch, similarity):
    monkeypatch.setattr("hub.ingesting.job.workload.MOST_TASK_BYTES", 40_000)
    monkeypatch.setattr("hub.curating.partitions.PARTITION_BYTES", 4000 if similarity is None else 40_000)
    ds = hub.ingest({"text": planted(200)}, "texts")
    expected = pairs_of(ds.duplicates("text", similarity))
    assert len(expected) > 20
    assert pairs_of(ds.duplicates("text", similarity, engine="ray")) == expected
    assert len(ds[:0].unique("text", similarity, engine="ray")) == 0
