"""How long the monitor rests between pieces of work, so that it stays cheap beside a job."""

_SHARE = 0.06
_BURST_SECONDS = 0.15
# Work waits this many times its own cost before it is done again, which bounds its share of a core.
_UPDATE_REST_FACTOR = 3
_TICK_REST_FACTOR = 300
# The longest that an update waits: while loading, and in any case.
_LONGEST_LOADING_REST = 0.2
_LONGEST_UPDATE_REST = 5.0


def rest_after_update(cost: float, *, is_loading: bool) -> float:
    """Return the seconds that news waits after an update which took `cost` seconds."""
    longest = _LONGEST_LOADING_REST if is_loading else _LONGEST_UPDATE_REST
    return min(_UPDATE_REST_FACTOR * cost, longest)


def rest_after_tick(cost: float) -> float:
    """Return the seconds until the runs' statuses are held against the clock again."""
    return _TICK_REST_FACTOR * cost


class Budget:
    """Holds the whole process, painting included, near a share of a core.

    It does so by spacing out the polls of runs that log fast. News after a calm never waits.
    """

    def __init__(self, longest_rest: float) -> None:
        self._longest_rest = longest_rest
        self._debt = self._now = self._cpu = 0.0

    def reset(self, now: float, cpu: float) -> None:
        """Forgive the CPU time used so far, as that of loading."""
        self._debt, self._now, self._cpu = 0.0, now, cpu

    def rest(self, now: float, cpu: float) -> float:
        """Return the seconds until the next poll, given the clock and the process's CPU time."""
        debt = self._debt + cpu - self._cpu - _SHARE * (now - self._now)
        self._debt = min(max(0.0, debt), _BURST_SECONDS + _SHARE * self._longest_rest)
        self._now, self._cpu = now, cpu
        return max(0.0, self._debt - _BURST_SECONDS) / _SHARE
