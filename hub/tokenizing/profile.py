"""What a dataset remembers about a tokenizer, so that reading ids never has to load it."""

from collections.abc import Callable, Sequence
from typing import override

import msgspec
from msgspec.structs import astuple, replace

# (token, type id) in order. A token is a special id, or one of these two, standing for a text's own ids.
Template = tuple[tuple[int, int], ...]
FIRST, SECOND = -1, -2

# Gives the ids and type ids of one text or of a pair, with special tokens.
Wrap = Callable[..., tuple[Sequence[int], Sequence[int]]]

# Raised whenever chats' masks change, so that storing with tokenizer= does not copy the old ones.
MASK_RULES = 2

SAMPLES = [("one two three", "four and then five"), ("a", "the cat is on it, 7 of 9")]


class Profile(msgspec.Struct, frozen=True):
    """A tokenizer's digests, special tokens and padding settings. It is stored with each column that uses it."""

    digest: str  # of everything that decides stored ids, and of the special-token settings
    ids_digest: str  # of only what decides the ids of plain text
    name: str
    stored: bool
    engine: str
    vocab_size: int | None = None
    pad_id: int = 0
    padding_side: str = "right"
    truncation_side: str = "right"
    end_id: int | None = None
    unk_id: int | None = None
    input_names: tuple[str, ...] = ("input_ids", "attention_mask")
    single: Template | None = None
    pair: Template | None = None
    target: Template | None = ()  # for labels, where a translation tokenizer has another than `single`
    wrapped: bool = False  # of a column whose ids have their special tokens already
    chat_digest: str = ""  # of what else decides a chat's ids
    closing_id: int | None = None  # ends the assistant's other turns, where the chat template leaves the last open
    prints_date: bool = False  # The chat template asks for today's date.
    date: str = ""  # of a chat column: the day that it gives such a template, in ISO 8601
    mask_rules: int = 1  # the MASK_RULES in force when the profile was made

    @override
    def __eq__(self, other: object) -> bool:
        """Leaves out the engine, which changes no id and differs between releases and machines."""
        return isinstance(other, Profile) and astuple(self) == astuple(replace(other, engine=self.engine))

    @override
    def __ne__(self, other: object) -> bool:
        return not self == other

    @override
    def __hash__(self) -> int:
        return hash(self.digest)


def find_template(encode: Callable[[str], list[int]], wrap: Wrap, count: int) -> Template | None:
    """How wrap surrounds `count` texts, or None if no one template explains every sample."""
    try:
        templates = {_template([encode(text) for text in texts[:count]], *wrap(*texts[:count])) for texts in SAMPLES}
    except Exception:  # some tokenizers take no pairs, and one without an unk token may refuse the samples
        return None
    return templates.pop() if len(templates) == 1 else None


def _template(texts: list[list[int]], ids: Sequence[int], types: Sequence[int]) -> Template | None:
    template = []
    unmatched = list(zip((FIRST, SECOND), texts))
    at = 0
    while at < len(ids):
        token, size = ids[at], 1
        if unmatched and unmatched[0][1] and list(ids[at : at + len(unmatched[0][1])]) == unmatched[0][1]:
            token, text = unmatched.pop(0)
            size = len(text)
        if len(set(types[at : at + size])) != 1:
            return None
        template.append((token, types[at]))
        at += size
    return None if unmatched else tuple(template)
