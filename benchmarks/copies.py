"""Sides for near copies, and their accuracy: python -m benchmarks.copies CORPUS.jsonl"""

import random
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

from benchmarks.corpora import read_texts
from benchmarks.inputs import import_hub
from benchmarks.reading import hub_tag
from benchmarks.trial import Trial, expect

PEER_STEP = 20  # datatrove gets every 20th row, since all would take minutes


def hub_near_copies(trial: Trial) -> float:
    ds = import_hub().load_dataset(hub_tag(trial))
    with trial.timed():
        kept = ds.unique("text", similarity=0.8)
    expect("distinct rows", len(set(kept.text()["text"])), len(kept))
    return trial.corpus("mixed").stat().st_size / 1e6 / trial.seconds


def datatrove_signatures(trial: Trial) -> float:
    """Only the first of its four stages."""
    from datatrove.data import Document
    from datatrove.pipeline.dedup import MinhashDedupSignature

    lines, texts = trial.corpus("mixed").read_bytes().splitlines(), read_texts(trial.corpus("mixed"))
    documents = [Document(text, str(row)) for row, text in enumerate(texts[::PEER_STEP])]
    stage = MinhashDedupSignature(str(trial.scratch))
    stage.get_shingles("This loads its word splitter.")
    with trial.timed():
        stage.run(documents)
    expect("files of signatures", len(list(trial.scratch.rglob("*.sig"))), stage.config.num_buckets)
    return sum(map(len, lines[::PEER_STEP])) / 1e6 / trial.seconds


def _edited(text: str, rng: random.Random) -> str:
    words = text.split(" ")
    for _ in range(1 + int(len(words) * rng.random() * 0.05)):
        place = rng.randrange(len(words))
        words[place : place + rng.randint(0, 1)] = rng.choices(words, k=rng.randint(len(words) < 2, 1))
    return " ".join(words)


def _similarities(rows: Sequence[Sequence[Hashable]], least: float) -> dict[tuple[int, int], float]:
    """Every pair from `least` up, exactly. Such a pair shares one of the rarest runs of each."""
    sets = [{hash(tuple(row[at : at + 5])) for at in range(max(1, len(row) - 4))} for row in rows]
    counts, holders, found = Counter(run for runs in sets for run in runs), defaultdict(list), {}
    for row, runs in enumerate(sets):
        rarest = sorted(runs, key=lambda run: (counts[run], run))[: int(len(runs) * (1 - least)) + 2]
        for other in {other for run in rarest for other in holders[run]}:
            if (score := len(runs & sets[other]) / len(runs | sets[other])) >= least:
                found[other, row] = score
        for run in rarest:
            holders[run].append(row)
    return found


def accuracy(corpus: Path, count: int = 4_000) -> None:
    """Some of the corpus's rows, and an edited copy of each, against the similarity of all pairs."""
    from hub.arrays.ragged import Strings
    from hub.curating.words import hashed_words

    hub, rng = import_hub(), random.Random(0)
    texts = rng.sample(read_texts(corpus), count)
    texts += [_edited(text, rng) for text in texts]
    rng.shuffle(texts)
    for name, view in {"words": hub.View(texts), "gpt2 ids": hub.View(texts).tokens("gpt2")}.items():
        units = hashed_words(Strings.from_list(texts)).to_list() if name == "words" else view
        scores = _similarities([row.tolist() for row in units], 0.7)
        dropped = view.duplicates(similarity=0.8)
        kept = dict(zip(dropped.indices().tolist(), dropped["duplicate_of"]))
        for low, high in ((0.9, 1), (0.8, 0.9)):
            found = [kept.get(a, a) == kept.get(b, b) for (a, b), score in scores.items() if low < score <= high]
            print(f"{name}: found {sum(found):,} of {len(found):,} pairs above {low}, up to {high}")
        alone = kept.keys() - {row for pair in scores for row in pair}
        print(f"{name}: {len(alone):,} of {len(kept):,} dropped rows are below 0.7 with every other row")


if __name__ == "__main__":
    accuracy(Path(sys.argv[1]))
