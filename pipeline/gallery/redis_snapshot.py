"""Consistent reads from Redis, which keeps no earlier states.

Each question is answered together with a counter of writes. If the counter moves while a reader runs, all
of its questions are asked again in one step, and it is run again on those answers. The writer never waits.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

from pipeline.gallery.redis_client import RedisClient
from pipeline.gallery.store import Result, Snapshot, Span, StoreAway, Table

WRITES = "reid:writes"
_MOST_RUNS = 200
# A script, unlike MULTI, is allowed on a full Redis.
_ASK = f"""
local answers = {{redis.call('GET', '{WRITES}')}}
for i, question in ipairs(cjson.decode(ARGV[1])) do answers[i + 1] = redis.call(unpack(question)) end
return answers
"""

Question = tuple[str, ...]


class RedisReads:
    """Reads the latest state."""

    def __init__(self, client: RedisClient) -> None:
        self.client = client

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]:
        return self._answers([("HGET", f"reid:{table.name}", key) for key in keys]) if keys else []

    def positions(self, span: Span, limit: int, offset: int = 0) -> list[str]:
        name, low, high = _range(span)
        start = ("ZREVRANGEBYLEX", name, high, low) if span.backwards else ("ZRANGEBYLEX", name, low, high)
        return [each.decode() for each in self._answers([(*start, "LIMIT", str(offset), str(limit))])[0]]

    def count(self, span: Span) -> int:
        return int(self._answers([("ZLEXCOUNT", *_range(span))])[0])

    def _answers(self, questions: Sequence[Question]) -> list[Any]:
        return self._ask(questions)[1:]

    def _ask(self, questions: Sequence[Question]) -> list[Any]:
        """The counter of writes, and then the answers."""
        with self.client() as redis:
            return list(redis.eval(_ASK, 0, json.dumps(questions)))


class _Run(RedisReads):
    """One run of a reader, starting with the answers to what it asked last time."""

    def __init__(self, client: RedisClient, questions: Sequence[Question]) -> None:
        super().__init__(client)
        self.asked: set[Question] = set()
        self.states: set[bytes | None] = set()
        self._known: dict[Question, Any] = {}
        self._fetch(questions)

    def _fetch(self, questions: Sequence[Question]) -> None:
        if questions:
            state, *answers = self._ask(questions)
            self.states.add(state)
            self._known.update(zip(questions, answers, strict=True))

    def _answers(self, questions: Sequence[Question]) -> list[Any]:
        self.asked.update(questions)
        self._fetch([each for each in questions if each not in self._known])
        return [self._known[each] for each in questions]


def read_consistently(client: RedisClient, reader: Callable[[Snapshot], Result]) -> Result:
    questions: list[Question] = []
    for _ in range(_MOST_RUNS):
        run = _Run(client, questions)
        try:
            result = reader(run)
            if len(run.states) < 2:
                return result
        except Exception:
            # Answers from two states may contradict each other.
            if len(run.states) < 2:
                raise
        questions = list(run.asked)
    raise StoreAway("The gallery changes faster than it can be read. Try again.")


def _range(span: Span) -> tuple[str, str, str]:
    name = f"reid:{span.table.name}:{f'by:{span.by}' if span.by else 'keys'}"
    return name, f"[{span.low}", f"({span.high}"
