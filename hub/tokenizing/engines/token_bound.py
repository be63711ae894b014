"""An upper bound on a text's token count, so that checking `max_shape` seldom needs to tokenize it."""

from hub.tokenizing.engines.cuts import BLANKS, DROP_BLANKS, LOCAL_NORMALIZERS, SUBDIVIDE
from hub.tokenizing.huggingface.components import Components, types_of

# These turn an ASCII character into one character at most.
ONE_TO_ONE = LOCAL_NORMALIZERS | {"Strip"}
# These only divide a text, or drop parts of it.
SPLITTERS = DROP_BLANKS | SUBDIVIDE | {"Split"}
ASCII = [chr(code) for code in range(128)]
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class TokenBound:
    """An upper bound on a text's tokens: each covers at least one byte, or character, of what the model sees."""

    def __init__(self, components: Components) -> None:
        normalizers, steps = types_of(components.normalizers), components.pre_tokenizers
        self._prefix = _prefix_tokens(components)
        if not set(normalizers) <= ONE_TO_ONE or any(len(components.normalize(char)) > 1 for char in ASCII):
            self._prefix = None
        bert = normalizers == ["BertNormalizer"] and types_of(steps) == ["BertPreTokenizer"]
        bert = bert and components.model["type"] == "WordPiece"
        # Other normalizers can turn one character into eighteen.
        self._any_text = bert or not normalizers
        self._uncounted = b""
        if bert and not components.added_with_whitespace:
            decomposes = components.normalizers[0]["lowercase"] or components.normalizers[0]["strip_accents"]
            self._uncounted = BLANKS if decomposes else BLANKS + CONTINUATION_BYTES

    def __call__(self, text: bytes) -> int | None:
        if self._prefix is None or not (self._any_text or text.isascii()):
            return None
        return len(text.translate(None, self._uncounted) if self._uncounted else text) + self._prefix


def _prefix_tokens(components: Components) -> int | None:
    """How many tokens the pre-tokenizers can add to one for each byte, if that is known."""
    steps, model = components.pre_tokenizers, components.model
    rewriting = [step for step in steps if step["type"] not in SPLITTERS]
    if model.get("byte_fallback") and (
        model.get("continuing_subword_prefix")
        or model.get("end_of_word_suffix")
        or not all(components.has_token(step.get("replacement", "")) for step in rewriting)
    ):
        return None
    if not rewriting or (types_of(rewriting) == ["ByteLevel"] and not rewriting[0]["add_prefix_space"]):
        return 0
    # A prefix also follows each added token, which has a byte to spare for it unless it is one byte long.
    spare = all(len(components.matched_as(token)) > 1 for token in components.added_tokens)
    return 1 if spare and types_of(steps) in (["ByteLevel"], ["Metaspace"], ["WhitespaceSplit", "Metaspace"]) else None
