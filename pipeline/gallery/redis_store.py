"""The Redis store. Each table is a hash of values and a sorted set of their keys."""

import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.gallery.redis_client import RedisClient
from pipeline.gallery.store import LEASE_SECONDS, Changes, NotLeader, StoreError

_LEASE, _LAST_WRITER = "reid:lease", "reid:writer"

# The lease may lapse, as when Redis restarts. That is harmless unless another writer has come since,
# so the test for writing is to be the last one who took it.
_TAKE = """
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('PSETEX', KEYS[1], ARGV[2], ARGV[1])
redis.call('SET', KEYS[2], ARGV[1])
return 1
"""
_RENEW = "if redis.call('GET', KEYS[2]) == ARGV[1] then redis.call('PSETEX', KEYS[1], ARGV[2], ARGV[1]) end"
_WRITE = """
if ARGV[1] ~= '' and redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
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
        self.client, self._token = RedisClient(url), secrets.token_hex(16)
        self.folder: Path | None = None
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None
        self.client.refuse_eviction()

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self.client() as redis:
            return list(redis.hmget(f"reid:{table}", keys)) if keys else []

    def page(self, table: str, after: str, limit: int, backwards: bool = False) -> list[tuple[str, bytes]]:
        first, last = ("+", "-") if backwards else ("-", "+")
        with self.client() as redis:
            listing = redis.zrevrangebylex if backwards else redis.zrangebylex
            found = listing(f"reid:{table}:keys", f"({after}" if after else first, last, 0, limit)
        keys = [key.decode() for key in found]
        page = [(key, value) for key, value in zip(keys, self.get(table, keys), strict=True) if value]
        # All of them may have been deleted between the two calls.
        return page or (self.page(table, keys[-1], limit, backwards) if keys else [])

    def write(self, changes: Changes) -> None:
        with self.client() as redis:
            written = send_changes(redis, changes, self._token)
        if not written:
            raise NotLeader(
                f"This process does not hold the lease on the gallery at {self.client.name}: another has "
                "taken it, or Redis has lost its data."
            )

    def post(self, changes: Changes) -> None:
        with self.client() as redis:
            send_changes(redis, changes)

    def try_lease(self) -> bool:
        taken = bool(self._lease(_TAKE, LEASE_SECONDS))
        if taken and self._renewer is None:
            self._released.clear()
            self._renewer = threading.Thread(target=self._keep_lease, daemon=True)
            self._renewer.start()
        return taken

    def _lease(self, script: str, seconds: float) -> Any:
        with self.client() as redis:
            return redis.eval(script, 2, _LEASE, _LAST_WRITER, self._token, round(1000 * seconds))

    def _keep_lease(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 3):
            with suppress(StoreError):
                self._lease(_RENEW, LEASE_SECONDS)
        with suppress(StoreError):
            self._lease(_RENEW, 0.001)

    def release_lease(self) -> None:
        self._released.set()
        if self._renewer:
            self._renewer.join()
        self._renewer = None

    def scrub(self) -> None:
        with self.client() as redis:
            state = _at_rest(redis)
            if state["aof_enabled"]:
                redis.bgrewriteaof()
                state = _at_rest(redis)
            # A server that keeps nothing on disk must not be made to.
            if state.get("rdb_saves") or state.get("rdb_last_load_keys_loaded") or _saves_by_itself(redis):
                redis.bgsave()
                state = _at_rest(redis)
        if {state["aof_last_bgrewrite_status"], state["rdb_last_bgsave_status"]} != {"ok"}:
            raise StoreError(f"Redis at {self.client.name} could not rewrite its files. Its log says why.")

    def close(self) -> None:
        self.release_lease()
        self.client.close()


def send_changes(redis: Any, changes: Changes, token: str = "") -> Any:
    """`redis` may be a transaction. Values are set outright, so a repeat after a lost reply is safe."""
    # A full Redis lets a script go on once it has begun to write, so what adds data must come first.
    ordered = sorted(changes.items(), key=lambda change: change[1] is None)
    names = [name for (table, _), _ in ordered for name in (f"reid:{table}", f"reid:{table}:keys")]
    values = [part for (_, key), value in ordered for part in (key, value or b"")]
    return redis.eval(_WRITE, 1 + len(names), _LAST_WRITER, *names, token, *values)


def _saves_by_itself(redis: Any) -> bool:
    return bool(redis.config_get("save")["save"])


def _at_rest(redis: Any) -> dict[str, Any]:
    """Waits until no file is being written."""
    busy = "aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"
    while any(map((state := redis.info("persistence")).get, busy)):
        time.sleep(0.05)
    return dict(state)
