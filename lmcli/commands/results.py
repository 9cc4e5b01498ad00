"""What the library's functions return."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from lmcli.options import Output
from lmcli.render import data
from lmcli.render.formats import html_fragment, rendered
from lmcli.render.screen import Screen
from lmcli.reports import Note, Record, Report
from lmcli.shared_table import SharedRows


class Written(NamedTuple):
    """The outcome of a command whose rows or figure went to `output`."""

    notes: tuple[Note, ...]


class Result:
    """A command's result. Each key of its JSON is an attribute, and each list there is a pyarrow Table.

    With several models, a table has the rows of all of them, and `result[i]` is one model's result.
    """

    def __init__(self, report: Report, output: Output) -> None:
        self.report, self._output = report, output

    def to_dict(self) -> Record:
        """What --json prints."""
        return dict(json.loads(data.as_json(self.report)))

    @property
    def passed(self) -> bool:
        """Whether every check holds."""
        return all(outcome["passed"] for result in self.report.results for outcome in result.get("checks", ()))

    def __len__(self) -> int:
        return len(self.report.results)

    def __getitem__(self, index: int) -> Result:
        return Result(replace(self.report, results=[self.report.results[index]], several=False), self._output)

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "report":
            raise AttributeError(name)
        content = data.content(self.report)
        if name in content and not isinstance(content[name], list | SharedRows):
            return self.to_dict()[name]
        if name == "models" and self.report.several:
            return pa.Table.from_pylist(self.to_dict()[name])
        if all(data.table_rows(result, name) is None for result in self.report.results):
            raise AttributeError(f"This result has no {name}. It has: {', '.join(self._keys())}.")
        return data.as_arrow(self.report, name)

    def _keys(self) -> list[str]:
        return list(dict.fromkeys([*data.content(self.report), *data.table_names(self.report)]))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._keys()]

    def __repr__(self) -> str:
        return rendered(self.report, self._output, Screen()).rstrip("\n")

    def _repr_html_(self) -> str:
        return html_fragment(self.report, self._output)
