"""The serialized form of a tokenizer: checksummed JSON, which is stored in a dataset and sent to workers."""

import hashlib

import msgspec

from hub.errors import CorruptDataError

FORMAT = 1
NO_BACKEND = msgspec.Raw(b"null")


class Settings(msgspec.Struct, frozen=True):
    """What a transformers tokenizer adds to its vocabulary. The names are its own attributes."""

    special_tokens_map: dict[str, str]
    extra_special_tokens: list[str]
    padding_side: str
    truncation_side: str
    model_input_names: list[str]
    model_max_length: int | float
    clean_up_tokenization_spaces: bool
    chat_template: str | dict[str, str] | None
    chat_control_tokens: list[str] | None
    sanitize_control_tokens: bool


class Content(msgspec.Struct, frozen=True):
    """Everything needed to rebuild a tokenizer. The field names are part of the stored format."""

    digest: str = ""
    split_special_tokens: bool = False
    backend: msgspec.Raw = NO_BACKEND  # a tokenizer.json
    class_name: str | None = None  # None for a bare tokenizers.Tokenizer
    settings: Settings | None = None
    options: dict[str, object] = {}  # for the class's constructor
    files: dict[str, bytes] = {}  # the vocabulary files of a class that has no backend
    added_tokens: list[dict[str, object]] = []  # likewise
    own_encode: bool = False  # the class does more than call its backend
    own_decode: bool = False


class Envelope(msgspec.Struct):
    """The stored file: a Content with its format version and checksum."""

    format: int
    checksum: str
    content: msgspec.Raw


def digest_of(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:32]


def dump(content: Content) -> bytes:
    body = msgspec.Raw(msgspec.json.encode(content))
    return msgspec.json.encode(Envelope(FORMAT, digest_of(body), body))


def parse(data: bytes, digest: str) -> Content:
    try:
        envelope = msgspec.json.decode(data, type=Envelope)
        if envelope.format != FORMAT:
            raise CorruptDataError(f"the tokenizer is stored in format {envelope.format}. Upgrade hub to read it.")
        if digest_of(envelope.content) != envelope.checksum:
            raise damaged("its checksum does not match")
        content = msgspec.json.decode(envelope.content, type=Content)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(error) from error
    if content.digest != digest:
        raise damaged(f"expected tokenizer {digest}, found {content.digest}")
    return content


def damaged(cause: object) -> CorruptDataError:
    return CorruptDataError(f"the stored tokenizer is damaged: {cause}. Restore its file from a copy of the dataset.")
