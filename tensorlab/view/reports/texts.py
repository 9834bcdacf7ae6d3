"""Listings and comparisons as HTML and as plain text, cut off before they burden a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from pygments.lexer import RegexLexer

from tensorlab.analysis.diff.alignment import align
from tensorlab.ir import counted
from tensorlab.view import markup
from tensorlab.view.palette import CHANGES, KINDS, MUTED, RULE, SIGNS, Change, translucent
from tensorlab.view.reports.comparison import Piece, Row
from tensorlab.view.text.highlight import MLIR, highlight, tokens_of
from tensorlab.view.text.listing import Line, shortened

_LINE_WIDTH = 1200
_DIFF_LINE_WIDTH = 400
_PLAIN_LINES = 200
_PLAIN_WIDTH = 240
_PLACE, _REMARK = KINDS["elementwise"].line, KINDS["contraction"].line
_CELL = "width:50%;min-width:0;box-sizing:border-box;padding:0 6px"


def listing_html(
    lines: Sequence[Line], size: int, height: int, lexer: RegexLexer = MLIR, advice: str = "print() gives them all."
) -> str:
    """As many lines as take about `size` characters of HTML."""
    shown = []
    for line in lines:
        shown.append(highlight(tokens_of(shortened(line.text, _LINE_WIDTH), lexer)))
        if (size := size - len(shown[-1])) < 0:
            break
    text = markup.code("padding:8px 10px", "\n".join(shown))
    hidden = len(lines) - len(shown)
    note = f"{counted(hidden, 'more line')} not shown. {advice}" if hidden else ""
    return markup.scrolling(text, height, markup.PANEL) + markup.note(note)


def listing_text(lines: Sequence[Line]) -> str:
    return _plain([line.text for line in lines])


def excerpt_html(excerpt: Iterable[Piece], whole: Iterable[Piece], size: int, height: int) -> str:
    """Two columns, with as much of an excerpt of `whole` as takes about `size` characters of HTML."""
    shown, hidden = [], sum(map(_differs, whole))
    for piece in excerpt:
        shown.append(_piece_html(piece))
        hidden -= _differs(piece)
        if (size := size - len(shown[-1])) < 0:
            break
    note = f"{counted(hidden, 'more changed line')} not shown." if hidden else ""
    text = markup.code("white-space:normal;word-break:normal", *shown)
    return markup.scrolling(text, height, markup.PANEL) + markup.note(note)


def excerpt_text(excerpt: Iterable[Piece]) -> str:
    """As a unified diff, with `~` before an op that only takes the replacement of an operand.

    `@@` gives the place of what follows, and `!` says how constants differ.
    """
    lines = []
    for changed, group in groupby(excerpt, lambda row: isinstance(row, Row) and row.changed):
        rows = list(group)
        if changed:
            lines += [f"- {row.old.text}" for row in rows if isinstance(row, Row) and row.old]
            lines += [f"+ {row.new.text}" for row in rows if isinstance(row, Row) and row.new]
            lines += [f"! {remark}" for row in rows if isinstance(row, Row) for remark in row.remarks]
            continue
        for row in rows:
            if isinstance(row, str):
                lines.append(f"@@ {row}")
            elif isinstance(row, int):
                lines.append(f"  ... {counted(row, 'unchanged line')}")
            elif row.new:
                lines.append(f"{'~' if row.differs else ' '} {row.new.text}")
    return _plain(lines)


def _differs(piece: Piece) -> bool:
    return isinstance(piece, Row) and piece.differs


def _plain(lines: list[str]) -> str:
    shown = [line if line.startswith("! ") else shortened(line, _PLAIN_WIDTH) for line in lines[:_PLAIN_LINES]]
    hidden = len(lines) - len(shown)
    return "\n".join([*shown, f"... {counted(hidden, 'more line')}"] if hidden else shown)


def _piece_html(piece: Piece) -> str:
    if isinstance(piece, str):
        style = f"font-weight:700;padding:1px 8px;overflow-wrap:anywhere;background-color:{translucent(_PLACE, 0.16)}"
        return markup.div(style, markup.escape(piece))
    if isinstance(piece, int):
        style = f"color:{MUTED};text-align:center;font-size:10.5px;background-color:{translucent(MUTED, 0.1)}"
        return markup.div(style, counted(piece, "unchanged line"))
    style = f"padding:2px 8px 2px 20px;overflow-wrap:anywhere;background-color:{translucent(_REMARK, 0.16)}"
    return _row_html(piece) + "".join(markup.div(style, markup.escape(remark)) for remark in piece.remarks)


def _within_width(old: str, new: str) -> tuple[str, str]:
    """Where long lines part only after their first few hundred letters, the middle of what they share goes."""
    shared = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    kept = _DIFF_LINE_WIDTH // 5
    if old != new and shared > _DIFF_LINE_WIDTH - kept and max(len(old), len(new)) > _DIFF_LINE_WIDTH:
        old, new = (f"{text[:kept]} … {text[shared - kept :]}" for text in (old, new))
    return shortened(old, _DIFF_LINE_WIDTH), shortened(new, _DIFF_LINE_WIDTH)


def _row_html(row: Row) -> str:
    """Within lines of one op, or of ops of one name, the tokens that differ are marked."""
    old, new = map(tokens_of, _within_width(*(line.text.lstrip() if line else "" for line in (row.old, row.new))))
    marks: tuple[set[int], set[int]] = set(), set()
    if row.differs and row.old and row.new and row.old.op and row.new.op and row.old.op.name == row.new.op.name:
        common = align(old, new)
        marks = set(range(len(old))) - {i for i, _ in common}, set(range(len(new))) - {j for _, j in common}
    sides: tuple[Change, Change] = "removed", "added"
    cells = []
    for line, tokens, marked, side in zip((row.old, row.new), (old, new), marks, sides, strict=True):
        colour, style = CHANGES[side].line, _CELL + (f";border-left:1px solid {RULE}" if side == "added" else "")
        if line is None:
            cells.append(markup.div(style))
            continue
        indent = " " * min(len(line.text) - len(line.text.lstrip()), 40)
        sign = markup.span(f"color:{colour};font-weight:600", SIGNS[side]) if row.changed else " "
        text = highlight(tokens, marked, translucent(colour, 0.28))
        # A line that differs wraps, under its own indentation. Context is not worth the room.
        flow = "white-space:pre-wrap;overflow-wrap:anywhere" if row.differs else "white-space:pre;overflow:hidden"
        body = markup.div(f"min-width:0;text-overflow:ellipsis;{flow}", text)
        style += f";background-color:{translucent(colour, 0.13)}" if row.changed else ""
        cells.append(markup.div(f"display:flex;{style}", markup.div("white-space:pre", sign, " ", indent), body))
    return markup.div("display:flex", *cells)
