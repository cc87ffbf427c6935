"""A connection to Redis whose errors hold no password."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import ExponentialBackoff
from redis.retry import Retry

from pipeline.gallery.store import StoreAway, StoreError
from pipeline.settings.values import public_url

PASSWORD_VARIABLE = "REID_REDIS_PASSWORD"
_SHORT_OF_ROOM = "MISCONF", "OOM", "maxmemory", "BUSY"
_FAILING_OVER = "read only replica", "MASTERDOWN", "NOREPLICAS", "UNBLOCKED", "Link with MASTER"


class RedisClient:
    """Turns Redis's errors into the store's. `with client() as redis` gives redis-py's own interface."""

    def __init__(self, url: str, for_gallery: bool = True) -> None:
        self.name = public_url(url)
        self._advice = (
            f"in the URL or in {PASSWORD_VARIABLE}" if for_gallery else "as the receiver's password"
        )
        self._redis: Any = redis.Redis.from_url(
            url,
            password=os.environ.get(PASSWORD_VARIABLE) if for_gallery else None,
            socket_connect_timeout=3,
            socket_timeout=10,
            retry=Retry(ExponentialBackoff(cap=1, base=0.1), 2),
        )

    @contextmanager
    def __call__(self) -> Iterator[Any]:
        try:
            yield self._redis
        except redis.AuthenticationError:
            raise StoreError(f"Redis at {self.name} refused the password. Give it {self._advice}.") from None
        except redis.RedisError as error:
            # An error inside a script goes on to say where.
            reason = str(error).partition(" script: ")[0].rstrip(".")
            if failing_over := any(words in reason for words in _FAILING_OVER):
                # A new connection may lead to the new primary.
                self._redis.connection_pool.disconnect(inuse_connections=False)
            passing = failing_over or isinstance(error, redis.ConnectionError | redis.TimeoutError)
            kind = StoreAway if passing or any(word in reason for word in _SHORT_OF_ROOM) else StoreError
            raise kind(f"Cannot use Redis at {self.name}: {reason}.") from None

    def refuse_unfit(self) -> None:
        """Refuses a server that cannot keep a gallery, as far as this user is allowed to find out."""
        policy = ""
        with self() as server:
            # Every user may say HELLO.
            greeting = str(server.execute_command("HELLO"))
            with suppress(redis.ResponseError):
                policy = server.info("memory").get("maxmemory_policy", "")
        if "'cluster'" in greeting:
            raise StoreError(
                f"{self.name} is part of a Redis Cluster. A gallery needs a single Redis server."
            )
        if policy.startswith("allkeys"):
            raise StoreError(
                f"Redis at {self.name} may evict our keys when it fills ({policy}). "
                "Set its maxmemory-policy to noeviction."
            )

    def close(self) -> None:
        self._redis.close()
