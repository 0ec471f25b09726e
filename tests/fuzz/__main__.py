"""Coverage-guided fuzzing of one parser: `python -m tests.fuzz TARGET SECONDS`. Needs atheris.

An input that fails is written to tests/fuzz/finds/, where the tests replay it from then on.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

# atheris never frees the result of a comparison, and these compare arrays of 10,000 spacings.
UNGUIDED = ["tsmon.formats.steps.grids", "tsmon.formats.steps.solver"]

with atheris.instrument_imports(include=["tsmon"], exclude=UNGUIDED):
    from tests.fuzz import targets

name, seconds = sys.argv[1:3]
target = getattr(targets, name)
warnings.simplefilter("error", RuntimeWarning)
(finds := Path(__file__).with_name("finds")).mkdir(exist_ok=True)
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(targets.seeds()[target]):
        Path(corpus, str(number)).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1500", "-max_len=8192"]
    atheris.Setup([sys.argv[0], corpus, *limits, f"-artifact_prefix={finds}/{name}-"], target)
    atheris.Fuzz()
