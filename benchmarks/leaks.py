"""Sides that look for 10,000 questions in the `mixed` corpus."""

import random
import re
from collections.abc import Iterable

from benchmarks.corpora import read_texts
from benchmarks.inputs import import_hub
from benchmarks.reading import hub_tag
from benchmarks.trial import Trial, expect

QUESTIONS, LEAKED, WORDS = 10_000, 500, 13


def _questions(texts: list[str]) -> tuple[list[str], set[int]]:
    """The first 8 to 60 words of some rows, shuffled in all but the leaked ones; and the rows that must be found."""
    rng, questions, rows = random.Random(0), [], set[int]()
    while len(questions) < QUESTIONS:
        row, count = rng.randrange(len(texts)), rng.randint(8, 60)
        if len(words := re.findall(r"\w+", texts[row][:2000])[: count + 1]) <= count:
            continue
        if len(questions) >= LEAKED:
            rng.shuffle(words)
        elif count >= WORDS and all(map(str.isalnum, words)):
            rows.add(row)
        questions.append(" ".join(words[:count]))
    return questions, rows


def _rate(trial: Trial, found: Iterable[int], leaked: set[int]) -> float:
    expect("leaks found", len(leaked.intersection(found)), len(leaked))
    return trial.corpus("mixed").stat().st_size / 1e6 / trial.seconds


def hub_leaks(trial: Trial) -> float:
    tag, hub = hub_tag(trial), import_hub()
    questions, leaked = _questions(read_texts(trial.corpus("mixed")))
    with trial.timed():
        found = hub.load_dataset(tag).overlapping(questions, on="text", words=WORDS).indices()
    return _rate(trial, found.tolist(), leaked)


def python_leaks(trial: Trial) -> float:
    """Its texts are in memory already, and it does not look for the questions that are shorter than a run."""
    texts = read_texts(trial.corpus("mixed"))
    questions, leaked = _questions(texts)
    split = re.compile(r"\w+").findall

    def runs(text: str) -> Iterable[tuple[str, ...]]:
        words = split(text.lower())
        return zip(*(words[start:] for start in range(WORDS)), strict=False)

    with trial.timed():
        wanted = {run for question in questions for run in runs(question)}
        found = [row for row, text in enumerate(texts) if not wanted.isdisjoint(runs(text))]
    return _rate(trial, found, leaked)
