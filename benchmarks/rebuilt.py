"""The components of recent models' tokenizers, over vocabularies trained here, so that no download is needed."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers, trainers
from tokenizers.pre_tokenizers import Split

VOCAB_SIZE = 100_000
GPT_4O = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Its file holds line breaks themselves, where the others hold escapes.
DEEPSEEK_V3 = (
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
)


def qwen_3_5(texts: Iterable[str], size: int) -> Any:
    from transformers import Qwen3_5Tokenizer

    backend = _byte_level(texts, size, [Qwen3_5Tokenizer().backend_tokenizer.pre_tokenizer[0]], normalizers.NFC())
    wrapper = Qwen3_5Tokenizer(*_vocab_and_merges(backend), extra_special_tokens=["<|im_start|>", "<|im_end|>"])
    wrapper.add_tokens([AddedToken(token, normalized=False) for token in ("<think>", "</think>")])
    return wrapper


def deepseek_v3(texts: Iterable[str], size: int) -> Any:
    from transformers import TokenizersBackend

    splits = [Split(Regex(pattern), "isolated") for pattern in DEEPSEEK_V3]
    backend = _byte_level(texts, size, splits, normalizers.Sequence([]))
    backend.add_tokens([AddedToken(f"<\uff5c{role}\uff5c>", normalized=True) for role in ("User", "Assistant")])
    return TokenizersBackend(tokenizer_object=backend, eos_token="<\uff5cend▁of▁sentence\uff5c>")


def phi_4_mini(texts: Iterable[str], size: int) -> Any:
    from transformers import TokenizersBackend

    backend = _byte_level(texts, size, [Split(Regex(GPT_4O), "removed", invert=True)])
    backend.add_special_tokens([AddedToken(f"<|{name}|>", rstrip=True) for name in ("user", "assistant", "end")])
    return TokenizersBackend(tokenizer_object=backend, eos_token="<|endoftext|>")


def gemma_3(texts: Iterable[str], size: int) -> Any:
    """Like the real one, it has added tokens for runs of blanks, and one token that runs on across a space."""
    from transformers import GemmaTokenizer

    backend = tokenizers.Tokenizer(models.BPE())
    backend.normalizer = normalizers.Replace(" ", "▁")
    backend.pre_tokenizer = Split(Regex(r"▁?[\p{L}\p{M}]+|\p{N}|▁?[^▁\s\p{L}\p{M}\p{N}]+|▁+"), "isolated")
    runs = [blank * count for blank, least in (("\n", 1), ("\t", 1), ("▁", 2)) for count in range(least, 32)]
    first = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *(f"<0x{byte:02X}>" for byte in range(256)), *runs]
    options = {"special_tokens": first, "limit_alphabet": size // 10, "initial_alphabet": [*"▁</>"]}
    backend.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=size, show_progress=False, **options))
    vocab = _vocab_and_merges(backend)[0]
    for token in ("▁<", "▁</", ">▁</"):
        vocab.setdefault(token, len(vocab))
    # As in any tokenizer converted from SentencePiece, every way to halve a token is a merge.
    halves = ((token[:at], token[at:]) for token in sorted(vocab, key=vocab.get) for at in range(1, len(token)))
    merges = [(left, right) for left, right in halves if left in vocab and right in vocab]
    wrapper = GemmaTokenizer(vocab, merges, extra_special_tokens=["<start_of_turn>", "<end_of_turn>"])
    wrapper.add_tokens([AddedToken(token, normalized=False) for token in ("<table>", "</b>", *runs)])
    return wrapper


REBUILT = {"qwen3.5": qwen_3_5, "deepseek-v3": deepseek_v3, "phi-4-mini": phi_4_mini, "gemma-3": gemma_3}


def _byte_level(texts: Iterable[str], size: int, splits: list[Split], normalizer: Any = None) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer(models.BPE())
    backend.normalizer, backend.decoder = normalizer, tokenizers.decoders.ByteLevel()
    backend.pre_tokenizer = pre_tokenizers.Sequence([*splits, pre_tokenizers.ByteLevel(False, use_regex=False)])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, show_progress=False, initial_alphabet=alphabet)
    backend.train_from_iterator(texts, trainer)
    return backend


def _vocab_and_merges(backend: tokenizers.Tokenizer) -> tuple[dict[str, int], list[tuple[str, ...]]]:
    model = json.loads(backend.to_str())["model"]
    return model["vocab"], [tuple(pair) for pair in model["merges"]]


def named(name: str, corpora: Path | None) -> Any:
    """One of REBUILT, trained on a tenth of `mixed`, or else the pretrained tokenizer of that name."""
    from transformers import AutoTokenizer

    if name not in REBUILT or corpora is None:
        return AutoTokenizer.from_pretrained(name)
    with (corpora / "mixed.jsonl").open(encoding="utf-8") as lines:
        return REBUILT[name]((json.loads(line)["text"] for line in islice(lines, 0, None, 10)), VOCAB_SIZE)
