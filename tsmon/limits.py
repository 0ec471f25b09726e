"""Bounds on what tsmon reads, each far above real use. docs/sources.md lists them."""

MIB = 1 << 20

STATE_BYTES = 2048 * MIB
"""A state file of ten million entries. It is read in pieces."""
REFORMATTED_STATE_BYTES = 256 * MIB
"""A state that is not laid out as the Trainer writes it has to be held whole."""
RECORD_BYTES = 16 * MIB
"""One log entry, line or tfevents record."""
ARGUMENTS_BYTES = 4 * MIB
"""`training_args.bin`, `config.json` and the settings file; real ones take a few KB."""
NESTING = 16
METRICS = 5000
FOLDER_DEPTH = 12
FOLDERS = 20_000
"""Folders searched below one PATH."""
FOLDER_ENTRIES = 50_000
LOGS_PER_FOLDER = 1000
