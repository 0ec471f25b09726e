"""`report -o` replaces only an empty file or an earlier report."""

import pytest

from tests.support.builders import SAMPLES, write_state

RUN = SAMPLES / "overfitting"
FIRST_RELEASE = """<!doctype html>
<html lang="en">
<head>
<meta name="generator" content="tsmon 0.1.0">
"""


@pytest.mark.parametrize("content", ['{"global_step": 5}', "<!doctype html>\n<p>mine", "\n"])
def test_another_file_is_left_as_it_is(tsmon, tmp_path, content):
    target, link = tmp_path / "mine.html", tmp_path / "link.html"
    target.write_text(content)
    link.symlink_to(target)
    for name in (target, link):
        status, _, err = tsmon("report", RUN, "-o", name)
        assert (status, target.read_text()) == (2, content)
        assert f"{name}: exists and is not a tsmon report" in err


@pytest.mark.parametrize("content", ["", FIRST_RELEASE])
def test_an_empty_file_or_a_report_is_replaced_again_and_again(tsmon, tmp_path, content):
    target = tmp_path / "report.html"
    target.write_text(content)
    target.chmod(0o600)
    assert [tsmon("report", RUN, "-o", target).status for _ in range(2)] == [0, 0]
    assert "</html>" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_dash_is_stdout_and_a_pdf_is_refused(tsmon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert tsmon("report", RUN, "-o", "-").out.startswith("<!doctype html>")
    status, _, err = tsmon("report", RUN, "-o", "report.pdf")
    assert (status, list(tmp_path.iterdir())) == (2, []) and "must end in .html" in err


@pytest.mark.parametrize(("names", "counted"), [("a", "1 run,"), ("ab", "2 runs,")])
def test_only_several_runs_are_said_to_lack_a_leaderboard(tsmon, tmp_path, names, counted):
    for name in names:
        write_state(tmp_path / name / "trainer_state.json", [{name: 1.0, "step": 1}])
    status, _, err = tsmon("report", tmp_path, "--no-attach", "-o", "out.HTM")
    assert (status, "no leaderboard" in err, counted in err) == (0, len(names) > 1, True)
