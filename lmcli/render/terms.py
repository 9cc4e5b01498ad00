"""--keep, --drop and --label: which terms a printed table shows, and under what names."""

import re
from collections.abc import Collection, Iterable, Sequence

from lmcli.errors import LmfitError, listed
from lmcli.options import Output
from lmcli.reports import Record

# A colon that joins the parts of an interaction: not in `year::2008`, nor inside brackets.
_INTERACTION = re.compile(r"(?<!:):(?!:)(?![^(]*\))")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    """A name as it is printed matches too, so that `(Intercept)` and `I(x^2)` need no backslashes."""
    return name in patterns or any(re.search(pattern, name) for pattern in patterns)


def check_options(output: Output) -> None:
    """The faults that show without a fit."""
    for flag, patterns in (("--keep", output.keep), ("--drop", output.drop)):
        for pattern in patterns:
            try:
                re.compile(pattern)
            except (re.PatternError, OverflowError, RecursionError) as error:
                message = f"{flag} {pattern} is not a regular expression ({error}). To match that text, write "
                raise LmfitError(f"{message}{flag} '{re.escape(pattern)}'.", "invalid_option") from None
    for text in output.label:
        if "=" not in text[1:]:
            raise LmfitError(f"--label {text} has no new name. Write --label '{text}=New name'.", "invalid_option")


def check_kept(names: Iterable[str], output: Output) -> None:
    """A --keep that matches nothing is a slip, and would leave a table with no rows."""
    if output.keep and (known := dict.fromkeys(names)) and not any(_matches(name, output.keep) for name in known):
        message = f"--keep {listed(output.keep)} matches no row of the table. The rows are: {listed(known, 20)}."
        raise LmfitError(message, "unknown_coefficient")


def kept(name: str, output: Output) -> bool:
    return (not output.keep or _matches(name, output.keep)) and not (output.drop and _matches(name, output.drop))


def _given(name: str, labels: Sequence[str]) -> str | None:
    """Both sides of TERM=Text may hold an equals sign, so the name shows where to split it."""
    rests = (text.removeprefix(name).lstrip() for text in reversed(labels) if text.startswith(name))
    return next((rest[1:].strip() for rest in rests if rest.startswith("=")), None)


def _part_label(part: str, labels: Sequence[str], factors: Collection[str]) -> str:
    if (text := _given(part, labels)) is not None:
        return text
    factor = max((factor for factor in factors if part.startswith(factor)), key=len, default=part.partition("::")[0])
    text = _given(factor, labels)
    return part if text is None else f"{text}: {part.removeprefix(factor).removeprefix('::')}"


def label(name: str, output: Output, factors: Collection[str] = ()) -> str:
    """A variable's label carries over to its interactions, and that of one of `factors` to its levels."""
    if not output.label:
        return name
    if (text := _given(name, output.label)) is not None:
        return text
    parts = _INTERACTION.split(name)
    labelled = [_part_label(part, output.label, factors) for part in parts]
    return name if labelled == parts else " × ".join(labelled)


def levelled_factors(result: Record) -> list[str]:
    """The factors whose names start no other variable's, so that `areawest` can only be a level of `area`."""
    words = set(re.findall(r"[\w.]+", result["formula"]))
    return [f for f in result.get("baselines", ()) if not any(word != f and word.startswith(f) for word in words)]


def shown(rows: list[Record], output: Output, factors: Collection[str] = ()) -> list[Record]:
    """The rows that --keep and --drop leave, each with its `term` as --label names it."""
    return [row | {"term": label(row["term"], output, factors)} for row in rows if kept(row["term"], output)]
