from queue import SimpleQueue
from threading import Semaphore, current_thread

from tsmon.worker import Worker


def test_wakes_during_the_work_lead_to_one_more_call():
    calls, may_return = SimpleQueue(), Semaphore(0)

    def work():
        calls.put("work")
        may_return.acquire()

    worker = Worker("test", work, lambda: calls.put("clean-up"))
    worker.wake()
    assert calls.get(timeout=30) == "work"
    assert not worker.is_outdated
    for _ in range(5):
        worker.wake()
    assert worker.is_outdated
    may_return.release()
    assert calls.get(timeout=30) == "work"
    assert not worker.is_outdated
    worker.stop()
    may_return.release()
    assert calls.get(timeout=30) == "clean-up"


def test_a_worker_starts_at_the_first_wake_unless_it_was_stopped_and_never_holds_up_the_exit():
    threads = SimpleQueue()
    stopped, worker = (Worker(name, lambda: threads.put(current_thread())) for name in "ab")
    stopped.stop()
    stopped.wake()
    worker.wake()
    thread = threads.get(timeout=30)
    worker.stop()
    thread.join(30)
    assert (thread.name, thread.daemon, thread.is_alive()) == ("b", True, False)
    assert threads.empty()
