"""The Redis store. Each table is a hash of values and a sorted set of their keys."""

import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import ExponentialBackoff
from redis.retry import Retry

from pipeline.gallery.store import Changes, StoreAway, StoreError
from pipeline.settings.values import public_url

LEASE_SECONDS = 6.0
_LEASE, _LAST_WRITER = "reid:lease", "reid:writer"

# The lease may lapse, as when Redis restarts. That is harmless unless another writer has come since,
# so the test for writing is to be the last one who took it.
_TAKE = """
if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return 0 end
redis.call('SET', KEYS[2], ARGV[1])
return 1
"""
_RENEW = "if redis.call('GET', KEYS[2]) == ARGV[1] then redis.call('PSETEX', KEYS[1], ARGV[2], ARGV[1]) end"
_WRITE = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
for i = 2, #KEYS, 2 do
  local key, value = ARGV[i], ARGV[i + 1]
  if value == '' then
    redis.call('HDEL', KEYS[i], key)
    redis.call('ZREM', KEYS[i + 1], key)
  else
    redis.call('HSET', KEYS[i], key, value)
    redis.call('ZADD', KEYS[i + 1], 0, key)
  end
end
return 1
"""


class RedisStore:
    def __init__(self, url: str) -> None:
        self._name, self._token = public_url(url), secrets.token_hex(16)
        self._closing = threading.Event()
        self._renewer: threading.Thread | None = None
        # Every write sets values outright, so repeating one after a lost reply is safe.
        retry = Retry(ExponentialBackoff(cap=2, base=0.1), 5)
        self._redis: Any = redis.Redis.from_url(url, socket_connect_timeout=3, socket_timeout=10, retry=retry)
        with self._guarded():
            memory = self._redis.info("memory")
        if memory.get("maxmemory") and memory["maxmemory_policy"].startswith("allkeys"):
            raise StoreError(
                f"Redis at {self._name} may evict the gallery when it fills. Set maxmemory-policy to noeviction."
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            away = isinstance(error, redis.ConnectionError | redis.TimeoutError)
            raise (StoreAway if away else StoreError)(
                f"Cannot use the gallery at {self._name}: {error}"
            ) from None

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._guarded():
            return list(self._redis.hmget(f"reid:{table}", keys)) if keys else []

    def page(self, table: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        with self._guarded():
            keys = [
                key.decode()
                for key in self._redis.zrangebylex(f"reid:{table}:keys", f"({after}", "+", 0, limit)
            ]
        return [
            (key, value) for key, value in zip(keys, self.get(table, keys), strict=True) if value is not None
        ]

    def write(self, changes: Changes) -> None:
        names = [name for table, _ in changes for name in (f"reid:{table}", f"reid:{table}:keys")]
        values = [part for (_, key), value in changes.items() for part in (key, value or b"")]
        with self._guarded():
            written = self._redis.eval(_WRITE, 1 + len(names), _LAST_WRITER, *names, self._token, *values)
        if not written:
            raise StoreError(
                f"This process does not hold the lease on the gallery at {self._name}: another has taken it, "
                "or Redis has lost its data."
            )

    def take_lease(self) -> None:
        # A writer that was killed holds the lease until it lapses.
        deadline = time.monotonic() + LEASE_SECONDS + 0.5
        while not self._lease(_TAKE, LEASE_SECONDS):
            if time.monotonic() > deadline:
                raise StoreError(f"Another process is writing the gallery at {self._name}. Stop it first.")
            time.sleep(0.2)
        self._renewer = threading.Thread(target=self._keep_lease, daemon=True)
        self._renewer.start()

    def _lease(self, script: str, seconds: float) -> Any:
        with self._guarded():
            return self._redis.eval(script, 2, _LEASE, _LAST_WRITER, self._token, round(1000 * seconds))

    def _keep_lease(self) -> None:
        while not self._closing.wait(LEASE_SECONDS / 3):
            with suppress(StoreError):
                self._lease(_RENEW, LEASE_SECONDS)
        with suppress(StoreError):
            self._lease(_RENEW, 0.001)

    def close(self) -> None:
        self._closing.set()
        if self._renewer:
            self._renewer.join()
        self._redis.close()
