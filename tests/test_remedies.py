"""Advice can be followed: what each message suggests is taken from its text, and run."""

import re

import pytest

from tests.tables import write

ROWS = "y,x,w,g\n1,2,1,a\n3,5,2,b\n4,0,-1,a\n2,3,1,b\n7,9,3,a\n5,4,1,b\n"

# The file, the arguments after it, the error's code, a pattern that finds the advice, and the arguments that follow it.
REMEDIES = [
    (ROWS, ["y ~ log(x)"], "not_finite", r"--where '(.*)'", lambda advice: ["y ~ log(x)", "--where", advice]),
    (
        ROWS,
        ["y ~ x", "--weights", "w"],
        "negative_weight",
        r"--where '(.*)'",
        lambda advice: ["y ~ x", "--weights", "w", "--where", advice],
    ),
    (ROWS, ["y ~ x", "--robust"], "invalid_option", r"Use (--se \w+)", lambda advice: ["y ~ x", *advice.split()]),
]


@pytest.mark.parametrize(("content", "arguments", "code", "pattern", "mended"), REMEDIES)
def test_the_advice_works(lmfit, content, arguments, code, pattern, mended):
    data = write("d.csv", content.encode() if isinstance(content, str) else content)
    message = lmfit.error(data, *arguments)
    assert message.splitlines()[0].endswith(f"[{code}]")
    assert lmfit.out(data, *mended(re.search(pattern, message)[1]))
