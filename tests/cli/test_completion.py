"""`tsmon completion`, tried in a real bash."""

import subprocess

import pytest

PRESS_TAB = """
COMP_WORDS=(tsmon "$@")
COMP_CWORD=$#
_shtab_tsmon
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("che", "check checkpoints"),
        ("str", ""),
        ("check --fa", "--fail-on"),
        ("check --fail-on w", "warning"),
        ("check --ignore zero", "zero-loss zero-grad"),
        ("explain overf", "overfitting"),
        ("watch --mine out", "outputs"),
        ("keep out", "outputs"),
    ],
)
def test_bash_completes_commands_flags_rules_and_paths(tsmon, tmp_path, typed, offered):
    (tmp_path / "outputs").mkdir()
    script = tsmon("completion", "bash").out + PRESS_TAB
    command = ["bash", "-c", script, "bash", *typed.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (result.stdout.strip(), result.stderr) == (offered, "")


@pytest.mark.parametrize(("shell", "flag"), [("zsh", "--fail-on["), ("fish", "-l fail-on")])
def test_other_shells_get_a_script_in_their_own_syntax(tsmon, shell, flag):
    assert flag in tsmon("completion", shell).out


def test_bash_alone_falls_back_on_paths_and_each_command_is_described(tsmon):
    assert tsmon("completion", "bash").out.endswith("compopt -o default tsmon\n")
    zsh = tsmon("completion", "zsh").out
    assert ("compopt" in zsh, "--version" in zsh, "Print the table of runs" in zsh) == (
        *(False, True, True),
    )
