"""A command's keywords, checked and sorted into the records of `lmcli.options`."""

import codecs
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

from lmcli.commands.keywords import Data
from lmcli.errors import InvalidOption, suggestion
from lmcli.inference.covariances import COVARIANCES
from lmcli.options import (
    MOST_FOLDS,
    REPORT_FORMATS,
    Applying,
    Checking,
    Input,
    Output,
    Reading,
    Specification,
    StandardErrors,
)

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
# The keywords that name a file to write.
_OUTPUTS = ("output", "save", "junit", "effects")


def refuse(condition: object, message: str) -> None:
    if condition:
        raise InvalidOption(message)


def flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")


class Arguments:
    """`known` is the TypedDict of the keywords that the command takes."""

    def __init__(self, given: Mapping[str, Any], known: Any) -> None:
        for name in given.keys() - known.__optional_keys__:
            advice = suggestion(name, sorted(known.__optional_keys__), "options")
            raise InvalidOption(f"This command has no option {name}. {advice}")
        self._given = {name: value for name, value in given.items() if value is not None}

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def text(self, name: str) -> str | None:
        value = self._given.get(name)
        refuse(not isinstance(value, str | os.PathLike | None), f"{flag(name)} takes one piece of text.")
        return None if value is None else str(os.fspath(value))

    def texts(self, name: str) -> tuple[str, ...]:
        value = self._given.get(name, ())
        return tuple(map(str, value if isinstance(value, Iterable) and not isinstance(value, str) else [value]))

    def whole(self, name: str, least: int, most: int = 2**63 - 1) -> int | None:
        value = self._given.get(name)
        limits = f"from {least} to {most}" if most < 2**63 - 1 else f"of at least {least}"
        valid = value is None or (isinstance(value, Integral) and least <= int(value) <= most)
        refuse(not valid, f"{flag(name)} takes a whole number {limits}.")
        return None if value is None else int(value)

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        value = self.text(name)
        refuse(value is not None and value.lower() not in choices, f"{flag(name)} is one of {' '.join(choices)}.")
        return value and value.lower()

    def file(self, name: str) -> str | None:
        path = self.text(name)
        unnamed = path is not None and (not os.path.basename(path) or (path == "-" and name != "output"))
        refuse(unnamed, f"{flag(name)} takes the name of a file.")
        return path

    def switch(self, name: str) -> bool:
        return bool(self._given.get(name))

    def _record[T](self, kind: type[T], **checked: Any) -> T:
        """Fields that are not among `checked` are switches, texts or lists of texts, as their defaults show."""
        values = {}
        for field in fields(kind):  # type: ignore[arg-type]
            if field.name in self._given and field.name not in checked:
                readers = {tuple: self.texts, bool: self.switch}
                values[field.name] = readers.get(type(field.default), self.text)(field.name)
        return kind(**values, **{name: value for name, value in checked.items() if value is not None})

    def _mark(self, name: str, value: str | None, advice: str) -> str | None:
        refuse(
            value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'),
            f"{flag(name)} {advice}",
        )
        return value

    def _encoding(self) -> str | None:
        name = self.text("encoding") or "utf-8"
        try:
            "a".encode(name)
        except LookupError:
            raise InvalidOption(f"{name} is not a known --encoding. Try cp1252, latin-1 or utf-16.") from None
        return None if codecs.lookup(name).name == "utf-8" else name

    def reading(self) -> Reading:
        delimiter = self.text("delimiter")
        reading = self._record(
            Reading,
            delimiter=self._mark(
                "delimiter",
                _DELIMITER_NAMES.get(delimiter or "", delimiter),
                "takes one ASCII character, or tab or space.",
            ),
            escape=self._mark("escape", self.text("escape"), "takes one ASCII character, such as a backslash."),
            decimal=self.choice("decimal", ".,"),
            encoding=self._encoding(),
            skip=self.whole("skip", 0),
            first_year=self.whole("first_year", 1000, 9900),
            totals=self.choice("totals", ("keep", "drop")),
        )
        if mark := reading.thousands:
            invalid = len(mark) > 1 or mark.isalnum() or mark in '+-"'
            refuse(invalid, "--thousands takes one mark, such as a comma, a full stop or a space.")
            refuse(mark == reading.decimal, "--decimal and --thousands must differ.")
        return reading

    def input(self, data: Data) -> Input:
        sources: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
        valid = all(isinstance(each, str | os.PathLike) or hasattr(each, "__arrow_c_stream__") for each in sources)
        refuse(
            not sources or not valid,
            "The data must be a path, a list of paths, or a table that exports an Arrow stream.",
        )
        refuse(
            "threads" in self and "scheduler" in self,
            "--threads does not apply to --scheduler, whose workers set their own.",
        )
        return self._record(
            Input,
            sources=tuple(os.fspath(each) if isinstance(each, os.PathLike) else each for each in sources),
            reading=self.reading(),
            threads=self.whole("threads", 1, 1024),
            outputs=tuple(filter(None, map(self.file, _OUTPUTS))),
        )

    def errors(self) -> StandardErrors:
        errors = self._record(
            StandardErrors,
            se=self.choice("se", list(COVARIANCES)),
            lags=self.whole("lags", 0),
            bootstrap=self.whole("bootstrap", 1, 10_000_000),
            seed=self.whole("seed", 0),
        )
        refuse(
            errors.lags is not None and errors.se not in ("hac", "dk"), "--lags applies only to --se hac and --se dk."
        )
        refuse(len(errors.cluster) > 2, "--cluster can be given once or twice.")
        refuse(
            errors.cluster and errors.se not in (None, "hc1"),
            f"--cluster sets its own errors, and cannot go with --se {errors.se}.",
        )
        refuse(errors.bootstrap and len(errors.cluster) != 1, "--bootstrap needs one --cluster.")
        return errors

    def specification(self, formulas: Sequence[str], several: bool = False) -> Specification:
        refuse(
            not formulas or not all(isinstance(text, str) for text in formulas),
            'Give a formula, in quotes, as in "y ~ x + z".',
        )
        refuse(len(formulas) > 1 and not several, "This command takes one formula.")
        for name in ("cluster", "by"):
            refuse(len(set(self.texts(name))) < len(self.texts(name)), f"--{name} names the same column twice.")
        refuse("cv" in self and "cv_by" in self, "--cv and --cv-by both make the folds. Give one of them.")
        cv = self.whole("cv", 2, MOST_FOLDS)
        return self._record(Specification, formulas=tuple(formulas), errors=self.errors(), cv=cv)

    def applying(self) -> Applying:
        return self._record(Applying, unseen=self.choice("unseen", ("error", "missing")))

    def checking(self) -> Checking:
        checking = self._record(Checking)
        refuse(checking.junit and not checking.check, "--junit needs at least one --check.")
        return checking

    def _stars(self) -> tuple[float, ...] | None:
        try:
            stars = {float(share) for text in self.texts("stars") for share in text.split(",") if text != "none"}
        except ValueError:
            stars = {0.0}
        refuse(not all(0 < share < 1 for share in stars), "--stars takes p-values, as in 0.1,0.05,0.01, or none.")
        return tuple(sorted(stars, reverse=True)) if "stars" in self else None

    def output(self, formats: Mapping[str, str] = REPORT_FORMATS) -> Output:
        format, path, level = self.choice("format", list(formats)), self.file("output"), self._given.get("level", 0.95)
        if format is None and (ending := os.path.splitext(path or "")[1].lower()):
            format = next((name for name, endings in formats.items() if ending in endings.split()), None)
            refuse(not format, f"This command cannot write {ending} files. It writes {' '.join(formats.values())}.")
        refuse(
            not (isinstance(level, Real) and 0 < float(level) < 1),
            "--level takes a share between 0 and 1, such as 0.95.",
        )
        output = self._record(
            Output,
            format=format or ("csv" if "table" in self else next(iter(formats))),
            level=float(level),
            digits=self.whole("digits", 1, 17),
            stars=self._stars(),
        )
        refuse(output.table and output.format != "csv", "--table applies only to --format csv.")
        return replace(output, path=path)
