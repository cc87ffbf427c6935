"""The Redis store. A table is a hash of values, with a sorted set of its keys and one for each index."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.gallery.redis_client import RedisClient
from pipeline.gallery.redis_snapshot import WRITES, RedisReads, read_consistently
from pipeline.gallery.store import LEASE_SECONDS, Changes, NotLeader, Result, Snapshot, StoreError

# A full Redis refuses a script's first write if it adds data, and none after it.
_EVEN_IF_FULL = "redis.call('DEL', 'reid:room')"
# The lease may lapse, as when Redis restarts. That is harmless unless another writer has come since,
# so the test for writing is to be the last one who took it.
_TAKE = f"""
if (redis.call('GET', 'reid:lease') or ARGV[1]) ~= ARGV[1] then return 0 end
{_EVEN_IF_FULL}
redis.call('PSETEX', 'reid:lease', ARGV[2], ARGV[1])
redis.call('SET', 'reid:writer', ARGV[1])
return 1
"""
_RENEW = f"""
if redis.call('GET', 'reid:writer') ~= ARGV[1] then return 0 end
{_EVEN_IF_FULL}
redis.call('PSETEX', 'reid:lease', ARGV[2], ARGV[1])
"""
_RELEASE = "if redis.call('GET', 'reid:lease') == ARGV[1] then redis.call('DEL', 'reid:lease') end"
# Takes the writer's token, a plan, and each row's value. Values are set outright, so a repeat is safe.
_WRITE = f"""
local token, plan = ARGV[1], cjson.decode(ARGV[2])
if token ~= '' and redis.call('GET', 'reid:writer') ~= token then return 0 end
if plan.growing then redis.call('SET', 'reid:room', '') end
{_EVEN_IF_FULL}
for i, row in ipairs(plan.rows) do
  local name, key, positions, value = 'reid:' .. row[1], row[2], row[3], ARGV[i + 2]
  if value == '' then
    redis.call('HDEL', name, key)
    redis.call('ZREM', name .. ':keys', key)
  elseif redis.call('HSET', name, key, value) == 1 then
    redis.call('ZADD', name .. ':keys', 0, key)
  end
  local before = positions and (redis.call('HGET', name .. ':positions', key) or '{{}}')
  if before ~= positions then
    local old, new = cjson.decode(before), cjson.decode(positions)
    for index, position in pairs(old) do
      if new[index] ~= position then redis.call('ZREM', name .. ':by:' .. index, position) end
    end
    for index, position in pairs(new) do
      if old[index] ~= position then redis.call('ZADD', name .. ':by:' .. index, 0, position) end
    end
    if positions == '{{}}' then redis.call('HDEL', name .. ':positions', key)
    else redis.call('HSET', name .. ':positions', key, positions) end
  end
end
for _, command in ipairs(plan.commands) do redis.call(unpack(command)) end
if token ~= '' and #plan.rows > 0 then redis.call('INCR', '{WRITES}') end
return 1
"""


class RedisStore(RedisReads):
    def __init__(self, url: str) -> None:
        super().__init__(RedisClient(url))
        self.file: Path | None = None
        self._token, self._released = secrets.token_hex(16), threading.Event()
        self._renewer: threading.Thread | None = None
        self.client.refuse_unfit()

    def read(self, reader: Callable[[Snapshot], Result]) -> Result:
        return read_consistently(self.client, reader)

    def write(self, changes: Changes, growing: bool = False) -> None:
        if not self._send(self._token, changes, (), growing):
            raise NotLeader(
                f"This process does not hold the lease on the gallery at {self.client.name}: another has "
                "taken it, or Redis has lost its data."
            )

    def post(self, changes: Changes, commands: Sequence[Sequence[str]] = (), growing: bool = False) -> None:
        """Writes without the lease, and runs any `commands` in the same step."""
        self._send("", changes, commands, growing)

    def _send(self, token: str, changes: Changes, commands: Sequence[Sequence[str]], growing: bool) -> Any:
        rows = [
            (
                table.name,
                key,
                bool(table.indexes) and json.dumps(table.positions(key, value) if value else {}),
            )
            for (table, key), value in changes.items()
        ]
        plan = json.dumps({"rows": rows, "commands": commands, "growing": growing})
        with self.client() as redis:
            return redis.eval(_WRITE, 0, token, plan, *(value or b"" for value in changes.values()))

    def try_lease(self) -> bool:
        taken = bool(self._lease(_TAKE, LEASE_SECONDS))
        if taken and self._renewer is None:
            self._released.clear()
            self._renewer = threading.Thread(target=self._keep_lease, daemon=True)
            self._renewer.start()
        return taken

    def _lease(self, script: str, seconds: float) -> Any:
        with self.client() as redis:
            return redis.eval(script, 0, self._token, round(1000 * seconds))

    def _keep_lease(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 3):
            with suppress(StoreError):
                self._lease(_RENEW, LEASE_SECONDS)
        with suppress(StoreError):
            self._lease(_RELEASE, 0)

    def release_lease(self) -> None:
        self._released.set()
        if self._renewer:
            self._renewer.join()
        self._renewer = None

    def scrub(self) -> list[str]:
        with self.client() as redis:
            state = _at_rest(redis)
            if state["aof_enabled"]:
                redis.bgrewriteaof()
                state = _at_rest(redis)
            replicas = redis.info("replication")["connected_slaves"]
            # A server that keeps nothing on disk must not be made to. Serving a replica may leave a file.
            saved = state.get("rdb_saves") or state.get("rdb_last_load_keys_loaded")
            if saved or redis.config_get("save")["save"]:
                redis.bgsave()
                state = _at_rest(redis)
        if {state["aof_last_bgrewrite_status"], state["rdb_last_bgsave_status"]} != {"ok"}:
            raise StoreError(f"Redis at {self.client.name} could not rewrite its files. Its log says why.")
        return ["the files of Redis's replicas (run BGREWRITEAOF and BGSAVE on each)"] if replicas else []

    def close(self) -> None:
        self.release_lease()
        self.client.close()


def _at_rest(redis: Any) -> dict[str, Any]:
    """Waits until no file is being written."""
    busy = "aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"
    while any(map((state := redis.info("persistence")).get, busy)):
        time.sleep(0.02)
    return dict(state)
