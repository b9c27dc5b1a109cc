"""Decorates a function of any of Python's four kinds, and leaves it of that kind."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Callable, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Context = Callable[[], "AbstractContextManager[Any]"]


class _Resumable:
    """Stands for a generator or an awaitable, and keeps nothing that passes through."""

    def __init__(self, inner: Any, context: Context) -> None:
        self._inner = inner
        self._context = context

    def __iter__(self) -> Any:
        return self

    __await__ = __iter__

    def __next__(self) -> Any:
        return self.send(None)

    def send(self, value: Any) -> Any:
        with self._context():
            return self._inner.send(value)

    def throw(self, *exception: Any) -> Any:
        with self._context():
            return self._inner.throw(*exception)

    def close(self) -> None:
        with self._context():
            self._inner.close()


def decorate(
    function: Function, *, whole: Context = nullcontext, running: Context = nullcontext
) -> Function:
    """`whole` lasts from a call's start to its end. `running` is left while it is suspended."""
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, whole=whole, running=running))

    def call(*arguments: Any, **keywords: Any) -> Any:
        with whole(), running():
            return function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        inner = _Resumable(function(*arguments, **keywords), running)
        del arguments, keywords
        with whole():
            return (yield from inner)

    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        inner = _Resumable(function(*arguments, **keywords), running)
        del arguments, keywords
        with whole():
            return await inner

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*arguments, **keywords)
        del arguments, keywords
        with whole():
            # The next request or item. It is popped for use, as a variable would keep a tensor.
            pending = [inner.asend(None)]
            while True:
                try:
                    pending.append(await _Resumable(pending.pop(), running))
                except StopAsyncIteration:
                    return
                try:
                    pending.append(inner.asend((yield pending.pop())))
                except GeneratorExit:
                    await _Resumable(inner.aclose(), running)
                    raise
                except BaseException as error:
                    pending.append(inner.athrow(error))

    wrapper: Callable[..., Any] = call
    if inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    # torch.compile keeps its work with the code object, and allows only a few entries for each.
    wrapper.__code__ = wrapper.__code__.replace()
    return cast(Function, functools.wraps(function)(wrapper))
