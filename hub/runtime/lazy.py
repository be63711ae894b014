"""Modules that load on first use, which keeps `import hub` quick. Python 3.15 has `lazy import` for this; 3.14 not."""

from importlib import import_module


class LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(import_module(self.__name), attribute)
