"""Bounds on what tsmon reads, each far above real use. docs/sources.md lists them."""

MIB = 1 << 20

STATE_BYTES = 2048 * MIB
"""The largest state file: one of ten million entries. It is read in pieces."""
REFORMATTED_STATE_BYTES = 256 * MIB
"""The largest state that is not laid out as the Trainer writes it, and so is held whole."""
RECORD_BYTES = 16 * MIB
"""The largest log entry, line or tfevents record."""
ARGUMENTS_BYTES = 4 * MIB
"""The largest `training_args.bin`, `config.json` or settings file. Real ones take a few KB."""
NESTING = 16
METRICS = 5000
FOLDER_DEPTH = 12
FOLDERS = 20_000
"""The most folders that are searched below one PATH."""
FOLDER_ENTRIES = 50_000
LOGS_PER_FOLDER = 1000
