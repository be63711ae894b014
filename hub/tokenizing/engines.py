"""Chooses an engine."""

from hub.tokenizing.components import Components


def engine_name(components: Components | None) -> str:
    return "reference"


class Encoder:
    def __init__(self, reference):
        self.encode = reference.encode

    def check_size(self, text):
        pass
