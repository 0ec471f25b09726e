import pkgutil

import pytest

from tsmon.health import manual, rules
from tsmon.health.rules import MODULES, RULES


def rows(lines):
    return ["".join(span.text for span in line) for line in lines]


def test_every_module_is_listed_and_holds_the_rule_of_its_name():
    assert sorted(MODULES) == sorted(module.name for module in pkgutil.iter_modules(rules.__path__))
    assert sorted(RULES) == sorted(module.replace("_", "-") for module in MODULES)


@pytest.mark.parametrize("name", RULES)
def test_every_rule_has_a_page_and_follows_only_rules_that_exist(name):
    sections = manual.read_page(name).paragraphs
    assert {"Fires on", "What to do"} <= {section.heading for section in sections}
    assert all(section.text for section in sections)
    assert "{" not in RULES[name].page, "the page must be an f-string"
    assert set(RULES[name].follows) <= set(RULES)


def test_a_page_gives_the_rules_numbers(tsmon):
    text = " ".join(tsmon("explain", "loss-spike").out.split())
    assert "if it is 20% above the highest of the last 100 logs" in text


def test_a_page_explains_only_the_terms_that_it_uses():
    text = " ".join(rows(manual.page("exploding-grad", 200)))
    assert "Block: 5 logs in a row" in text
    assert "Noise:" not in text
    assert "Terms" not in rows(manual.page("mixed-runs", 200))


@pytest.mark.parametrize(("width", "beside"), [(69, False), (70, True)])
def test_a_narrow_index_puts_each_summary_below_its_name(width, beside):
    (row,) = (row for row in rows(manual.index(width)) if row.startswith("zero-loss"))
    assert ("The training loss" in row) == beside


def test_the_markdown_gives_each_page_under_its_name():
    summary, paragraphs = manual.read_page("double-bos")
    assert RULES["double-bos"].page.split()[:3] == summary.split()[:3]
    bullets = "\n".join(f"- **{heading}:** {text}" for heading, text in paragraphs)
    assert f"## double-bos\n\n{summary}\n\n{bullets}\n" in manual.markdown()
