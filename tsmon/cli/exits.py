"""The exit statuses. Scripts rely on them, so they never change."""

import signal

OK = 0
FAILED = 1
"""There is a finding, or no such checkpoint, or an alert, a copy or a request has failed."""
UNUSABLE = 2
"""A flag, a setting, a PATH or a run cannot be used."""
INTERNAL_ERROR = 70

# As a shell reports a process that one of these signals has ended.
BY_SIGNAL = 128
INTERRUPTED = BY_SIGNAL + signal.SIGINT
PIPE_CLOSED = BY_SIGNAL + signal.SIGPIPE
TERMINATED = BY_SIGNAL + signal.SIGTERM

# As a shell reports a command that it cannot start.
COMMAND_NOT_STARTED = 126
COMMAND_NOT_FOUND = 127
