"""Compares hub's ids with transformers' on every code point, on hostile random text and on whole corpora.

python -m benchmarks.exactness [--corpora DIR] [--tokenizer NAME]... [--seed N]
"""

import json
import random
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from benchmarks.rebuilt import REBUILT, named
from hub.arrays.ragged import Strings
from hub.tokenizing import Tokenizer
from hub.tokenizing.engines.bpe import byte_tokens

TOKENIZERS = (
    "gpt2",
    "distilgpt2",
    "roberta-base",
    "bert-base-cased",
    "bert-base-uncased",
    "bert-base-multilingual-cased",
    "xlm-roberta-base",
    "t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "sentence-transformers/all-MiniLM-L6-v2",
)
REVEALING = "revealing"
CORPORA = ("short", "long", "world")
BATCH_ROWS = 100_000

# Alone, inside a word, after a space, and where a word, a number or a run of symbols ends.
CONTEXTS = ("{0}", "a{0}b", "a {0}", "1{0} .{0}'s")
BLANKS = [*"     \t\n\n\r\x0b\x0c\x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000", "\r\n", "  ", "\n\n"]
CONTROLS = [*"\x00\x01\x04\x1c\x1f\x7f\x9f\xad\u0600\u0d4e\u180e\u200b\u200c\u200d\u200e\u2060\ufeff\ufffd"]
MARKS = [*"\u0300\u0301\u0308\u0323\u0338\u0344\u0345\u064e\u093e\u094d\u0e33\u20e3\u302e\u3099\ufe0f\uff9e\U0001d165"]
EMOJI = ["🙂", "👍🏽", "👨‍👩‍👧", "🇯🇵", "❤️", "🫨", "🏽"]
LETTERS = [*"aAeEsSzZéÉßİıſΣςǅЖжאاहिกำ한가ᄀ\u1161\u11a8東京あアｶ𠀀０１ﬁ½ﷺ…™´¨Ⅷ㈱▁Ġ"]
WORDS = ["the", "The", "tokenization", "unaffable", "don't", "I'LL", "'s", "3.14", "2048", "x_1", "##ing", "New York"]
SYMBOLS = [*"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~，。、—“”", "``", "''", "..."]


def code_point_texts(step: int = 1) -> Iterator[list[str]]:
    chars = [chr(code) for code in range(0, sys.maxunicode + 1, step) if not 0xD800 <= code <= 0xDFFF]
    for start in range(0, len(chars), BATCH_ROWS):
        yield [context.format(char) for char in chars[start : start + BATCH_ROWS] for context in CONTEXTS]


def random_texts(seed: int, count: int, added: list[str]) -> list[str]:
    """Rich in runs of whitespace, controls, marks, emoji, very long words and added tokens, whole or broken."""
    rng = random.Random(seed)
    added = [form for token in added for form in (token, token, token.upper(), token[:-1], "\0".join(token))]
    pools = [pool for pool in (BLANKS, CONTROLS, MARKS, EMOJI, LETTERS, WORDS, SYMBOLS, added) if pool]

    def text() -> str:
        # Each text favours a few kinds, so that rare neighbours meet and some texts are plain.
        favoured = [BLANKS, [" "], *rng.choices(pools, k=rng.randint(1, 5))]
        parts = [rng.choice(rng.choice(favoured)) for _ in range(rng.randint(0, 24))]
        if parts and rng.random() < 0.2:
            parts[rng.randrange(len(parts))] *= rng.choice((2, 3, 5, 7, 11, 33, 99, 100, 101, 300))
        if rng.random() < 0.002:
            parts.append("".join(rng.choices("abcdefghijklmnop東", k=rng.randint(2000, 2100))))
        return "".join(parts)

    return [text() for _ in range(count)]


def revealing_tokenizer() -> Any:
    """GPT-2's components over merges that join any byte to an ASCII one, so that a wrong word boundary changes ids."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import TokenizersBackend

    tokens = byte_tokens()
    pairs = [(a, b) for a in tokens for b in tokens if min(a, b) < 0x80]
    merges = [(tokens[a], tokens[b]) for a, b in sorted(pairs, key=lambda pair: max(pair) < 0x80)]
    vocab = {token: id for id, token in enumerate([*tokens.values(), *map("".join, merges)])}
    backend = Tokenizer(models.BPE(vocab, merges))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return TokenizersBackend(tokenizer_object=backend)


def added_tokens(reference: Any) -> list[str]:
    """Some of each kind, where there are hundreds."""
    added = list(reference.get_added_vocab())
    return list(dict.fromkeys(added[:10] + added[:: len(added) // 10 + 1] + added[-10:]))


def corpus_texts(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8") as lines:
        while batch := lines.readlines(4 << 20):
            yield [json.loads(line)["text"] for line in batch]


def mismatches(tokenizer: Tokenizer, reference: Any, texts: list[str]) -> list[str]:
    """The texts whose ids differ, or are more than hub's bound on them."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # a failed spot check must not hide behind its fallback
        ids = tokenizer.encode(Strings.from_list(texts)).to_list()
    wrong = []
    for start in range(0, len(texts), 1000):
        part = texts[start : start + 1000]
        expected = reference(part, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]
        for text, found, right in zip(part, ids[start : start + 1000], expected):
            bound = tokenizer.most_tokens(text.encode())
            if found.tolist() != right or (bound is not None and bound < len(right)):
                wrong.append(text)
    return wrong


@click.command(help=__doc__)
@click.option("--corpora", type=click.Path(exists=True, path_type=Path), help="A folder with the benchmark corpora.")
@click.option("--tokenizer", "names", multiple=True, help="A model name, a folder, or a name in rebuilt.py.")
@click.option("--seed", default=0)
def main(corpora: Path | None, names: tuple[str, ...], seed: int) -> None:
    failures = 0
    for name in names or (*TOKENIZERS, REVEALING, *(REBUILT if corpora else ())):
        reference = revealing_tokenizer() if name == REVEALING else named(name, corpora)
        tokenizer = Tokenizer.of(reference)
        suites = {
            "random text": iter([random_texts(seed, BATCH_ROWS, added_tokens(reference))]),
            "code points": code_point_texts(),
            **{corpus: corpus_texts(corpora / f"{corpus}.jsonl") for corpus in CORPORA if corpora},
        }
        for suite, batches in suites.items():
            count, wrong = 0, []
            for texts in batches:
                count += len(texts)
                wrong += mismatches(tokenizer, reference, texts)
            examples = " ".join(ascii(text)[:60] for text in sorted(wrong, key=len)[:5])
            click.echo(
                f"{name:40} {tokenizer.profile.engine:10} {suite:12} {len(wrong)} of {count:,} differ {examples}"
            )
            failures += len(wrong)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
