"""The reference tokenizer: the user's own, behind one interface. Every engine has to match its ids."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, override

import numpy as np

from hub.arrays.ragged import Ragged, Strings
from hub.errors import HubError, SchemaError, UsageError
from hub.tokenizing.batches import chunks, from_lists
from hub.tokenizing.huggingface import wrappers
from hub.tokenizing.huggingface.components import Components
from hub.tokenizing.huggingface.content import NO_BACKEND, Content, damaged

if TYPE_CHECKING:
    import tokenizers
    from tokenizers.models import Model
    from transformers import PreTrainedTokenizerBase as Wrapper

Span = tuple[int, int, int]  # a token's id, and its start and end in characters
type TokenizerFunction = Callable[[str], object]
type UserTokenizer = Wrapper | tokenizers.Tokenizer | TokenizerFunction

# The tokenizers library holds over 100 bytes for each byte of a batch.
CHUNK_BYTES = 256 << 10
BORROW_ABOVE_BYTES = 1 << 20
MODEL_SETTINGS = (
    *("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "fuse_unk", "byte_fallback"),
    *("ignore_merges", "max_input_chars_per_word", "alpha", "nbest_size"),
)
CLEAN_UP_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
FIRST_PROCESS = os.getpid()


class Reference:
    """The interface that hub uses for any kind of tokenizer."""

    components: Components | None = None  # set where they alone decide the ids

    @property
    def may_fail(self) -> bool:
        """Whether some text may make it raise."""
        return self.components is None or self.components.may_fail

    def ids(self, text: str) -> list[int]:
        raise NotImplementedError

    def with_special_tokens(self, *texts: str) -> tuple[list[int], list[int]]:
        """The ids and type ids of one text or of a pair. Call it only before other threads have the reference."""
        raise NotImplementedError

    def decode(self, rows: list[list[int]]) -> list[str]:
        raise NotImplementedError

    def original(self) -> UserTokenizer:
        """A tokenizer of the kind that the user passed, and theirs to change."""
        raise NotImplementedError

    def wrapper(self) -> Wrapper | None:
        """A transformers tokenizer for hub's own use, or None."""
        return None

    def spans(self, text: str) -> list[Span] | None:
        return None

    def batch(self, texts: list[str]) -> list[list[int]]:
        return [self.ids(text) for text in texts]

    def encode(self, texts: Strings) -> Ragged:
        return Ragged.concat(
            [from_lists(call_tokenizer(self.batch, part.to_list())) for part in chunks(texts, CHUNK_BYTES)]
        )


class FunctionReference(Reference):
    """A plain function from a string to its ids."""

    def __init__(self, function: TokenizerFunction) -> None:
        self.function = function

    @override
    def ids(self, text: str) -> list[int]:
        result = self.function(text)
        ids = np.asarray(list(result) if isinstance(result, bytes | Iterator) else result)
        if ids.ndim != 1 or (len(ids) and (ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= 1 << 32)):
            raise SchemaError(
                f"the tokenizer function returned {result!r:.80}. Return a flat list of integers from 0 to 2**32 - 1."
            )
        return ids.tolist()

    @override
    def decode(self, rows: list[list[int]]) -> list[str]:
        raise UsageError("a plain function cannot turn ids back into text. Assign strings, with keep_text=True.")

    @override
    def original(self) -> UserTokenizer:
        return self.function


class WrapperReference(Reference):
    """A transformers tokenizer that has to be called: it is written in Python, or adds to its backend's work."""

    def __init__(self, build: Callable[[], Wrapper]) -> None:
        self._get_wrapper = cache(build)

    @override
    def wrapper(self) -> Wrapper:
        return self._get_wrapper()

    @override
    def ids(self, text: str) -> list[int]:
        return self.wrapper()(text, add_special_tokens=False, verbose=False)["input_ids"]

    @override
    def with_special_tokens(self, *texts: str) -> tuple[list[int], list[int]]:
        inputs = self.wrapper()(*texts)
        return inputs["input_ids"], inputs.get("token_type_ids", [0] * len(inputs["input_ids"]))

    @override
    def decode(self, rows: list[list[int]]) -> list[str]:
        return [self.wrapper().decode(row) for row in rows]

    @override
    def original(self) -> UserTokenizer:
        return wrappers.clone(self.wrapper())


