"""The absorbed effects in a model file."""

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats
from lmcli.estimators.level_effects import LevelEffects, TermEffects
from lmcli.estimators.saved.values import Damage, matrix, matrix_record, texts, typed
from lmcli.formula.design import Design
from lmcli.formula.terms import AbsorbedTerm
from lmcli.reports import Record


def _move_record(move: Floats) -> object:
    return matrix_record(move) if move.any() else None


def effects_record(effects: LevelEffects) -> Record:
    terms = [
        {
            "term": own.term.label,
            "levels": [names.to_pylist() for names in own.levels],
            "estimates": matrix_record(own.estimates),
            "move": _move_record(own.move),
            "aliased_move": _move_record(own.aliased_move),
        }
        for own in effects.terms
    ]
    return {"terms": terms, "aliased_move": _move_record(effects.aliased_move[None])}


def _read_move(stored: object, width: int, height: int) -> Floats:
    return np.zeros((height, width)) if stored is None else matrix(stored, width, height)


def _read_term(term: AbsorbedTerm, stored: Record) -> TermEffects:
    levels = list(map(texts, typed(stored["levels"], list)))
    if stored["term"] != term.label or len(levels) != len(term.factors):
        raise Damage("its absorbed effects do not match its formula")
    shape = len(levels[0]), 1 + len(term.slopes)
    if not 0 < len({*zip(*levels, strict=True)}) == shape[0]:
        raise Damage(f"the levels of {term.label} repeat or are lacking")
    names = tuple(pa.array(own, pa.string()) for own in levels)
    moves = (_read_move(stored[key], *shape) for key in ("move", "aliased_move"))
    return TermEffects(term, names, matrix(stored["estimates"], *shape), *moves)


def read_effects(content: Record, design: Design) -> LevelEffects:
    terms = map(_read_term, design.formula.absorbed, typed(content["terms"], list), strict=True)
    return LevelEffects(tuple(terms), _read_move(content["aliased_move"], design.width, 1)[0])
