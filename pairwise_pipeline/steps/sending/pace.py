"""How many live calls may be in flight, and when the next may start."""

import time

# A flex place that was turned away waits at most this many times its first pause.
_LONGEST_REST = 12


class Pace:
    """The number of calls is halved when the server is busy, and regained slowly."""

    def __init__(self, most: int, base_wait: float) -> None:
        self._most, self._base_wait = most, base_wait
        self.limit, self.resume_at, self._slowed_at = float(most), 0.0, -1.0
        # How often it has slowed down since the server last answered.
        self.slowdowns = 0

    def room(self) -> int:
        return int(self.limit) if time.monotonic() >= self.resume_at else 0

    def speed_up(self) -> None:
        self.limit, self.slowdowns = min(self.limit + 0.1 / self.limit, self._most), 0

    def slow_down(self, asked_at: float, retry_after: float | None) -> None:
        now = time.monotonic()
        # Calls that were already under way do not count against the new limit.
        if asked_at > self._slowed_at:
            self.limit, self._slowed_at, self.slowdowns = max(self.limit / 2, 1), now, self.slowdowns + 1
        pause = self._base_wait * 2 ** max(self.slowdowns - 1, 0) if retry_after is None else retry_after
        self.resume_at = max(self.resume_at, now + pause)


class FlexPace:
    """Flex turns single calls away all the time. Only such a call's place rests, and the others go on."""

    def __init__(self, most: int, base_wait: float) -> None:
        self._most, self._base_wait, self._resting_until = most, base_wait, list[float]()
        self._refusals, self.answered_at = 0, time.monotonic()

    @property
    def resume_at(self) -> float:
        return min(self._resting_until, default=0.0)

    def room(self) -> int:
        self._resting_until = [until for until in self._resting_until if until > time.monotonic()]
        return self._most - len(self._resting_until)

    def speed_up(self) -> None:
        self._refusals, self.answered_at = 0, time.monotonic()

    def slow_down(self, asked_at: float, retry_after: float | None) -> None:
        # The pause grows each time that every place has been turned away with no answer in between.
        pause = self._base_wait * min(1 + self._refusals // self._most, _LONGEST_REST)
        self._resting_until.append(time.monotonic() + max(pause, retry_after or 0))
        self._refusals += 1
