"""lmfit augment"""

from functools import partial

from lmcli.commands.deliver import tell_notes
from lmcli.commands.extend import Piece, row_format, stream
from lmcli.commands.session import with_models
from lmcli.diagnostics.influence import Influence, Influences
from lmcli.estimators.model import Blocks, Model
from lmcli.inference.summary import fit_notes
from lmcli.options import Input, Output, Specification
from lmcli.readers.frame import Frame
from lmcli.render.destination import Destination
from lmcli.report import Note
from lmcli.sample.rows import Selector


def _influence(selector: Selector, blocks: Blocks, influences: Influences, frame: Frame) -> tuple[list[Piece], None]:
    rows, _ = selector.rows(frame, influences.basis.precise)
    return [(piece.positions, influences(blocks(piece), piece)) for piece in rows.slices(blocks.width)], None


def run(given: Input, specification: Specification, output: Output, prefix: str) -> int:
    def work(models: list[Model]) -> list[Note]:
        (model,) = models
        runner = model.sample.runner
        compute = partial(_influence, model.sample.selector, model.blocks, Influences.of(model))
        stream(runner, row_format(runner, output.format, Influence._fields, prefix), destination, compute)
        return fit_notes(model)

    with Destination(output.path) as destination:
        notes = with_models("augment", given, specification, work)
    tell_notes(notes, output)
    return 0
