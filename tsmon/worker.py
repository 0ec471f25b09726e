"""A thread that does its work again on request, where only the latest request matters."""

import threading
from collections.abc import Callable


class Worker:
    """Calls `work` on a thread of its own after each `wake`.

    Wakes that come while it works lead to one more call, so requests never queue up. The owner
    keeps its latest request in an attribute, and `work` reads it from there. The thread is a
    daemon, and starts at the first wake. It calls `clean_up` last.
    """

    def __init__(
        self, name: str, work: Callable[[], object], clean_up: Callable[[], object] = lambda: None
    ) -> None:
        self.is_stopped = False
        self._work = work
        self._clean_up = clean_up
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._starting = threading.Lock()

    @property
    def is_outdated(self) -> bool:
        """Whether a wake or a stop has come since the current call of `work` began."""
        return self._woken.is_set()

    def wake(self) -> None:
        """Have the work done once more, and return at once. Any thread may call this."""
        self._woken.set()
        with self._starting:
            if self._thread.ident is None and not self.is_stopped:
                self._thread.start()

    def stop(self) -> None:
        """End the thread after the current call of `work`, without waiting for it."""
        self.is_stopped = True
        self._woken.set()

    def _run(self) -> None:
        while self._woken.wait():
            self._woken.clear()
            if self.is_stopped:
                break
            self._work()
        self._clean_up()
