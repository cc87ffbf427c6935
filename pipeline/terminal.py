"""The terminal, or a log of JSON lines. Users' text is printed as it is, never as markup."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, TextIO, TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

Item = TypeVar("Item")

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
messages = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


class _Handler(logging.Handler):
    as_json = False

    def emit(self, record: logging.LogRecord) -> None:
        if self.as_json:
            _write_json(sys.stderr, record.levelname.lower(), record.getMessage())
        else:
            style = {logging.INFO: "dim", logging.WARNING: "yellow"}.get(record.levelno, "red")
            messages.print(record.getMessage(), style=style)


_handler = _Handler()


def _write_json(stream: TextIO, level: str, message: str, **facts: Any) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    stream.write(json.dumps({"time": now, "level": level, "message": message} | facts) + "\n")
    stream.flush()


def show_logs(as_json: bool = False) -> None:
    _handler.as_json = as_json
    for package in ("pipeline", "stages"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_handler], False
        logger.setLevel(logging.INFO)


def on_screen() -> bool:
    """Whether a person is watching, so that lines may be redrawn."""
    return console.is_terminal and not _handler.as_json


def tell(text: str | Text, style: str | None = None, **facts: Any) -> None:
    """A line of a run's output. The facts go into a JSON log only."""
    if _handler.as_json:
        _write_json(sys.stdout, "info", str(text), **facts)
    else:
        console.print(text, style=style)


def progress_bar(screen: Console = console) -> Progress:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    hidden = _handler.as_json or not screen.is_terminal
    redirect = screen is console
    return Progress(
        *columns,
        console=screen,
        transient=True,
        refresh_per_second=4,
        disable=hidden,
        redirect_stdout=redirect,
    )


def with_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """On stderr, which leaves stdout to the result."""
    with progress_bar(messages) as progress:
        yield from progress.track(items, total, description=escape(description))
