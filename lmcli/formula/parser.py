"""R's expression syntax, shared by formulas, --where, --test and --check. Nothing here can run code."""

import re
import unicodedata
from typing import Any, NamedTuple

from lmcli.errors import LmfitError
from lmcli.formula.tree import Node, pointing

DEEPEST = 100
_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)L?
    |(?P<name>(?:[^\W\d]|\.)[\w.\u0300-\u036f]*)
    |(?P<quoted>`(?:\\.|[^`\\])*`)
    |(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    |(?P<operator>%in%|%/%|%%|\*\*|&&|\|\||[<>=!]=|[-+*/^:~()\[\],<>=!&|])
    |(?P<end>\Z)|(?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_LEVELS = (("~",), ("|",), ("&",), (), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%", "%%", "%/%"), (":",), (), ("^",))
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_NOT, _SIGN = 3, 9
_CONSTANTS = ("TRUE", "FALSE", "True", "False", "NA", "Inf")
_ADVICE = {
    "=": "To compare, write ==.",
    "and": "Write & for and.",
    "or": "Write | for or.",
    "in": "Write %in% c(...).",
    "%": "The remainder is %%.",
    **dict.fromkeys("\"'`", "This quote is not closed."),
    **dict.fromkeys("“”‘’", "Use straight quotes."),
}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), text[1:-1], flags=re.S)


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.depth = 0
        self.previous_end = 0
        self.token = self._scan(0)

    def _scan(self, position: int) -> _Token:
        match = _TOKEN.match(self.source, position)
        assert match and match.lastgroup
        text = match[match.lastgroup]
        return _Token(match.lastgroup, _SYNONYMS.get(text, text), match.start(match.lastgroup), match.end())

    def advance(self) -> _Token:
        token, self.token = self.token, self._scan(self.token.end)
        self.previous_end = token.end
        return token

    def at(self, *operators: str) -> bool:
        return self.token.kind == "operator" and self.token.text in operators

    def node(self, start: int, kind: Any, text: str = "", args: Any = (), tags: Any = ()) -> Node:
        return Node(kind, text, tuple(args), tuple(tags), self.source, start, self.previous_end)

    def fail(self, message: str, token: _Token | None = None, code: str = "invalid_formula") -> LmfitError:
        token = token or self.token
        return pointing(message, self.source, token.start, token.end, code)

    def unexpected(self) -> LmfitError:
        if self.token.kind == "end":
            return self.fail("Something is missing at the end.")
        after_name = re.search(r"\w\s*$", self.source[: self.token.start]) and self.token.kind != "operator"
        advice = "Put an operator before it, or write a name with spaces or marks in `backticks`." if after_name else ""
        return self.fail(f"Unexpected {self.token.text}. {_ADVICE.get(self.token.text, advice)}".strip())

    def expression(self, lowest: int = 0) -> Node:
        self.depth += 1
        if self.depth > DEEPEST:
            raise self.fail(f"The limit for nesting is {DEEPEST} levels. Use fewer brackets.", code="limit")
        start = self.token.start
        left = self.operand()
        if self.at("["):
            left = self.node(start, "index", "", [left, *self.call(start, "c", "]").args])
        while self.token.kind == "operator" and (level := _PRECEDENCE.get(self.token.text, -1)) >= lowest:
            operands = [left]
            operators: list[str] = []
            while self.at(*_LEVELS[level]):
                if operators and self.at(*COMPARISONS):
                    raise self.fail("Comparisons do not chain. Join two with &.")
                operators.append(self.advance().text)
                operands.append(self.expression(level if operators[-1] == "^" else level + 1))
            left = self.node(start, "chain", "", operands, operators)
        self.depth -= 1
        return left

    def operand(self) -> Node:
        if self.at("-", "+", "!"):
            token = self.advance()
            return self.node(token.start, "unary", token.text, [self.expression(_NOT if token.text == "!" else _SIGN)])
        if self.at("("):
            opening = self.advance()
            inner = self.expression()
            self.close(opening, ")")
            return self.node(opening.start, "group", "", [inner])
        if self.at("["):
            return self.call(self.token.start, "c", "]")
        if self.token.kind not in ("number", "name", "quoted", "text"):
            raise self.unexpected()
        kind, text, start, _ = self.advance()
        if kind == "name" and self.at("("):
            return self.call(start, text, ")")
        if kind in ("quoted", "text"):
            kind, text = "name" if kind == "quoted" else kind, _unescaped(text)
        elif text == "." or text in _CONSTANTS:
            kind = "dot" if text == "." else "constant"
        return self.node(start, kind, unicodedata.normalize("NFC", text))

    def call(self, start: int, name: str, closer: str) -> Node:
        opening = self.advance()
        args: list[Node] = []
        tags = []
        while not self.at(closer) and self.token.kind != "end":
            if args:
                if not self.at(","):
                    raise self.unexpected()
                self.advance()
            tags.append("")
            if self.token.kind == "name" and self._scan(self.token.end).text == "=":
                tags[-1] = self.advance().text
                self.advance()
            args.append(self.expression(1))
        self.close(opening, closer)
        if name == "Q" and [arg.kind for arg in args] == ["text"]:
            return self.node(start, "name", args[0].text, args)
        return self.node(start, "call", name, args, tags)

    def close(self, opening: _Token, closer: str) -> None:
        if not self.at(closer):
            raise self.fail("This bracket is not closed.", opening) if self.token.kind == "end" else self.unexpected()
        self.advance()


def parse(source: str) -> Node:
    if re.search("[\ud800-\udfff]", source):
        raise LmfitError("An argument is not valid UTF-8. Set the terminal's encoding to UTF-8.", "encoding")
    parser = _Parser(source)
    if parser.at("~"):
        raise parser.fail("The response is missing. Write it before the ~.")
    node = parser.expression()
    if parser.token.kind != "end":
        raise parser.unexpected()
    return node
