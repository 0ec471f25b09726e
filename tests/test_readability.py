"""What ruff's measure of complexity does not see: conditional expressions and comprehensions."""

import ast
from pathlib import Path

from radon.complexity import cc_visit

SOURCES = sorted((Path(__file__).parents[1] / "tsmon").rglob("*.py"))
MOST_DECISIONS = 15


def test_no_function_makes_too_many_decisions():
    dense = [
        f"{path}:{block.lineno} {block.name} scores {block.complexity}"
        for path in SOURCES
        for block in cc_visit(path.read_text())
        if block.letter != "C" and block.complexity > MOST_DECISIONS
    ]
    assert dense == []


def conditionals_in(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.IfExp)]


def test_no_conditional_expression_holds_another():
    nested = [
        f"{path}:{node.lineno}"
        for path in SOURCES
        for node in conditionals_in(ast.parse(path.read_text()))
        if len(conditionals_in(node)) > 1
    ]
    assert nested == []
