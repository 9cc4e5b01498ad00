"""From the scale of a left side such as log(price) back to that of its column."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.formula.scope import Call
from lmcli.formula.tree import Node
from lmcli.reports import Note

type Inverse = Callable[[Floats], Floats]


def _squared(roots: Floats) -> Floats:
    """No value has a negative root, and squaring one would put a lower limit above its prediction."""
    return np.square(roots.clip(min=0))


_INVERSES: frozendict[str, Inverse] = frozendict(
    log=np.exp, log2=np.exp2, log10=partial(np.power, 10.0), log1p=np.expm1, sqrt=_squared
)


def inverse_of(response: Node) -> Inverse | None:
    """None unless the left side is one of a few rising functions of a column."""
    call = response.bare
    if call.kind != "call" or (name := call.text.removeprefix("np.")) not in _INVERSES:
        return None
    given, _ = Call.arguments(call, ("x", "base"))
    if given["x"].bare.kind != "name":
        return None
    if "base" not in given:
        return _INVERSES[name]
    base = float(given["base"].text) if given["base"].kind == "number" else 0.0
    return partial(np.power, base) if base > 1 else None


def scale_notes(response: Node) -> list[Note]:
    if response.bare.kind == "name" or inverse_of(response):
        return []
    return [Note("transformed_response", f"Predictions are of {response.label}, and on that scale.")]
