"""Which hyperparameters runs differ in."""

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import points, report_of
from tsmon.query.hyperparameters import (
    comparable,
    differing,
    format_value,
    hyperparameters,
    is_part_of_a_setting,
    varied,
)


def with_rates(*logged, **arguments):
    return report_of("run", points(logged, "learning_rate"), arguments=arguments)


def test_a_stated_rate_comes_before_the_logged_one_and_paths_are_left_out():
    stated = with_rates(3, 2, learning_rate=4, output_dir="out", seed=1)
    assert hyperparameters(stated.run) == {"learning_rate": 4, "seed": 1}
    assert hyperparameters(with_rates(3, 2).run) == {"learning_rate": 3}
    assert hyperparameters(with_rates().run) == {}


def test_a_setting_is_what_changes_the_model():
    others = "seed data_seed output_dir greater_is_better logging_steps eval_strategy save_steps"
    assert list(filter(is_part_of_a_setting, ["lora_r", *others.split()])) == ["lora_r"]


@pytest.mark.parametrize(
    ("reports", "shown"),
    [
        ([with_rates(1, 8, NAN, 7, 5), with_rates(learning_rate=10.05)], ["~10.05", "10.05"]),
        ([with_rates(1, 8, 7, 5), with_rates(learning_rate=10.2)], ["~8", "10.2"]),
        ([with_rates(8, 7, 6, 1), with_rates(learning_rate=10)], ["~8", "10"]),
        ([with_rates(8, 8), with_rates(8.14, 8.14)], ["~8.1", "~8.1"]),
        ([with_rates(8, 8), with_rates(8.2, 8.2)], ["~8", "~8.2"]),
        ([with_rates(8, 1, learning_rate=8), with_rates(learning_rate=10)], ["8", "10"]),
        ([with_rates(learning_rate=8), with_rates(8, 1), with_rates(20, 19)], ["8", "~8", "~20"]),
        ([with_rates(learning_rate="auto"), with_rates(8, 7)], ["auto", "~8"]),
    ],
    ids=[
        *("within a fall of the peak", "beyond it", "a later fall does not count"),
        *("within the rounding", "beyond that", "a stated rate stays", "three runs", "a text"),
    ],
)
def test_an_estimate_takes_a_higher_rate_that_it_could_be(reports, shown):
    assert [format_value(values["learning_rate"]) for values in comparable(reports)] == shown


def test_the_rate_leads_what_differs_and_a_missing_value_is_no_difference():
    first = {"seed": 1, "optim": "sgd", "bf16": True, "learning_rate": 1}
    assert differing([first, {"seed": 2, "bf16": True, "learning_rate": 2}]) == [
        "learning_rate",
        "seed",
    ]


def test_what_is_varied_is_known_of_most_runs_and_is_no_bookkeeping():
    runs = [with_rates(seed=n, beta=n, lora_r=n, transformers_version=str(n)) for n in (1, 2)]
    runs += [with_rates(seed=3, beta=3, transformers_version="3"), with_rates()]
    assert varied(runs) == ["seed", "beta"]
