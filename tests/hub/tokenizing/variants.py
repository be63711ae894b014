"""Real tokenizers with their components swapped, and small trained ones, for the families that cannot be downloaded."""

import argparse
import inspect
import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import tokenizers
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer, TokenizersBackend

from benchmarks.exactness import random_texts
from benchmarks.rebuilt import GPT_4O, REBUILT

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@cache
def pretrained(name: str) -> Any:
    """Shared between tests: do not change it."""
    return AutoTokenizer.from_pretrained(name)


@cache
def prose() -> list[str]:
    return inspect.getsource(argparse).split("\n\n")


@cache
def training_texts() -> list[str]:
    return prose() + [text[:80] for text in random_texts(7, 2000, [])]


@cache
def rebuilt(name: str, added: tuple[Any, ...] = ()) -> Any:
    """Shared between tests: do not change it."""
    wrapper = REBUILT[name](training_texts(), 3000)
    wrapper.add_tokens(list(added))
    return wrapper


def gemma_without(token: str) -> Any:
    parts = json.loads(rebuilt("gemma-3").backend_tokenizer.to_str())
    parts["model"]["vocab"]["<unused>"] = parts["model"]["vocab"].pop(token)
    return TokenizersBackend(tokenizer_object=tokenizers.Tokenizer.from_str(json.dumps(parts)))


def edited(name: str, added: tuple[Any, ...] = (), options: dict | None = None, **components: Any) -> Any:
    wrapper = AutoTokenizer.from_pretrained(name, **options or {})
    for part, component in components.items():
        setattr(wrapper.backend_tokenizer, part, component)
    wrapper.add_tokens(list(added))
    return wrapper


def trained(model: Any, pre_tokenizer: Any, normalizer: Any = None, train_on: Any = None, **options: Any) -> Any:
    backend = tokenizers.Tokenizer(model)
    backend.normalizer, backend.pre_tokenizer = normalizer, train_on or pre_tokenizer
    trainer = trainers.BpeTrainer(vocab_size=3000, show_progress=False, **options)
    backend.train_from_iterator(training_texts(), trainer)
    backend.pre_tokenizer = pre_tokenizer
    return TokenizersBackend(tokenizer_object=backend)


def split_by(pattern: str, normalizer: Any = None, **options: Any) -> Any:
    steps = [pre_tokenizers.Split(Regex(pattern), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    model = models.BPE(**options)
    return trained(
        model, pre_tokenizers.Sequence(steps), normalizer, initial_alphabet=alphabet, special_tokens=["<|e|>"]
    )


def llama_2(merges_words: bool = False) -> Any:
    whole = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    model = models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    specials = ["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    train_on = whole if merges_words else pre_tokenizers.Metaspace()
    wrapper = trained(model, whole, None, train_on, special_tokens=specials, limit_alphabet=150)
    parts = json.loads(wrapper.backend_tokenizer.to_str())
    del parts["added_tokens"][2:]
    return TokenizersBackend(tokenizer_object=tokenizers.Tokenizer.from_str(json.dumps(parts)))


def albert_like() -> Any:
    precompiled = pretrained("t5-small").backend_tokenizer.normalizer
    steps = [precompiled, normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), " ")]
    return edited("t5-small", normalizer=normalizers.Sequence(steps), pre_tokenizer=pre_tokenizers.Metaspace())


PLAIN = ("covid", "x_1", "東京", "E.S")
STRIPPING = (AddedToken("<r>", rstrip=True), AddedToken("<l>", lstrip=True), AddedToken("the", single_word=True))
SPACED = ("New York", "   ", "\n\n", AddedToken("a\tb", normalized=False))
SPLIT = {"split_special_tokens": True}

# The engine that each should get, and how to make it.
VARIANTS: dict[str, tuple[str, Callable[[], Any]]] = {
    "llama 3": ("fastokens", lambda: split_by(LLAMA_3, ignore_merges=True)),
    "qwen 2": ("fastokens", lambda: split_by(LLAMA_3.replace("{1,3}", ""), normalizers.NFC())),
    "gpt-4o": ("fastokens", lambda: split_by(GPT_4O)),
    **{name: ("fastokens", partial(rebuilt, name)) for name in REBUILT},
    "deepseek-v3, added": ("fastokens", lambda: rebuilt("deepseek-v3", PLAIN + STRIPPING + SPACED)),
    "gemma-3, added": ("fastokens", lambda: rebuilt("gemma-3", PLAIN + STRIPPING + SPACED)),
    "gemma-3, a byte missing": ("fastokens", lambda: gemma_without("<0xF0>")),
    "unknown pattern": ("reference", lambda: split_by(r"\w+ \w+|\s")),
    "llama 2": ("word memo", llama_2),
    "merges across words": ("word memo", lambda: llama_2(merges_words=True)),
    "albert": ("word memo", albert_like),
    "bpe, prefix space": ("fastokens", lambda: edited("gpt2", PLAIN, {"add_prefix_space": True})),
    "bpe, digits": (
        "fastokens",
        lambda: edited(
            SMOL, pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)])
        ),
    ),
    "bpe, added": ("fastokens", lambda: edited("gpt2", PLAIN + STRIPPING + SPACED)),
    "bpe, nfc, added": ("fastokens", lambda: edited("gpt2", PLAIN + SPACED + ("é",), normalizer=normalizers.NFC())),
    "bpe, split specials": ("fastokens", lambda: edited("roberta-base", PLAIN, SPLIT)),
    "bpe, lowercase": ("word memo", lambda: edited("gpt2", STRIPPING + SPACED, normalizer=normalizers.Lowercase())),
    "wordpiece, added": ("word memo", lambda: edited("bert-base-uncased", ("covid", "x_1", "E.S", *STRIPPING))),
    "wordpiece, spaced": ("word memo", lambda: edited("bert-base-uncased", PLAIN + SPACED)),
    "wordpiece, split specials": ("word memo", lambda: edited("bert-base-cased", (), SPLIT)),
    "wordpiece, accents": ("word memo", lambda: edited("bert-base-uncased", (), {"strip_accents": False})),
    "wordpiece, nfkd": ("word memo", lambda: edited("bert-base-cased", normalizer=normalizers.NFKD())),
    "unigram, added": ("word memo", lambda: edited("t5-small", PLAIN + STRIPPING)),
    "unigram, spaced": ("word memo", lambda: edited("t5-small", SPACED)),
    "unigram, split specials": ("word memo", lambda: edited("t5-small", (), SPLIT)),
    "unigram, prepended": ("reference", lambda: edited("t5-small", normalizer=normalizers.Prepend("▁"))),
}
