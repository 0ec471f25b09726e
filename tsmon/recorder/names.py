"""The names that the recorder and the rest of tsmon share."""

VERSION = 1
FOLDER = "_tsmon"
"""tsmon's folder in the output folder. `push_to_hub` leaves out names that begin with `_`."""
KEPT = "kept"
"""Copies of checkpoints are called `kept-STEP` in that folder, and `RUN-kept-STEP` elsewhere."""
FILE_PATTERN = "_tsmon-*.jsonl"
POINTER_ENDING = ".pointer"
"""Ends the name of the file that tells the recent runs where `tsmon run` has put a recording."""
SAVE, STOP = "save", "stop"
"""A request is an empty file, named like the first rank's recording with one of these endings."""

MODE_VARIABLE = "TSMON_RECORDER"
RECORD, CONTROL = "record", "control"
PREFLIGHT_VARIABLE = "TSMON_PREFLIGHT"
"""Names the pipe on which `tsmon run --preflight` waits for the job's counts."""
BOOT_FOLDER_ENDING = "/recorder/boot"
NVML_VARIABLE = "TSMON_NVML_FILE"
ENABLED_PACKAGE = "_tsmon_enabled"
"""The copy of the recorder that `tsmon enable` makes. It holds a copy of the NVML binding too."""
NVML_COPY = "pynvml.py"

LOADING, TRAINING, EVALUATING, SAVING = "loading", "training", "evaluating", "saving"
DATA, COMPUTE, OPTIMIZER, OTHER = "data", "compute", "optimizer", "other"
TIME_USES = (DATA, COMPUTE, OPTIMIZER, EVALUATING, SAVING, OTHER)
