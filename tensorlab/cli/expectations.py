"""MLIR's `// expected-error @+1 {{message}}` comments, for `--verify-diagnostics`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorlab.ir import Error
from tensorlab.ir.locations import Source, TextLocation

_COMMENT = re.compile(r"expected-error(-re)? *(?:@([+-]\d+|above|below))? *\{\{(.*)\}\}")
_ANY_COMMENT = re.compile(r"expected-(?:error|note|remark|warning)")


class _Expectation(NamedTuple):
    line: int
    pattern: str
    place: TextLocation


def unmet_expectations(source: Source, errors: list[Error], mode: str) -> list[Error]:
    """The errors that nothing announced, and an error for each announcement that nothing met."""
    waiting, unmet = list(_expectations(source)), []
    for error in errors:
        here = [each for each in waiting if error.location and each.line == error.location.line]
        if met := [each for each in here if mode == "lines" or re.search(each.pattern, error.message)]:
            waiting.remove(met[0])
        elif mode != "only-expected":
            unmet.append(Error(f"unexpected error: {error.message}", error.location))
    return unmet + [Error(f"this error was not produced at line {each.line}.", each.place) for each in waiting]


def _expectations(source: Source) -> Iterator[_Expectation]:
    lines = source.text.split("\n")
    for comment in _COMMENT.finditer(source.text):
        place = TextLocation(source, comment.start())
        line, where = place.line, comment[2] or "+0"
        if where in ("above", "below"):  # The nearest line that is not itself an expectation.
            step = -1 if where == "above" else 1
            while 1 <= line <= len(lines) and _ANY_COMMENT.search(lines[line - 1]):
                line += step
        else:
            line += int(where)
        yield _Expectation(line, _pattern(comment[3], bool(comment[1]), place), place)


def _pattern(text: str, has_regexes: bool, place: TextLocation) -> str:
    """With `-re`, what stands in further double braces is a regular expression."""
    pieces = re.split(r"\{\{(.*?)\}\}", text) if has_regexes else [text]
    pattern = "".join(f"(?:{piece})" if odd % 2 else re.escape(piece) for odd, piece in enumerate(pieces))
    try:
        re.compile(pattern)
    except re.error as error:
        raise Error(f"this is not a regular expression: {error.msg}.", place) from None
    return pattern
