"""Logs in to cameras without locking their accounts. Many lock one after about five wrong passwords."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qsl, quote, urlsplit

from stages.reading.decoding import SourceError

REFUSED_SECONDS = 30 * 60
# The channels of one recorder share an account, so together they get only this many tries.
_MOST_REFUSALS = 3

Turn = Literal["alone", "shared", "none"]
Outcome = Literal["admitted", "refused", "ended"]


class LoginRefused(SourceError):
    def __init__(self) -> None:
        super().__init__("it refused the username or password")


@dataclass
class _Account:
    turn: threading.Lock = field(default_factory=threading.Lock)
    works: bool = False
    refused_at: list[float] = field(default_factory=list)


class Accounts:
    """What is known of each account. Until one is known to work, its cameras try it one at a time."""

    def __init__(self) -> None:
        self._accounts: dict[tuple, _Account] = defaultdict(_Account)

    def begin(self, key: tuple) -> Turn:
        """Waits for a camera's turn. If it is given as "alone", `note` has to end it."""
        account = self._accounts[key]
        account.turn.acquire()
        spent = (
            sum(time.monotonic() - each < REFUSED_SECONDS for each in account.refused_at) >= _MOST_REFUSALS
        )
        if not (spent or account.works):
            return "alone"
        account.turn.release()
        return "none" if spent else "shared"

    def note(self, key: tuple, turn: Turn, outcome: Outcome | None) -> None:
        account = self._accounts[key]
        if outcome:
            account.works = outcome == "admitted"
        if outcome == "admitted":
            account.refused_at = []
        elif outcome == "refused":
            account.refused_at = [*account.refused_at[-_MOST_REFUSALS:], time.monotonic()]
        if turn == "alone":
            account.turn.release()


# A run's side processes put the first one's in its place.
accounts = Accounts()


def with_login(url: str, username: str | None, password: str | None) -> str:
    if username is None:
        return url
    parts = urlsplit(url)
    login = f"{quote(username, safe='')}:{quote(password or '', safe='')}"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def password_in(url: str) -> str | None:
    parts = urlsplit(url)
    in_query = (value for key, value in parse_qsl(parts.query) if key.lower().startswith(("pass", "pwd")))
    return (parts.password or "") if parts.username else next(in_query, None)


def refusal(url: str) -> SourceError:
    """What it means that this address was not let in."""
    return SourceError("it needs a username and a password") if password_in(url) is None else LoginRefused()


@contextmanager
def logging_in(url: str) -> Iterator[Callable[[], None]]:
    """Spans one connection. Call what it gives once the camera has let you in."""
    if (password := password_in(url)) is None:
        yield lambda: None
        return
    key = urlsplit(url).netloc, password
    if (turn := accounts.begin(key)) == "none":
        raise LoginRefused

    def admitted() -> None:
        nonlocal turn
        accounts.note(key, turn, "admitted")
        turn = "shared"

    outcome: Outcome | None = None
    try:
        yield admitted
        # A camera closes its streams when its password is changed.
        outcome = "ended"
    except SourceError as error:
        outcome = "refused" if isinstance(error, LoginRefused) else "ended"
        raise
    finally:
        accounts.note(key, turn, outcome)
