"""The view of a program's LLVM IR beside its assembly."""

from __future__ import annotations

import re

from tensorlab.backends.native.code import NativeCode
from tensorlab.ir import counted
from tensorlab.view import markup
from tensorlab.view.palette import MUTED
from tensorlab.view.reports.base import View, view_of

_MAX_LINES = 1500
_VECTOR = re.compile(r"<\d+ x |%[yz]mm\d|p[sd]\s.*%xmm\d|\bv\d+\.\d+[bhsd]\b")
"""A vector type of LLVM's, or a vector instruction of x86's or Arm's."""


@view_of.register(NativeCode)
class NativeCodeView(View):
    def __init__(self, code: NativeCode) -> None:
        self.code = code

    def text(self) -> str:
        """The code differs from one CPU to the next."""
        return f"The native code of @{self.code.name}. Print .llvm or .assembly to read it."

    def html(self) -> str:
        heading = markup.heading(f"@{self.code.name}", markup.muted(f"for {self.code.cpu}; vector code is bold"))
        sides = _side("LLVM IR", self.code.llvm), _side("Assembly", self.code.assembly)
        return heading + markup.halves(*sides, "padding-right:8px")


def _side(title: str, text: str) -> str:
    lines = text.expandtabs().splitlines()
    shown = "\n".join(map(_line, lines[:_MAX_LINES]))
    rest = f"and {counted(len(lines) - _MAX_LINES, 'more line')}" if len(lines) > _MAX_LINES else ""
    listing = markup.code("padding:6px 8px", shown)
    return markup.note(title) + markup.scrolling(listing, 440, markup.PANEL) + markup.note(rest)


def _line(line: str) -> str:
    if _VECTOR.search(line):
        return f"<b>{markup.escape(line)}</b>"
    return markup.escape(line) if line.startswith(" ") else markup.span(f"color:{MUTED}", line)
