"""Fetches an HTTPS playlist and its segments, since FFmpeg forgets whom to trust after the first request."""

import io
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import httpx

from stages.reading.decoding import SourceError
from stages.reading.logins import refusal

_MOST_BYTES = 1 << 28


@contextmanager
def fetcher(authorities: str, timeout: float) -> Iterator[Callable[..., io.BytesIO]]:
    """Gives an `io_open` for PyAV. An address holds the playlist's login only if it is on the same host."""
    trusted = ssl.create_default_context(cafile=authorities)

    def fetch(url: str, *_: object) -> io.BytesIO:
        parts, login = urlsplit(url), None
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        try:
            while True:
                with client.stream("GET", bare, auth=login) as answer:
                    if answer.status_code != 401 or login or not parts.username:
                        return _body(answer, url)
                    digest = "digest" in answer.headers.get("www-authenticate", "").lower()
                    kind = httpx.DigestAuth if digest else httpx.BasicAuth
                    login = kind(unquote(parts.username), unquote(parts.password or ""))
        except (httpx.HTTPError, httpx.InvalidURL):
            raise ConnectionError from None

    with httpx.Client(verify=trusted, timeout=timeout, follow_redirects=True, trust_env=False) as client:
        yield fetch


def _body(answer: httpx.Response, url: str) -> io.BytesIO:
    if answer.status_code in (401, 403):
        raise refusal(url)
    if not answer.is_success:
        raise SourceError(f"it answered with status {answer.status_code}")
    body = io.BytesIO()
    for part in answer.iter_bytes():
        if body.write(part) and body.tell() > _MOST_BYTES:
            raise SourceError(f"a segment is larger than {_MOST_BYTES >> 20} MB")
    body.seek(0)
    return body
