"""`tsmon watch HOST:PATH` through a real sshd on loopback, behind a relay that adds a delay."""

import contextlib
import socket
import statistics
import sys
import threading
import time
from queue import SimpleQueue

from benchmarks import data
from benchmarks.probes import REPEATS, drain, first_chart
from tests.support.real_sshd import Sshd
from tests.support.terminal import Terminal

ROUND_TRIP_SECONDS = 0.04
RUNS, STEPS = 50, 1000
SETTLING_SECONDS, IDLE_SECONDS = 5, 60
SLOW_HOST = "slow"


class Relay:
    """It holds each piece back for half a round trip, and counts the bytes of both directions."""

    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.sizes = []
        _start(self._accept)

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            time.sleep(ROUND_TRIP_SECONDS)  # TCP's handshake.
            server = socket.create_connection(("127.0.0.1", self._server_port))
            for source, target in ((client, server), (server, client)):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                pieces = SimpleQueue()
                _start(self._take, source, pieces)
                _start(_deliver, pieces, target)

    def _take(self, source, pieces):
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 16):
                self.sizes.append(len(piece))
                pieces.put((time.monotonic() + ROUND_TRIP_SECONDS / 2, piece))
        pieces.put(None)


def _deliver(pieces, target):
    with contextlib.suppress(OSError):
        while delayed := pieces.get():
            due, piece = delayed
            time.sleep(max(0.0, due - time.monotonic()))
            target.sendall(piece)
        target.shutdown(socket.SHUT_WR)


def _start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def watch(sshd):
    command = [sys.executable, "-m", "tsmon", "watch", f"{SLOW_HOST}:{data.states(RUNS, STEPS)}"]
    return Terminal(command, (160, 45), HOME=str(data.WORK), PATH=sshd.path)


def all_runs(screen):
    return screen.wait_for(f"{RUNS} runs")


def main():
    with Sshd() as sshd:
        relay = Relay(sshd.port)
        sshd.add_host(SLOW_HOST, Port=relay.port)
        first_charts, complete = [], []
        for _ in range(REPEATS):
            with watch(sshd) as screen:
                first_charts.append(first_chart(screen))
                complete.append(all_runs(screen))
        print(f"| First chart, {RUNS} runs | {statistics.median(first_charts):.2f} s | 3 s |")
        print(f"| All of them listed | {statistics.median(complete):.2f} s | |")

        relay.sizes.clear()
        with watch(sshd) as screen:
            all_runs(screen)
            drain(screen, SETTLING_SECONDS)
            loaded = sum(relay.sizes)
            drain(screen, IDLE_SECONDS)
            idle = sum(relay.sizes) - loaded
        print(f"| Traffic to load them | {loaded / 1000:.0f} KB | |")
        print(f"| Traffic while idle | {60 * idle / IDLE_SECONDS:.0f} bytes a minute | 1,000 |")


if __name__ == "__main__":
    main()
