"""Passes that learn what scale(), poly(), knots and the like need to know of whole columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lmcli.engine.runner import Runner
from lmcli.engine.summaries import Each
from lmcli.errors import Unfittable
from lmcli.formula.evaluate import FUNCTIONS, Evaluator, function_of
from lmcli.formula.scope import Call, Learning, Probe, State
from lmcli.formula.tree import Node
from lmcli.formula.values import Numeric
from lmcli.readers.frame import Frame
from lmcli.sample.rows import Selector, refuse_infinite


def _probe(selector: Selector, probes: list[Probe], whole: Frame) -> Each[Any]:
    frame = selector.filtered(whole)
    scope = Evaluator(frame, selector.state)
    summaries = []
    for node, summarise, as_factor in probes:
        if as_factor:
            summaries.append(summarise(scope.factor(node)))
            continue
        value, positions = scope.column(node), frame.positions
        value = value if isinstance(value, Numeric) and value.values.ndim == 1 else scope.numeric(node)
        if value.missing is not None:
            present = np.flatnonzero(~value.missing)
            value, positions = value.take(present), positions[present]
        refuse_infinite(node, value, positions, frame)
        summaries.append(summarise(value.values) if len(positions) else None)
    return Each(tuple(summaries))


def learn(runner: Runner, selector: Selector, nodes: Sequence[Node]) -> State:
    """What the calls among the nodes learn from the rows that pass the filter. Independent calls share their passes."""
    state = dict(selector.state)
    selector = replace(selector, state=state)
    calls = (inner for node in nodes for inner in node.walk() if inner.kind == "call")
    waiting = {call.label: call for call in calls if call.label not in state and learns(call)}
    scope = Evaluator(runner.scan.empty_frame(), state) if waiting else None
    running: dict[str, tuple[Learning, Probe]] = {}

    def advance(label: str, learning: Learning, answer: Any) -> None:
        try:
            running[label] = learning, learning.send(answer)
        except StopIteration as finished:
            running.pop(label, None)
            state[label] = finished.value

    while scope and (waiting or running):
        for label, node in list(waiting.items()):
            inner = (inner.label for arg in node.args for inner in arg.walk() if inner.kind == "call")
            if not any(needed in waiting or needed in running for needed in inner):
                function = function_of(waiting.pop(label))
                assert function.learn
                advance(label, function.learn(Call(node, function.parameters, scope)), None)
        if running:
            found = runner.keeping().fold(partial(_probe, selector, [probe for _, probe in running.values()]))
            answers = found.summaries if found else [None] * len(running)
            for (label, (learning, probe)), answer in zip(list(running.items()), answers, strict=True):
                if answer is None:
                    raise Unfittable(
                        f"There are no usable rows: {probe.node.label} has no values, which {label} needs.", "no_rows"
                    )
                advance(label, learning, answer)
    return state


def state_without_rows(empty: Frame, nodes: Sequence[Node]) -> State | None:
    """None if a call needs to see the rows. Most that may do so need not, such as factor(x) with no labels."""
    state: dict[str, Any] = {}
    for call in reversed([inner for node in nodes for inner in node.walk() if learns(inner)]):
        function = function_of(call)
        assert function.learn
        try:
            next(function.learn(Call(call, function.parameters, Evaluator(empty, state))))
            return None
        except StopIteration as finished:
            state[call.label] = finished.value
    return state


def learns(call: Node) -> bool:
    return call.kind == "call" and call.text in FUNCTIONS and FUNCTIONS[call.text].learn is not None
