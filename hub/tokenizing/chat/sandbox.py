"""Compiles a chat template in transformers' Jinja sandbox, with short cuts for what templates do most."""

from functools import lru_cache
from types import BuiltinMethodType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2

DICT_ATTRIBUTES = frozenset(dir(dict))
# The sandbox allows each of these, but takes longer to find that out than the rest of a render does.
SAFE_METHODS: dict[type, frozenset[str]] = {
    str: frozenset(("startswith", "endswith", "strip", "lstrip", "rstrip", "split", "replace")),
    dict: frozenset(("get", "items")),
}
LOOP_ATTRIBUTES = frozenset(("first", "last", "index", "index0"))


@lru_cache(64)
def compile_template(source: str) -> jinja2.Template:
    from jinja2.runtime import LoopContext
    from transformers.utils.chat_template_utils import _compile_jinja_template

    shared = _compile_jinja_template("").environment
    environment = shared.overlay()
    namespace = shared.globals["namespace"]
    safe = {**SAFE_METHODS, LoopContext: LOOP_ATTRIBUTES}

    def get(value: Any, name: str) -> object:
        kind = type(value)
        if kind is dict and name not in DICT_ATTRIBUTES:
            return value[name] if name in value else shared.undefined(obj=value, name=name)
        if name in safe.get(kind, ()):
            return getattr(value, name)
        if kind is namespace and name[:1] != "_" and type(found := getattr(value, name, None)) in (bool, int, str):
            return found
        return shared.getattr(value, name)

    def call(context: object, function: Any, /, *args: object, **kwargs: object) -> object:
        if type(function) is BuiltinMethodType and function.__name__ in SAFE_METHODS.get(type(function.__self__), ()):
            kwargs.pop("_loop_vars", None)
            kwargs.pop("_block_vars", None)
            return function(*args, **kwargs)
        return shared.call(context, function, *args, **kwargs)

    environment.getattr, environment.call = get, call
    return environment.from_string(source)
