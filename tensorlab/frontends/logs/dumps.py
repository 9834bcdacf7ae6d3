"""Cutting a log into its dumps, and the text that stands between them."""

from __future__ import annotations

import re
from typing import NamedTuple

from tensorlab.ir import Error, Op, ParseError
from tensorlab.ir.locations import Source, TextLocation
from tensorlab.syntax import Parser
from tensorlab.syntax.sources import naming_the_printing

MODULE = "builtin.module"

_HEADER = re.compile(
    r"""^(?P<margin>(?:[^/\n]++|/(?!/))*+)
    //\ (?:-----//|\*\*\*)\ IR\ Dump\ (?P<when>Before|After)\ (?P<title>.*) \ (?://-----\ //|\*\*\*) (?P<rest>.*)\n?""",
    re.MULTILINE | re.VERBOSE,
)
_FLAG = re.compile(r"\(([\w-]+)\)|^\S+: ([\w-]+)")
_SCOPE = re.compile(r"\('([\w.$]+)' operation(?:: @(.*))?\)")
_ALIASES = r"(?:\s*+[#!].*+\n)*+\s*+"
# The op ends in the first column. The aliases of its locations and its resources come after it.
_ONE_OP = re.compile(
    rf"""(?P<aliases>{_ALIASES})
    (?: (?P<head>.*\{{)[ \t]*+\n (?:(?!\}}(?!.*\{{$)).*+\n)*+ (?P<end>\}}.*+)? | (?P<line>.*+) )
    (?:\n\#loc.*+)*+
    (?P<resources>\s*+\{{-\#.*+\n (?:[ \t].*+\n)*+ .*+)?
    (?P<gap>\n*+)""",
    re.MULTILINE | re.VERBOSE,
)
_OUTPUT = re.compile(r'^(?:[#!]\w.* = |module\b|"builtin\.module")', re.MULTILINE)

Anchor = tuple[str, str | None]
"""The name of an op that a pass runs on, and its symbol."""


class Dump(NamedTuple):
    name: str
    """The pass's flag."""
    is_after: bool
    has_failed: bool
    op: Op | Error
    anchor: Anchor
    is_whole: bool
    """Whether it is sure to show the outermost module. A dump of a module may do so even if not."""
    location: TextLocation


class Contents(NamedTuple):
    dumps: list[Dump]
    output: Op | None
    """The result of the pipeline, if standard output went to the log too."""
    messages: str
    """All the rest, such as diagnostics."""


def is_log(text: str) -> bool:
    return bool(_HEADER.search(text))


def contents_of(log: Source) -> Contents:
    headers = list(_HEADER.finditer(log.text))
    if not headers:
        hint = "mlir-opt writes them to standard error: add --mlir-print-ir-after-all and 2> log.txt."
        raise ParseError(f"this log has no IR dumps. {hint}", TextLocation(log, 0))
    if margin := headers[-1]["margin"]:
        log = _without_margin(log, margin)
        headers = list(_HEADER.finditer(log.text))
    dumps, messages = [], [log.text[: headers[0].start()]]
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(log.text)], strict=True):
        text = _ONE_OP.match(log.text, header.end(), end)
        assert text
        dumps.append(_dump(log, header, text))
        messages.append(log.text[text.end() : end])
    return Contents(dumps, _output(log, len(log.text) - len(messages[-1])), "".join(messages))


def _without_margin(log: Source, margin: str) -> Source:
    """A test runner may put a mark before each line, and a build server the time."""
    pattern = re.sub(r"\d+", r"\\d+", re.escape(margin))
    return Source(log.name, re.sub(f"(?m)^{pattern}", "", log.text))


def _dump(log: Source, header: re.Match[str], text: re.Match[str]) -> Dump:
    title, location, op = header["title"], TextLocation(log, header.start()), _parsed(log, text)
    anchor = (op.name, op.symbol) if isinstance(op, Op) else _anchor_in(text["head"] or text["line"])
    # MLIR gives only the outermost op aliases, resources, and a line end of its own before the empty line.
    is_whole = anchor[0] == MODULE and bool(text["aliases"].strip() or text["resources"] or len(text["gap"]) > 2)
    if scope := _SCOPE.search(title + header["rest"]):
        anchor, is_whole = (scope[1], scope[2]), True
    flag = _FLAG.search(title)
    name = flag[1] or flag[2] if flag else _SCOPE.sub("", title).strip().removesuffix(" Failed")
    op = op.at(location) if isinstance(op, Error) else op
    return Dump(name, header["when"] == "After", " Failed " in f"{title} ", op, anchor, is_whole, location)


def _parsed(log: Source, text: re.Match[str]) -> Op | Error:
    if text["head"] and not text["end"]:
        return ParseError("the log is cut short inside this dump.")
    if not (text["head"] or text["line"]):
        return ParseError("expected a module or a function after this line.")
    try:
        with naming_the_printing(part := log.part(*text.span())):
            module = Parser(part).module()
    except Error as error:
        return error
    if _anchor_in(text["head"] or text["line"])[0] == MODULE:
        return module.op
    return module.ops[0] if len(module.ops) == 1 else ParseError("expected a module or a function after this line.")


def _anchor_in(line: str) -> Anchor:
    """From an op's first line, in either form."""
    name = re.match(r'"?([\w.$]*)', line)
    symbol = re.search(r'\bsym_name = "([^"]*)"' if line[:1] == '"' else r'^[\w. ]+@(?:"([^"]*)"|([\w$.]+))', line)
    assert name
    return MODULE if name[1] in ("module", "") else name[1], symbol and symbol[symbol.lastindex or 1]


def _output(log: Source, start: int) -> Op | None:
    """A diagnostic may quote a module too."""
    found = _OUTPUT.search(log.text, start)
    if not found or "see current operation" in log.text[max(start, found.start() - 30) : found.start()]:
        return None
    text = _ONE_OP.match(log.text, found.start())
    return op if text and isinstance(op := _parsed(log, text), Op) and op.name == MODULE else None
