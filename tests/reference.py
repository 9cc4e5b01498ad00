"""R's answers, as fixtures/reference.R wrote them."""

import json

import pytest

from tests.conftest import FIXTURES

MADE_UP = FIXTURES / "made_up.csv"


def answers(name):
    return [json.loads(line) for line in (FIXTURES / "reference" / f"{name}.jsonl").read_text().splitlines()]


def each_answer(name):
    """Runs a test for each case, with lmfit's `arguments` and what R `expected`, as a small file and as a large one."""
    cases = []
    for case in answers(name):
        command, data, *rest = case["args"]
        cases.append(pytest.param([command, FIXTURES / data, *rest], case["expected"], id=" ".join(rest)))
    each_case = pytest.mark.parametrize(("arguments", "expected"), cases)
    return lambda test: pytest.mark.usefixtures("either_path")(each_case(test))
