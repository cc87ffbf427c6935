"""A connection to Redis whose errors hold no password."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import ExponentialBackoff
from redis.retry import Retry

from pipeline.gallery.store import StoreAway, StoreError
from pipeline.settings.values import public_url

PASSWORD_VARIABLE = "REID_REDIS_PASSWORD"
_SHORT_OF_ROOM = "MISCONF", "OOM", "maxmemory"


class RedisClient:
    """`with client() as redis` gives redis-py's own interface."""

    def __init__(self, url: str) -> None:
        self.name = public_url(url)
        self._redis: Any = redis.Redis.from_url(
            url,
            password=os.environ.get(PASSWORD_VARIABLE),
            socket_connect_timeout=3,
            socket_timeout=10,
            retry=Retry(ExponentialBackoff(cap=1, base=0.1), 2),
        )

    @contextmanager
    def __call__(self) -> Iterator[Any]:
        try:
            yield self._redis
        except redis.AuthenticationError:
            raise StoreError(
                f"Redis at {self.name} refused the password. Give it in the URL or in {PASSWORD_VARIABLE}."
            ) from None
        except redis.RedisError as error:
            # An error inside a transaction quotes the command before it gives the reason.
            reason = str(error).rpartition("caused error: ")[2].rstrip(".")
            passing = isinstance(error, redis.ConnectionError | redis.TimeoutError)
            kind = StoreAway if passing or any(word in reason for word in _SHORT_OF_ROOM) else StoreError
            raise kind(f"Cannot use Redis at {self.name}: {reason}.") from None

    def refuse_eviction(self) -> None:
        with self() as server:
            policy = server.info("memory").get("maxmemory_policy", "")
        if policy.startswith("allkeys"):
            raise StoreError(
                f"Redis at {self.name} may evict our keys when it fills ({policy}). "
                "Set its maxmemory-policy to noeviction."
            )

    def close(self) -> None:
        self._redis.close()
