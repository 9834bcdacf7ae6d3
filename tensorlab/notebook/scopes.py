"""The names that MLIR text defines. The parser cannot say, since text that is being typed does not parse."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from tensorlab.ir import OpDecl, find_op

BARE_OPS = {"module": "builtin.module", "call": "func.call", "return": "func.return"}
"""The ops that are usually written without their dialect."""

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_VALUE = r"%[\w$.-]++"
_RESULTS = rf"(?P<results>(?:{_VALUE}(?::\d+)?[ \t,]*+)++=[ \t]*+)"
_OP = rf"(?P<op>[A-Za-z_]\w*+\.[\w.]++|(?:{'|'.join(BARE_OPS)})\b)"
_STATEMENT = rf'(?:^|(?<=\{{))[ \t]*+{_RESULTS}?"?{_OP}"?+(?![ \t]*=)'
_TOKEN = re.compile(rf"(?P<statement>{_STATEMENT})|^[ \t]*+\^.*|//.*|{_STRING}|{_VALUE}|[{{}}]", re.MULTILINE)
_SYMBOL = re.compile(rf'{_STATEMENT}(?:[ \t]++"?\w++"?)*+[ \t]++(?P<symbol>@(?:[\w$.]++|{_STRING}))', re.MULTILINE)
_MOST_RESULTS = 64


@dataclass
class _Scope:
    """What stands between two braces."""

    values: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    """Of the latest op. They come into scope when the next op starts."""
    mentioned: list[str] = field(default_factory=list)
    """By the latest op, outside its regions. Those that are new are the arguments of its regions."""

    def end_op(self) -> None:
        self.values += self.results
        self.results, self.mentioned = [], []


def values_in_scope(text: str) -> list[str]:
    """The values that may be used where the text ends, the nearest first."""
    scopes = [_Scope()]
    for token in _TOKEN.finditer(text):
        scope, word = scopes[-1], token[0].lstrip()
        if token["statement"]:
            scope.end_op()
            scope.results = _results(token["results"] or "")
        elif word.startswith("^"):
            scope.end_op()
            scope.values += re.findall(_VALUE, word.partition("//")[0])
        elif word.startswith("%"):
            scope.mentioned += [] if text.startswith("#", token.end()) else [word]
        elif word == "{":
            scopes.append(_Scope(list(scope.mentioned)))
        elif word == "}" and len(scopes) > 1:
            scopes.pop()
    return list(dict.fromkeys(value for scope in scopes for value in scope.values))[::-1]


def _results(text: str) -> list[str]:
    """`%pair:2` defines `%pair#0` and `%pair#1`."""
    names = []
    for name, count in re.findall(rf"({_VALUE})(?::(\d{{1,9}}))?", text):
        names += [f"{name}#{index}" for index in range(min(int(count), _MOST_RESULTS))] if count else [name]
    return names


def symbols_defined(text: str) -> list[str]:
    found = ((op_named(each["op"]), each["symbol"]) for each in _SYMBOL.finditer(text))
    return [symbol for decl, symbol in found if decl and "symbol" in decl.traits]


def op_named(name: str) -> OpDecl | None:
    return find_op(BARE_OPS.get(name, name))


def op_on(line: str) -> OpDecl | None:
    """The op that a line starts with."""
    statement = re.match(_STATEMENT, line)
    return op_named(statement["op"]) if statement else None
