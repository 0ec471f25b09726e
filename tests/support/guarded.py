"""`check --follow` on a thread of the test's, with a clock that the test can put forward."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.builders import wait_for
from tsmon.cli.common import settings_from
from tsmon.cli.follow import Follower
from tsmon.cli.parser import parse
from tsmon.monitor.monitor import Monitor


class Clock:
    ahead = 0.0

    def __call__(self):
        return time.time() + self.ahead


@contextmanager
def webhook():
    """A server on loopback. It answers with its `statuses` and then 200, and keeps what it took."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = http.statuses.pop(0) if http.statuses else 200
            if status == 200:
                http.delivered.append(body)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.statuses, http.delivered = [], []
        http.url = f"json://user:s3cret@127.0.0.1:{http.server_port}/s3cret"
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield http
        finally:
            http.shutdown()


class Check(Follower):
    """A follower that keeps its events, and its exit status once it has one."""

    def __init__(self, *arguments):
        self.events, self.snapshot, self.status = [], None, None
        super().__init__(*arguments)

    def follow(self):
        self.status = super().follow()

    def _publish(self, events):
        super()._publish(events)
        self.events += events

    def _take(self, snapshot):
        status = super()._take(snapshot)
        self.snapshot = snapshot
        return status

    @property
    def alerts(self):
        """Each as its run's name, and its rule, state or action."""
        return [
            f"{event.report.run.name}: {event.result.action}" if event.result else event.headline
            for event in self.events
            if event.alerts
        ]

    @property
    def reports(self):
        reports = self.snapshot.reports if self.snapshot and not self.snapshot.pending else ()
        return {report.run.name: report for report in reports if not report.run.loading}

    def until_run(self, name, condition=lambda _: True, seconds=30):
        def holds():
            report = self.reports.get(name)
            return report and condition(report) and report

        return wait_for(holds, seconds)

    def until_step(self, name, step, seconds=30):
        return self.until_run(name, lambda report: report.run.step == step, seconds)


@contextmanager
def checking(folder, *flags, clock=time.time, patience=30):
    arguments = parse(["check", str(folder), "--follow", "--interval", "0.05", *flags])
    settings = settings_from(arguments)
    check = Check(arguments, settings, clock)
    monitor = Monitor(arguments.paths, settings, clock=clock)
    thread = threading.Thread(target=check.follow, daemon=True)
    monitor.start(check.inbox.put, check.inbox.put)
    thread.start()
    try:
        wait_for(lambda: check.snapshot and not check.snapshot.pending)
        yield check
    finally:
        monitor.stop()
        check.inbox.put(None)
        thread.join()
        check.close(patience)
