"""What an error has in common with the same error on a smaller program."""

from __future__ import annotations

import re
from collections.abc import Hashable
from traceback import extract_tb

from tensorlab.checking.external import ToolError
from tensorlab.ir import Error

_PARTICULARS = [
    re.compile(r"\b(?:tensor|memref|vector)<[^\s']*(?:, [^'>]*>+)?"),
    re.compile(r"\([^()]*\)|\[[^\[\]]*\]"),
    re.compile(r"[%@^][\w$.#-]+|\b0x[0-9a-fA-F]+|-?\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?"),
]
"""Shapes, lists, names of values and numbers: they change as the program does."""
_DIAGNOSIS = re.compile(r"(?:\berror|\bERROR|\wError|Exception): .*|Assertion .*|UNREACHABLE .*|panicked at .*")
_FRAME = re.compile(r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+ *([^(+\n]*)", re.MULTILINE)
_FRAMES, _LENGTH = 6, 400


def fingerprint_of(error: Error) -> Hashable:
    """Its class and its wording. For an exception in a pass, also the line that raised it."""
    if isinstance(error, ToolError):
        return error.status, _gist(error.complaint)
    cause = error.__cause__
    frames = extract_tb(cause.__traceback__)[-1:] if cause else []
    lines = tuple((each.filename, each.lineno) for each in frames)
    return type(error).__name__, type(cause).__name__, lines, _general(error.message)


def _gist(complaint: str) -> Hashable:
    """A tool's first diagnosis; or else the top of its stack, as LLVM prints it; or else its first line."""
    if diagnosis := _DIAGNOSIS.search(complaint):
        is_of_source = diagnosis[0].startswith(("Assertion", "UNREACHABLE"))
        return diagnosis[0] if is_of_source else _general(diagnosis[0])
    return tuple(map(_general, _FRAME.findall(complaint)[:_FRAMES])) or _general(complaint)


def _general(message: str) -> str:
    text = message.strip().partition("\n")[0][: 10 * _LENGTH]
    for pattern in _PARTICULARS:
        text = pattern.sub("_", text)
    return text[:_LENGTH]
