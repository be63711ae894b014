"""What a tokenizer's components promise about any text, without encoding it."""

from hub.tokenizing.components import Components, kinds

# These turn an ASCII character into one character at most.
ASCII_STEADY = {
    "BertNormalizer",
    "Lowercase",
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "Nmt",
    "Precompiled",
    "Strip",
    "StripAccents",
}
# These only divide a text, or drop parts of it.
DIVIDERS = {"BertPreTokenizer", "Digits", "Punctuation", "Split", "Whitespace", "WhitespaceSplit"}
ASCII = [chr(code) for code in range(128)]
BLANKS = b" \t\n\r"
CONTINUATIONS = bytes(range(0x80, 0xC0))


def may_fail(components: Components) -> bool:
    """Whether the model can meet a character that it has no token for."""
    model = components.model
    if model["type"] == "Unigram":
        return model["unk_id"] is None
    if model["type"] == "BPE" and model["unk_token"] is None:
        return False  # it drops such characters
    return not components.has_token(model["unk_token"])


class TokenBound:
    """An upper bound on a text's tokens. Each token covers at least one character of what the model sees."""

    def __init__(self, components: Components) -> None:
        normalizers, steps = kinds(components.normalizers), components.pre_tokenizers
        rewriting = [step for step in steps if step["type"] not in DIVIDERS]
        self._bert = normalizers == ["BertNormalizer"]
        self._any_text = self._bert or not normalizers
        self._known = set(normalizers) <= ASCII_STEADY and all(len(components.normalize(c)) < 2 for c in ASCII)
        self._dropped = b""
        self._prefixes = 0  # how many characters a pre-tokenizer puts before a text

        if components.model.get("byte_fallback") or kinds(rewriting) == ["ByteLevel"]:
            self._any_text = not normalizers
        if not rewriting:
            if self._bert and kinds(steps) == ["BertPreTokenizer"] and not components.added_with_whitespace:
                self._dropped = BLANKS + CONTINUATIONS * _keeps_length(components.normalizers[0], components)
        elif kinds(rewriting) == ["ByteLevel"] and not rewriting[0]["add_prefix_space"]:
            pass
        elif kinds(steps) in (["ByteLevel"], ["Metaspace"], ["WhitespaceSplit", "Metaspace"]):
            # The prefix also follows each added token, which has a byte to spare for it unless it is one byte long.
            self._known &= all(len(token["content"]) > 1 for token in components.added_tokens)
            self._known &= not self._bert
            if components.model.get("byte_fallback"):
                self._known &= components.has_token(steps[-1].get("replacement", ""))
            self._prefixes = 1
        else:
            self._known = False

    def __call__(self, text: bytes) -> int | None:
        if not self._known or not (self._any_text or text.isascii()):
            return None
        return len(text.translate(None, self._dropped) if self._dropped else text) + self._prefixes


def _keeps_length(bert: dict, components: Components) -> bool:
    return not (bert["lowercase"] or bert["strip_accents"] or components.model.get("byte_fallback"))
