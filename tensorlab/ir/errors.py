"""The errors that users see: each says what is wrong, where, and what was probably meant."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from operator import eq
from pathlib import Path
from sysconfig import get_path
from traceback import extract_tb
from typing import Self

from tensorlab.ir.locations import FileLocation, Location

_LIBRARIES = (f"{Path(__file__).parents[1]}{os.sep}", get_path("purelib"), get_path("stdlib"))


class Error(Exception):
    """Something is wrong with a program, a rule, a pipeline or an argument."""

    __module__ = "tensorlab"
    names_op = False  # Set once the message starts with an op's name, so that enclosing ops do not add theirs.

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location: Location | None = None
        """Where in the program or the source the error is."""
        self.at(location)

    def at(self, location: Location | None) -> Self:
        """Places the error, unless code closer to the cause already has."""
        if self.location is None and location is not None and location.line:
            self.location = location
        return self

    def __str__(self) -> str:
        if self.location is None:
            return self.message
        return f"{self.location}: {self.message}\n{self.location.quote()}".rstrip()

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, whose frames would all be ours."""
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class ParseError(Error):
    """The text is not a program."""

    __module__ = "tensorlab"


class VerifyError(Error):
    """The program breaks a rule of the IR or of one of its ops."""

    __module__ = "tensorlab"


class UnsupportedError(Error):
    """The program is valid, but tensorlab cannot do what was asked with it."""

    __module__ = "tensorlab"


class RunError(Error):
    """The arguments do not fit, an assertion failed, or the program's behaviour is undefined."""

    __module__ = "tensorlab"


class ScheduleError(Error):
    """A step of a schedule could change the program's result, or does not fit its loops."""

    __module__ = "tensorlab"


def require(condition: object, message: str) -> None:
    """For verifiers: the message completes a sentence that starts with the op's name."""
    if not condition:
        raise VerifyError(message)


def from_user_code(what: str, error: Exception) -> Error:
    """An exception from a user's rule or pass, as an error at the line of theirs that raised it."""
    frames = [frame for frame in extract_tb(error.__traceback__) if not frame.filename.startswith(_LIBRARIES)]
    place = FileLocation(frames[-1].filename, frames[-1].lineno or 0, (frames[-1].colno or 0) + 1) if frames else None
    if isinstance(error, Error):
        return type(error)(f"in {what}: {error.message}", error.location).at(place)
    return Error(f"{what} raised {type(error).__name__}: {error}", place)


def suggestion(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence to append to an error, with the known name nearest to `name`. Empty if none is near."""

    def closeness(other: str) -> tuple[float, bool, int]:
        """Of equally similar names, one with the same letters, or with more of them in place, is the likelier."""
        return SequenceMatcher(None, other, name).ratio(), set(other) == set(name), sum(map(eq, other, name))

    name, known = name[:200], set(known) - {name}
    if 2 <= len(completions := sorted(other for other in known if other.startswith(name))) <= 3:
        return f" Did you mean {' or '.join(repr(prefix + other) for other in completions)}?"
    near = get_close_matches(name, sorted(known), n=8)
    return f" Did you mean '{prefix}{max(sorted(near), key=closeness)}'?" if near else ""


def character_named(character: str) -> str:
    return f"the character U+{ord(character):04X} ({unicodedata.name(character, 'a control character').lower()})"


def look_alike(text: str) -> str:
    """A sentence to append to an error, if the text has a quote, a dash or the like from a word processor."""
    odd = not text.isascii() and next((each for each in text if not each.isascii() and not each.isalnum()), None)
    return f" It has {character_named(odd)}: retype that." if odd else ""


def counted(number: int, noun: str) -> str:
    """`1 operand`, `2 operands`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object]) -> str:
    """`(i32, f32)`."""
    return f"({', '.join(map(str, items))})"