class BackendReference(WrapperReference):
    """A tokenizers.Tokenizer, alone or as all there is to a transformers tokenizer."""

    components: Components

    def __init__(
        self, content: Content, components: Components, model: Model | None = None, wrapper: Wrapper | None = None
    ) -> None:
        """Borrows `model` if given, since copying a large one takes a second and 300 MB."""
        super().__init__(lambda: restore(content) if wrapper is None else wrapper)
        self.content = content
        self.components = components
        self._own_class = wrapper is not None
        self._model = model if len(content.backend) > BORROW_ABOVE_BYTES else None
        self._model_state = None if self._model is None else _model_state_of(self._model)
        self._backend = None if self._model is None else components.with_model(model)

    @property
    def backend(self) -> tokenizers.Tokenizer:
        if self._backend is None or (self._model is not None and _model_state_of(self._model) != self._model_state):
            backend = self.components.build()
            backend.post_processor = None  # it adds nothing here, and would trim offsets
            self._backend, self._model = backend, None
        return self._backend

    @override
    def ids(self, text: str) -> list[int]:
        return self.backend.encode_batch_fast([text], add_special_tokens=False)[0].ids

    @override
    def with_special_tokens(self, *texts: str) -> tuple[list[int], list[int]]:
        backend = self.backend
        backend.post_processor = self.components.without_vocab.post_processor
        try:
            encoding = backend.encode(*texts)
        finally:
            backend.post_processor = None
        return encoding.ids, encoding.type_ids

    @override
    def batch(self, texts: list[str]) -> list[list[int]]:
        if os.getpid() != FIRST_PROCESS and "TOKENIZERS_PARALLELISM" in os.environ:
            return super().batch(texts)  # with that set, a forked child would wait for its parent's threads
        return [each.ids for each in self.backend.encode_batch_fast(texts, add_special_tokens=False)]

    @override
    def spans(self, text: str) -> list[Span]:
        encoding = self.backend.encode(text, add_special_tokens=False)
        return [(token, *span) for token, span in zip(encoding.ids, encoding.offsets)]

    @override
    def decode(self, rows: list[list[int]]) -> list[str]:
        if self.content.own_decode:
            return super().decode(rows)
        backend, settings = self.backend, self.content.settings
        texts = [backend.decode(row, skip_special_tokens=False) for row in rows]
        exempt = self.components.model["type"] == "BPE" and not self.content.options.get(CLEAN_UP_BPE)
        cleans = settings and settings.clean_up_tokenization_spaces and not exempt
        return [_clean_up(text) for text in texts] if cleans else texts

    @override
    def wrapper(self) -> Wrapper:
        return super().wrapper() if self.content.settings else None

    @override
    def original(self) -> UserTokenizer:
        return super().original() if self._own_class else restore(self.content)


def restore(content: Content) -> Wrapper | tokenizers.Tokenizer:
    """A new tokenizer of the kind that the content was taken from."""
    backend = None if content.backend == NO_BACKEND else Components.of(content).build()
    try:
        return backend if content.class_name is None else wrappers.rebuild(content, backend)
    except HubError:
        raise
    except Exception as error:
        raise damaged(f"transformers cannot make a {content.class_name} of it ({error!r:.300})") from error


def reference_for(content: Content) -> Reference:
    if content.own_encode:
        return WrapperReference(lambda: restore(content))
    return BackendReference(content, Components.of(content))


def call_tokenizer[T, R](encode: Callable[[T], R], text: T) -> R:
    """Calls `encode`, and turns the tokenizer's own errors into SchemaError."""
    try:
        return encode(text)
    except HubError, MemoryError:
        raise
    except Exception as error:
        raise SchemaError(f"the tokenizer raised {error!r:.300}. Change the text, or the tokenizer.") from error


def _model_state_of(model: Model) -> list[object]:
    """Changes when the owner of a borrowed model sets one of its options, or trains it again."""
    options = [getattr(model, name) for name in MODEL_SETTINGS if hasattr(type(model), name)]
    return [*options, *map(model.id_to_token, (7, 300, 1000, 20000))]


def _clean_up(text: str) -> str:
    """transformers' clean_up_tokenization, which is not worth the seconds that importing it takes."""
    for pattern in (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"):
        text = text.replace(pattern, pattern.strip())
    return text
