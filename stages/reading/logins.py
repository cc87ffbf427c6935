"""Logs in to cameras without locking their accounts. Many lock one after about five wrong passwords."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, urlsplit

from stages.reading.decoding import SourceError

REFUSED_SECONDS = 30 * 60
# The channels of one recorder share an account, so together they get only this many tries.
_MOST_REFUSALS = 3


class LoginRefused(SourceError):
    def __init__(self) -> None:
        super().__init__("it refused the username or password")


@dataclass
class _Account:
    turn: threading.Lock = field(default_factory=threading.Lock)
    works: bool = False
    refused_at: list[float] = field(default_factory=list)


_accounts: dict[tuple, _Account] = defaultdict(_Account)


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
    """Spans one connection. Call what it gives once the camera has let you in.

    Until an account is known to work, its cameras try it one at a time.
    """
    if (password := password_in(url)) is None:
        yield lambda: None
        return
    account = _accounts[urlsplit(url).netloc, password]
    with ExitStack() as turn:

        def admitted() -> None:
            account.works, account.refused_at = True, []
            turn.close()

        turn.enter_context(account.turn)
        if account.works:
            turn.close()
        if sum(time.monotonic() - each < REFUSED_SECONDS for each in account.refused_at) >= _MOST_REFUSALS:
            raise LoginRefused
        try:
            yield admitted
        except SourceError as error:
            account.works = False
            if isinstance(error, LoginRefused):
                account.refused_at = [*account.refused_at[-_MOST_REFUSALS:], time.monotonic()]
            raise
        # A camera closes its streams when its password is changed.
        account.works = False
