"""The split patterns of byte-level tokenizers in which no match runs from a visible character on into a space."""

from hub.tokenizing.huggingface.components import Components, Config, types_of

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_BLANKS = r"\s*[\r\n]+|\s+(?!\S)|\s+"
# Llama 3 and Qwen 2, Qwen3.5, GPT-4o, and Mistral. Each matches every character of any text.
WORD_PATTERNS = {
    rf"{words}|{digits}| ?[^\s\p{{L}}{marks}\p{{N}}]+[\r\n{slash}]*|{_BLANKS}"
    for words, marks, slash in (
        (rf"{_CONTRACTION}|{_LEAD}\p{{L}}+", "", ""),
        (rf"{_CONTRACTION}|{_LEAD}[\p{{L}}\p{{M}}]+", r"\p{M}", ""),
        (f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?", "", "/"),
        (f"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*", "", "/"),
    )
    for digits in (r"\p{N}", r"\p{N}{1,3}")
}
DEEPSEEK_PATTERNS = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_BLANKS}",
]


def is_byte_level(components: Components) -> bool:
    """Whether known patterns divide the text into words, which the model then sees as bytes."""
    *before, last = components.pre_tokenizers or [{"type": None}]
    if last["type"] != "ByteLevel":
        return False
    if last["use_regex"]:
        return types_of(before) in ([], ["Digits"])
    patterns = [_isolated_pattern(step) for step in before]
    known = patterns == DEEPSEEK_PATTERNS or (len(patterns) == 1 and patterns[0] in WORD_PATTERNS)
    return known and not last["add_prefix_space"]


def _isolated_pattern(step: Config) -> str | None:
    """The pattern whose matches a Split sets apart, with its line breaks escaped."""
    if step["type"] != "Split":
        return None
    pattern = step["pattern"].get("Regex", "").replace("\r\n", r"\r\n")
    # Phi-4-mini removes what lies between the matches, which is nothing.
    removes_nothing = (step["behavior"], step["invert"]) == ("Removed", True) and pattern in WORD_PATTERNS
    return pattern if removes_nothing or (step["behavior"], step["invert"]) == ("Isolated", False) else None
