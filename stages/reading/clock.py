"""Gives a live stream's frames their true times."""

import math
import time
from collections.abc import Iterator

import av

# A stream whose stamps are this far from where they were expected is anchored again.
_LONGEST_DRIFT = 5.0
_LONGEST_BACKLOG, _MOST_HELD = 30.0, 2000
_SILENCE_HALF_LIFE = 20.0
# A correction shortens each step by at most this share, so that nobody seems to leap.
_SLEW = 0.2
_CHECK_SECONDS, _WORST_RATE = 3.0, 0.1
_WALL_CLOCK_STEP = 0.5
_PROMPT = 0.2


class LiveClock:
    """Anchors a stream's stamps to the monotonic clock, and that to UTC.

    Attributes:
        rate: how fast the stamps have lately run against real time, or None if that is not known.
        trusts_stamps: False while frames are stamped on arrival, because that rate is wrong.
    """

    def __init__(self) -> None:
        self._last, self._to_utc = -math.inf, time.time() - time.monotonic()
        self.reconnect()

    def reconnect(self) -> None:
        self._offset: float | None = None
        self._stamp = self._silence = 0.0
        self._checked: tuple[float, float] | None = None
        self._least_lag = math.inf
        self.rate: float | None = None
        self.trusts_stamps = True

    @property
    def patience(self) -> float:
        """How old a frame may be without our being behind. Frames that come in bursts are old on arrival."""
        return 2.5 * self._silence

    def watch(self, packets: Iterator[av.Packet], segmented: bool) -> Iterator[av.Packet]:
        """Passes packets on, and learns how they come.

        A stream often begins with a backlog. That is held until a packet has to be waited for, which shows
        where the present is. A `segmented` stream is then still a whole segment behind it.
        """
        held: list[av.Packet] = []
        stamps: list[float] = []
        asked = time.monotonic()
        for packet in packets:
            held.append(packet)
            stamps += [] if packet.pts is None else [float(packet.pts * packet.time_base)]
            backlog, waited = stamps[-1] - stamps[0] if stamps else 0, time.monotonic() - asked
            fresh = len(held) > 1 and waited > (0.5 if segmented else 0.01)
            if fresh or not 0 <= backlog < _LONGEST_BACKLOG or len(held) == _MOST_HELD:
                break
            asked = time.monotonic()
        if stamps and 0 <= backlog < _LONGEST_BACKLOG:
            behind = backlog if segmented else min(backlog, waited) * (waited > 1)
            self._offset, self._stamp = time.monotonic() - stamps[-1] - behind, stamps[0]
            self._silence = max(backlog / 2, behind)
        yield from held
        held.clear()
        came = asked = time.monotonic()
        for packet in packets:
            before, came = came, time.monotonic()
            self._silence = max(came - asked, self._silence * 0.5 ** ((came - before) / _SILENCE_HALF_LIFE))
            yield packet
            asked = time.monotonic()

    def time_of(self, stamp: float | None, now: float, excused: float = 0) -> float:
        """Gives a frame's time by the monotonic clock, which reads `now`. These times only ever advance.

        A frame that is late by up to `excused` seconds may have waited for us, so the stamps are not blamed.
        """
        moment = now if stamp is None else self._anchored(stamp, now, excused)
        self._last = max(moment if self.trusts_stamps else now, self._last + 1e-3)
        return self._last

    def utc(self, moment: float) -> float:
        """A monotonic time as seconds since 1970. It follows the machine's clock when that is set."""
        if abs((present := time.time() - time.monotonic()) - self._to_utc) > _WALL_CLOCK_STEP:
            self._to_utc = present
        return moment + self._to_utc

    def _anchored(self, stamp: float, now: float, excused: float) -> float:
        step, self._stamp = stamp - self._stamp, stamp
        lag = math.inf if self._offset is None else now - stamp - self._offset
        jumped = abs(step) > _LONGEST_DRIFT
        if self._offset is not None and self.trusts_stamps and not jumped and _PROMPT < lag <= excused:
            self._checked = None
            return stamp + self._offset
        if self._offset is None or (jumped and abs(lag) > 1) or abs(lag) > _LONGEST_DRIFT + self.patience:
            self._offset, lag = now - stamp, 0
        elif lag < 0:
            # No frame comes from the future, so the smallest delay seen is nearest the truth.
            self._offset += max(lag, -_SLEW * max(step, 0))
        if self._checked is None or jumped:
            self._checked, self._least_lag = (stamp, now), math.inf
        self._least_lag = min(self._least_lag, lag)
        stamped, passed = stamp - self._checked[0], now - self._checked[1]
        if passed > _CHECK_SECONDS + 4 * self.patience:
            self.rate = stamped / passed
            self.trusts_stamps = abs(stamped - passed) < _WORST_RATE * passed + self.patience
            if not self.trusts_stamps:
                self._offset = now - stamp
            elif self._least_lag > 0.5 + self.patience:
                self._offset += self._least_lag
            self._checked = None
        return stamp + self._offset
