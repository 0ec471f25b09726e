"""What ruff does not see: dense expressions, and a class name with two meanings."""

import ast
from collections import Counter, defaultdict
from pathlib import Path

from radon.complexity import cc_visit

SOURCES = sorted((Path(__file__).parents[1] / "tsmon").rglob("*.py"))
MOST_DECISIONS = 15
MOST_MODULES = 20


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


def test_no_two_public_classes_have_one_name():
    places = defaultdict(list)
    for path in SOURCES:
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(f"{path}:{node.lineno}")
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_no_folder_holds_too_many_modules():
    modules = Counter(path.parent for path in SOURCES if path.name != "__init__.py")
    crowded = {folder.name for folder, count in modules.items() if count > MOST_MODULES}
    assert crowded <= {"rules", "cli"}  # These have one for each rule, and for each command.
