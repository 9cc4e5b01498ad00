"""Expressions as trees, and as R would write them back. Those texts are the names of terms."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

lazy from rich.cells import cell_len

from lmcli.errors import LmfitError
from lmcli.readers.labels import r_number

_RESERVED = {"if", "else", "repeat", "while", "function", "for", "in", "next", "break", "TRUE", "FALSE", "NULL",
             "Inf", "NaN", "NA"}  # fmt: skip
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_SHOWN = 72


def pointing(message: str, source: str, start: int, end: int, code: str = "invalid_formula") -> LmfitError:
    """An error with a caret under the fault."""
    left = max(0, min(start - _SHOWN // 2, len(source) - _SHOWN))
    line = re.sub(r"\s", " ", source[left : left + _SHOWN])
    lead = "..." if left else ""
    caret = " " * cell_len(lead + line[: start - left]) + "^" * max(1, cell_len(line[start - left : end - left]))
    return LmfitError(f"{message}\n  {lead}{line}{'...' if len(source) > left + _SHOWN else ''}\n  {caret}", code)


def written_name(name: str) -> str:
    plain = re.fullmatch(r"([^\W\d_]|\.(?!\d))[\w.]*", name) and name not in _RESERVED and name != "."
    return name if plain else "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


@dataclass(frozen=True, eq=False)
class Node:
    """`tags` are a call's argument names, or the operators between a chain's operands.

    A run of operators of one precedence is one flat chain, so that 2,000 terms are not 2,000 levels deep.
    """

    kind: Literal["name", "dot", "number", "constant", "text", "call", "unary", "chain", "group", "index"]
    text: str = ""
    args: tuple[Node, ...] = ()
    tags: tuple[str, ...] = ()
    source: str = ""
    start: int = 0
    end: int = 0

    @cached_property
    def label(self) -> str:
        labels = [arg.label for arg in self.args]
        match self.kind:
            case "name":
                return f"Q({labels[0]})" if labels else written_name(self.text)
            case "number":
                return r_number(float(self.text))
            case "text":
                return json.dumps(self.text, ensure_ascii=False)
            case "call":
                tagged = (f"{tag} = {label}" if tag else label for tag, label in zip(self.tags, labels, strict=True))
                return f"{self.text}({', '.join(tagged)})"
            case "unary":
                return self.text + labels[0]
            case "group":
                return f"({labels[0]})"
            case "index":
                return f"{labels[0]}[{', '.join(labels[1:])}]"
            case "chain":
                joints = ["", *(tag if tag in _UNSPACED else f" {tag} " for tag in self.tags)]
                return "".join(joint + label for joint, label in zip(joints, labels, strict=True))
        return self.text

    @property
    def bare(self) -> Node:
        """Without brackets around it."""
        return self.args[0].bare if self.kind == "group" else self

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.text in names

    def is_chain(self, *operators: str) -> bool:
        return self.kind == "chain" and self.tags[0] in operators

    def walk(self) -> Iterator[Node]:
        """Inner nodes first."""
        for arg in self.args:
            yield from arg.walk()
        yield self

    def error(self, message: str, code: str = "invalid_formula") -> LmfitError:
        return pointing(message, self.source, self.start, self.end, code) if self.source else LmfitError(message, code)


def column(name: str) -> Node:
    return Node("name", name)
