"""The exit statuses. Scripts rely on them, so they never change."""

import signal

OK = 0
FAILED = 1
"""There is a finding, or no such checkpoint, or the test alert was not delivered."""
UNUSABLE = 2
"""A flag, a setting, a PATH or a run cannot be used."""
INTERNAL_ERROR = 70

# As a shell reports a process that one of these signals has ended.
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + signal.SIGPIPE
TERMINATED = 128 + signal.SIGTERM
