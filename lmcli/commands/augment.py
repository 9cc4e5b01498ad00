"""lmfit augment"""

from functools import partial
from typing import Any, Unpack

import numpy as np

from lmcli.commands.arguments import Arguments
from lmcli.commands.extend import Piece, RowKeywords, row_output
from lmcli.commands.keywords import Data, ModelKeywords
from lmcli.commands.session import with_estimates
from lmcli.diagnostics.influence import Influence, Influences
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.inference.summary import fit_notes
from lmcli.readers.frame import Frame
from lmcli.reports import Note
from lmcli.sample.rows import Selector


class AugmentKeywords(ModelKeywords, RowKeywords, total=False):
    pass


def _influence(selector: Selector, blocks: Blocks, influences: Influences, frame: Frame) -> tuple[list[Piece], None]:
    rows, _ = selector.rows(frame, bool(np.any(influences.basis.precise)))
    return [(piece.positions, influences(blocks(piece), piece)) for piece in rows.slices(blocks.width)], None


def augment(data: Data, formula: str, **options: Unpack[AugmentKeywords]) -> Any:
    """Every input row with its fitted value, residuals and influence: a pyarrow Table, unless `output` takes them."""
    arguments = Arguments(options, AugmentKeywords)

    def work(models: list[Estimate]) -> list[Note]:
        (model,) = models
        influences = Influences.of(model)
        compute = partial(_influence, model.sample.selector, model.blocks, influences)
        rows.stream(model.sample.runner, Influence._fields, compute)
        return [*fit_notes(model), *influences.notes]

    with row_output(arguments) as rows:
        return rows.result(with_estimates(arguments.input(data), arguments.specification([formula]), work))
