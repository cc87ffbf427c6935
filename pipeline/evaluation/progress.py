"""Progress bars on stderr, which leaves stdout to the result."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.markup import escape
from rich.progress import track

from pipeline.console import messages

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    yield from track(items, escape(description), total, console=messages)
