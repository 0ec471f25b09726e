"""Spaces out the polls of runs that log faster than is worth showing."""

_SHARE = 0.06
_BURST_SECONDS = 0.15


class Budget:
    """Holds the whole process, painting included, near a share of a core.

    News after a calm never waits.
    """

    def __init__(self, longest_rest: float) -> None:
        self._longest_rest = longest_rest
        self._debt = self._now = self._cpu = 0.0

    def reset(self, now: float, cpu: float) -> None:
        self._debt, self._now, self._cpu = 0.0, now, cpu

    def rest(self, now: float, cpu: float) -> float:
        """The seconds to wait after an update, given the clock and the process's CPU time."""
        debt = self._debt + cpu - self._cpu - _SHARE * (now - self._now)
        self._debt = min(max(0.0, debt), _BURST_SECONDS + _SHARE * self._longest_rest)
        self._now, self._cpu = now, cpu
        return max(0.0, self._debt - _BURST_SECONDS) / _SHARE
