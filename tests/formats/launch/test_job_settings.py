"""What a script sets, read from its text and the words of its command."""

import pytest

from tsmon.formats.launch.job_settings import Script, from_script

STEPS = "p.add_argument('-s', '--save_steps', default=50)\n"
OUT = "p.add_argument('-o', dest='output_dir', default='base')\n"
DEFAULT_FOLDER = {"output_dir": "trainer_output"}
SCRIPTS = {
    "written out": ("SFTConfig('a', eval_steps=5)", "", {"output_dir": "a", "eval_steps": 5}, {}),
    "two keywords": ("SFTConfig(seed=1, output_dir='a')", "", {"output_dir": "a"}, {}),
    "first of two": ("SFTConfig('a', True)", "", {"output_dir": "a"}, {}),
    "in a module": ("trl.DPOConfig(output_dir='a')", "", {"output_dir": "a"}, {}),
    "no folder": ("SFTConfig()", "", DEFAULT_FOLDER, {}),
    "more keywords": ("SFTConfig(**more)", "", {}, {}),
    "another class": ("LoraConfig(output_dir='a')", "", {}, {}),
    "two calls": (f"{STEPS}SFTConfig('a')\nDPOConfig('b')", "", {}, {}),
    "two calls and a flag": (f"{STEPS}SFTConfig()\nDPOConfig()", "-s 7", {}, {"save_steps": 7}),
    "a variable": ("out = 'a'\nSFTConfig(out)", "", {"output_dir": "a"}, {}),
    "set twice": ("out = 'a'\nout = 'b'\nSFTConfig(out)", "", {}, {}),
    "also a parameter": ("out = 'a'\ndef f(out): SFTConfig(out)", "", {}, {}),
    "a default that is not passed": (STEPS, "", {"save_steps": 50}, {}),
    "a flag that is not passed": (STEPS, "-s 7", {}, {"save_steps": 7}),
    "a flag that is worked on": (
        f"{STEPS}SFTConfig(save_steps=int(args.save_steps))",
        "-s 7",
        DEFAULT_FOLDER,
        {"save_steps": 7},
    ),
    "an option of another name": (
        f"{STEPS}SFTConfig(eval_steps=args.save_steps)",
        "-s 7",
        DEFAULT_FOLDER,
        {"save_steps": 7, "eval_steps": 7},
    ),
    "a flag that the script replaces": (f"{OUT}args.output_dir = f()", "-o a", {}, {}),
    "a default that is replaced": (f"{OUT}p.set_defaults(seed=1, output_dir='a')", "", {}, {}),
    "another option is replaced": (f"{OUT}args.seed = 1", "", {"output_dir": "base"}, {}),
    "a field of the same name": (f"{OUT}self.output_dir = 1", "", {"output_dir": "base"}, {}),
    "a flag beside an unknown word": (OUT + STEPS, "-o a --other", {}, {"output_dir": "a"}),
    "a file of words": (f"{OUT}p.add_argument('data', nargs='*')", "a @more", {}, {}),
    "the same default twice": (OUT * 2, "", {"output_dir": "base"}, {}),
    "a default that is worked out": ("p.add_argument('--save_steps', default=n)", "", {}, {}),
    "a call that declares nothing": ("p.add('--save_steps', default=5)", "", {}, {}),
    "a class as the action": (
        f"{OUT}p.add_argument('--fast', help=text, action=BooleanOptionalAction)",
        "--fast -o a",
        {},
        {"output_dir": "a"},
    ),
    "an option that lacks its value": (OUT + STEPS, "-o -s 7", {}, {}),
    "a switch": (
        f"{OUT}p.add_argument('--long', action='store_const', const=9, dest='save_steps')",
        "--long",
        {"output_dir": "base"},
        {"save_steps": 9},
    ),
    "options that cannot be read": (
        f"{OUT}p.add_argument(n, dest='save_steps', default=5)\np.add_argument('-x', action='x')",
        "",
        {"output_dir": "base"},
        {},
    ),
    "help": (OUT, "-h", {}, {}),
    "too many words": (OUT, "-o a " * 501, {}, {}),
}


@pytest.mark.parametrize(("text", "command", "settings", "flags"), SCRIPTS.values(), ids=SCRIPTS)
def test_a_setting_is_known_only_if_the_text_and_the_command_fix_it(text, command, settings, flags):
    assert from_script(text, command.split()) == Script(settings, flags, uses_trainer=False)


def test_a_script_that_cannot_be_parsed_still_tells_that_it_trains():
    text = "from transformers import Trainer\nTrainer(output_dir='a'"
    assert from_script(text) == Script({}, {}, uses_trainer=True)
