import random
import unicodedata

import pytest

from hub.arrays.ragged import Strings
from hub.curating.words import UNSPACED, fold, hashed_words, words_of


def plain_words(text):
    spaced = (
        " " if unicodedata.category(each)[0] not in "LNM" else f" {each} " if UNSPACED.match(each) else each
        for each in fold(text)
    )
    return "".join(spaced).split()


def found_words(texts):
    words = words_of(Strings.from_list(texts))
    spelled = [bytes(words.data[a : a + n]).decode() for a, n in zip(words.starts, words.lengths, strict=True)]
    return [spelled[a:b] for a, b in zip(words.offsets, words.offsets[1:], strict=False)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ""),
        (" Don't\tSTOP_now,2+2!\0x", "don t stop now 2 2 x"),
        ("Don\u2019t don\u00b4t don\u02bct", "don t don t don t"),
        ("Straße STRASSE \ufb01n", "strasse strasse fin"),
        ("CAFE\u0301 café ПРИВЕТ—мир", "café café привет мир"),
        ("\u0130STANBUL \u0131s\u0131 ISI", "istanbul isi isi"),
        ("hy\u00adphen a\u00a0b \u2764\ufe0f", "hyphen a b"),
        ("我有\uff13个apple。\uff76\uff9e𠀀x", "我 有 3 个 apple ガ 𠀀 x"),
        ("हिन्दी भाषा 한국어 말", "हिन्दी भाषा 한국어 말"),
        ("ไทย", "ไ ท ย"),
    ],
)
def test_words(text, words):
    assert found_words(["a", text, "b"]) == [["a"], words.split(), ["b"]]


def test_any_characters_give_the_words_of_a_plain_loop():
    rng = random.Random(0)
    known = [chr(code) for code in range(0x20000) if unicodedata.category(chr(code)) not in ("Cn", "Cs", "Co")]
    special = [each for each in known if fold(each) != each or unicodedata.category(each)[0] == "M"]
    texts = [f"a{each}b" for each in special] + [unicodedata.normalize("NFD", each) for each in known[::7]]
    texts += ["".join(rng.choice(rng.choice([known, special, "aI ."])) for _ in range(4)) for _ in range(5000)]
    assert found_words(texts) == [plain_words(text) for text in texts]


def test_a_hash_goes_by_the_whole_word_and_nothing_else():
    words = ["a" * n for n in range(1, 40)] + ["a" * n + "b" + "a" * (39 - n) for n in range(40)] + ["é", "語"]
    hashed = hashed_words(Strings.from_list([" ".join(words), "", "«" + "…".join(words).upper()]))
    first, empty, last = (row.tolist() for row in hashed.to_list())
    assert (first, empty, len(set(first))) == (last, [], len(words))
    assert len(hashed_words(Strings.from_list([]))) == 0
