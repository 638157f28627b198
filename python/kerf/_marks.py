"""Names for the parts of a program. They do nothing unless it is under `kerf run`."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import ParamSpec, TypeVar

from kerf import _core

Takes = ParamSpec("Takes")
Gives = TypeVar("Gives")


def _encoded(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name is a str, not {type(name).__name__}")
    return name.encode(errors="backslashreplace").replace(b"\0", b"\\x00")


def step(name: str = "step") -> None:
    """Starts a step, such as a token or an iteration, which lasts until the next."""
    _core.step(_encoded(name))


class _Scope:
    def __init__(self, name: bytes) -> None:
        self._name = name
        self._open: list[int] = []

    def __enter__(self) -> None:
        self._open.append(_core.open_mark(self._name))

    def __exit__(self, *_: object) -> None:
        _core.close_mark(self._open.pop())

    def __call__(self, function: Callable[Takes, Gives]) -> Callable[Takes, Gives]:
        lazy = (isgeneratorfunction, iscoroutinefunction, isasyncgenfunction)
        if any(test(function) for test in lazy):
            raise TypeError(f"{function} returns before it runs; use `with kerf.scope` inside it")

        @wraps(function)
        def marked(*arguments: Takes.args, **keywords: Takes.kwargs) -> Gives:
            with _Scope(self._name):
                return function(*arguments, **keywords)

        return marked


def scope(name: str) -> _Scope:
    """Names the kernels that this thread launches meanwhile, for `--by op` and the timeline.

    It is a context manager and a decorator. Scopes nest, and the innermost counts. One that is
    named like a step, such as "decode" or "token 7", is a step instead.
    """
    return _Scope(_encoded(name))
