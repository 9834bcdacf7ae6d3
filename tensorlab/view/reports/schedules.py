"""The view of a schedule: the Python that replays it, above the loops that it has made."""

from __future__ import annotations

from typing import ClassVar

from pygments.lexer import RegexLexer
from pygments.token import Keyword, Name, Number, String, Text

from tensorlab.scheduling import Schedule
from tensorlab.view import markup
from tensorlab.view.graph.picture import Picture
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.traces import TraceView
from tensorlab.view.text.highlight import highlight, tokens_of
from tensorlab.view.text.listing import shortened

_MAX_LINES, _MAX_WIDTH = 400, 300


class _CallsLexer(RegexLexer):
    tokens: ClassVar = {
        "root": [
            (r"'[^']*'", String),
            (r"\b(?:for|in|if|else|while|with|lambda)\b", Name.Builtin),
            (r"(?<=\.)\w+(?=\()|\((?:parallel|vectorized|unrolled)\)", Name.Function),
            (r"\d[\d.]*", Number),
            (r"\w+|\s+|.", Text),
        ]
    }


class _OutlineLexer(RegexLexer):
    tokens: ClassVar = {"root": [(r"^\S+", Name.Variable), (r"\b[if]\d+\b", Keyword.Type), *_CallsLexer.tokens["root"]]}


@view_of.register(Schedule)
class ScheduleView(View):
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule

    def picture(self) -> Picture:
        return TraceView(self.schedule).picture()

    def text(self) -> str:
        return f"{self.schedule!r}\n\n{self.schedule.outline}"

    def html(self) -> str:
        calls, outline = _panel(repr(self.schedule), _CallsLexer()), _panel(self.schedule.outline, _OutlineLexer())
        return calls + outline + markup.note("Labels are in the margin. .widget() steps through the IR.")


def _panel(text: str, lexer: RegexLexer) -> str:
    lines = text.splitlines()
    shown = [highlight(tokens_of(shortened(line, _MAX_WIDTH), lexer)) for line in lines[:_MAX_LINES]]
    listing = markup.code("padding:6px 8px", "\n".join(shown + ["…"] * (len(lines) > _MAX_LINES)))
    return markup.scrolling(listing, 520, f"{markup.PANEL};margin-bottom:4px")
