"""Calls between two processes of one run."""

import itertools
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from stages.errors import ReidError


class Line:
    """One end of a pipe. Any thread may call a method of one of the other end's `objects`.

    Each call is answered on a thread of its own, so it may wait. `lost` is raised once the other end is gone.
    """

    def __init__(
        self, pipe: Connection, objects: dict[object, Any], lost: Callable[[], BaseException]
    ) -> None:
        self._pipe, self._objects, self._lost = pipe, objects, lost
        self._numbers, self._sending = itertools.count(), threading.Lock()
        self._unanswered: dict[int, Future] = {}
        self._ended = False

    def remote(self, key: object) -> Any:
        """Stands in for the methods of an object at the other end."""
        return _Remote(partial(self._call, key))

    def listen(self) -> None:
        """Serves both directions until the other end is gone."""
        try:
            with suppress(EOFError, OSError):
                while True:
                    self._receive(*self._pipe.recv())
        finally:
            with self._sending:
                self._ended = True
            for answer in self._unanswered.values():
                answer.set_exception(self._lost())

    def _receive(self, number: int, call: tuple | None, result: object, error: Exception | None) -> None:
        if call:
            threading.Thread(target=self._answer, args=(number, *call), daemon=True).start()
        elif error:
            self._unanswered.pop(number).set_exception(error)
        else:
            self._unanswered.pop(number).set_result(result)

    def _call(self, key: object, method: str, *arguments: object) -> Any:
        number, answer = next(self._numbers), Future[Any]()
        with self._sending, suppress(OSError):
            if self._ended:
                raise self._lost()
            self._unanswered[number] = answer
            self._pipe.send((number, (key, method, arguments), None, None))
        return answer.result()

    def _answer(self, number: int, key: object, method: str, arguments: tuple) -> None:
        try:
            self._reply(number, getattr(self._objects[key], method)(*arguments), None)
        except Exception as error:
            # Pickling any other error would lose its traceback, or fail.
            told = error if isinstance(error, ReidError) else RuntimeError(traceback.format_exc())
            self._reply(number, None, told)

    def _reply(self, number: int, result: object, error: Exception | None) -> None:
        with self._sending, suppress(OSError):
            self._pipe.send((number, None, result, error))


class _Remote:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)
