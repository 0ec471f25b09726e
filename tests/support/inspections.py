"""Judges the counts of a job's first steps."""

from pathlib import Path

from tsmon.formats.recorder_file import inspection_in
from tsmon.health.judge import judge
from tsmon.model.run import Run


def findings_of(**counts):
    """The findings by rule, for the fields of an `inside` record."""
    report = judge(Run(Path(), evidence=(inspection_in(counts),)), now=0)
    assert not report.run.problems
    return {finding.rule: finding for finding in report.findings}
