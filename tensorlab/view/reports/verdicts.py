"""The view of what a check found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tensorlab.analysis.diff import diff
from tensorlab.checking import Verdict
from tensorlab.checking.verdict import NoProofError
from tensorlab.ir import FloatType, Location, Module, Op, counted
from tensorlab.ir.scopes import scope_of
from tensorlab.view import markup
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import CHANGES, KINDS, MUTED, translucent
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.changes import DiffView, size_of
from tensorlab.view.reports.comparison import Comparison
from tensorlab.view.reports.constants import Constants
from tensorlab.view.reports.edits import Edit
from tensorlab.view.reports.growth import Growth
from tensorlab.view.reports.maps import LARGE
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.reports.texts import excerpt_html, excerpt_text
from tensorlab.view.text import arrays
from tensorlab.view.text.highlight import highlight, tokens_of
from tensorlab.view.text.listing import Listing, shortened

RIGHT, WRONG, UNSURE = CHANGES["added"].line, CHANGES["removed"].line, KINDS["contraction"].line

# A sign and a word say the same as the colour.
STATUSES = {"agree": ("✓", RIGHT), "proved": ("✓", RIGHT), "differ": ("✗", WRONG), "inconclusive": ("?", UNSURE)}

_GIVE_INPUTS = "Give inputs that suit the program: inputs=(x, y), or --run x y in a magic."
_GIVE_SMALL_INPUTS = "Give inputs that keep the loops short: inputs=(x, y), or --run x y in a magic."
_CANNOT_RUN = "Check a stage at which both programs run on the reference backend, and take the same arguments."
_TRY_CHECK = "No difference was found. A check, which tries many inputs, may still give evidence."
_STRICT = 'floats="strict", or --check strict'
_TRY_STRICT = f"Infinities, NaN and signed zeros count only with {_STRICT}."
_ADVICE = {
    "the first does not finish": _GIVE_SMALL_INPUTS,
    "the second does not finish": f"It may loop for ever. {_GIVE_SMALL_INPUTS}",
    "the first leaves the range of its floats": f"Give smaller inputs, or compare infinities too with {_STRICT}.",
    "the result is mostly rounding error": "Say what error you accept with tl.check(a, b, rtol=..., atol=...),"
    " or use wider floats.",
    "there is nothing to compare": "Choose a function that returns, writes or prints something,"
    " with entry=, or --entry.",
}
_MOST_INPUTS = 8
_SMALL = 10
_FEW_SCOPES = 2
WIDTH = 400
TEXT_SIZE, HEIGHT = 120_000, 320
_CODE = "white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere"


def banner(sign: str, title: str, sentence: str, colour: str) -> str:
    """The line that a reader sees first."""
    style = f"border-left:4px solid {colour};background-color:{translucent(colour, 0.13)};border-radius:4px"
    return markup.div(
        f"{style};padding:6px 10px;margin:4px 0;overflow-wrap:anywhere",
        markup.span(f"color:{colour};font-weight:700;margin-right:6px", sign),
        markup.span("font-weight:700;margin-right:12px", title),
        markup.escape(sentence),
    )


@dataclass(frozen=True)
class _Pair:
    """What the two programs computed, and the element to look at, unless they differ as a whole."""

    first: Any
    second: Any
    index: arrays.Index | None

    @property
    def digits(self) -> int:
        return arrays.DIGITS if self.index is None else arrays.digits_to_tell(self.first, self.second, self.index)

    def describe(self, name: str) -> str:
        if self.index is None:
            first, second = (arrays.type_text(each) or arrays.one_line(each) for each in (self.first, self.second))
        else:
            first, second = (arrays.element_text(each, self.index, self.digits) for each in (self.first, self.second))
        return f"{name}{list(self.index or ()) or ''} is {second}, not {first}."

    def windows(self) -> tuple[str, str]:
        return (
            arrays.window_html(self.first, self.index, self.digits, RIGHT),
            arrays.window_html(self.second, self.index, self.digits, WRONG),
        )


class Section(NamedTuple):
    """A part of a view, in both of its forms."""

    title: str
    lines: list[str]
    body: str
    remark: str = ""

    def text(self) -> str:
        return "\n".join([f"{self.title}:", *(f"  {line}" for line in self.lines)])

    def html(self) -> str:
        return markup.div("margin-top:10px", markup.heading(self.title, markup.muted(self.remark)), self.body)


@view_of.register
def _alone(verdict: Verdict) -> View:
    return VerdictView(verdict, stands_alone=True)


class VerdictView(View):
    """Where it stands alone, it also shows small programs that differ, which the user may never have seen."""

    def __init__(self, verdict: Verdict, stands_alone: bool = False) -> None:
        self.verdict, self.stands_alone = verdict, stands_alone
        self.mismatch = verdict.trial.mismatch if verdict.trial and verdict.status == "differ" else None
        self.fault = verdict.trial.fault if verdict.trial else None

    @cached_property
    def growth(self) -> Growth | None:
        verdict = self.verdict
        parting = verdict.parting if verdict.status == "differ" and _has_layers(verdict.before) else None
        if parting is None or parting.counterpart is None:
            return None
        return Growth(Listing([verdict.before.op]), parting.errors, parting.counterpart, parting.callers)

    def picture(self) -> Picture:
        return self.growth.picture if self.growth else _picture_of_change(self.verdict.before, self.verdict.after)

    def text(self) -> str:
        title = f"{self.verdict.status.capitalize()}: {self._reason()}"
        sections = [*self._sections(), *([Section("Layers", self.growth.lines(), "")] if self.growth else [])]
        return "\n".join([title, *(section.text() for section in sections), *self._notes()])

    def html(self) -> str:
        sections = "".join(section.html() for section in self._sections())
        return (
            self.headline()
            + (self.growth.html(sections) if self.growth else sections)
            + markup.note(" ".join(self._notes()))
        )

    def headline(self) -> str:
        sign, colour = STATUSES[self.verdict.status]
        return banner(sign, self.verdict.status.capitalize(), self._reason(), colour)

    def _reason(self) -> str:
        if found := self.mismatch:
            where = f"in @{self.verdict.entry}, " * self.verdict.reason.startswith("in @")
            rest = self.verdict.reason.partition(". ")[2]
            return where + _Pair(found.expected, found.got, found.index).describe(found.name) + (rest and f" {rest}")
        return shortened(self.verdict.reason, WIDTH)

    def _notes(self) -> list[str]:
        verdict = self.verdict
        notes = [verdict.figures] if verdict.figures else []
        notes += [f"The second program ran on the {verdict.backend} backend."] * (verdict.backend != "reference")
        if verdict.status in ("differ", "proved"):
            return notes
        notes += [f"{counted(count, 'trial')} discarded: {why}." for why, count in verdict.discarded.items()]
        if verdict.status == "agree":
            notes += [f"{counted(verdict.trials, 'trial')} agreed. That is evidence, not proof."] * bool(verdict.trials)
            return [*notes, _TRY_STRICT] if verdict.floats != "strict" and _has_floats(verdict.before) else notes
        if isinstance(verdict.obstacle, NoProofError):
            return [*notes, _TRY_CHECK]
        if not self.stands_alone and not verdict.discarded:  # The table of steps says more.
            return notes
        # One endless run of the second program decides. Otherwise the commonest reason does, which comes first.
        cause = max(verdict.discarded, key=lambda why: why == "the second does not finish", default=None)
        return [*notes, _ADVICE.get(cause, _GIVE_INPUTS) if cause else _CANNOT_RUN]

    def _sections(self) -> Iterator[Section]:
        if self.verdict.status == "differ" and (self.verdict.trial or not self.verdict.entry):
            yield from self._programs()
            yield self._inputs()
            yield from self._results()
            yield from self._parting()
        elif self.fault:
            message = shortened(self.fault.message, WIDTH)
            source_lines, source_html = _source(self.fault.location)
            yield Section("In one trial", [message, *source_lines], markup.escape(message) + source_html)

    def evidence(self) -> list[Section]:
        """The counterexample alone, and what comes of it."""
        if not self.fault:
            return [self._inputs(), *self._results()]
        message = shortened(self.fault.message, WIDTH)
        return [self._inputs(), Section("Only the second program fails", [message], markup.escape(message))]

    def _programs(self) -> Iterator[Section]:
        before, after = self.verdict.before, self.verdict.after
        if self.stands_alone and max(size_of(before), size_of(after)) <= _SMALL and (change := diff(before, after)):
            rows = list(Comparison(change).excerpt())
            yield Section("Programs", excerpt_text(rows).split("\n"), excerpt_html(rows, rows, TEXT_SIZE, HEIGHT))

    def _inputs(self) -> Section:
        """Of very many, those that shrinking could not make zero or uniform say the most."""
        inputs = self.verdict.named_inputs
        chosen = set(
            sorted(inputs, key=lambda name: (not np.any(inputs[name]), arrays.is_uniform(inputs[name])))[:_MOST_INPUTS]
        )
        rows = [
            (shortened(name, 60), arrays.type_text(value), arrays.one_line(value))
            for name, value in inputs.items()
            if name in chosen
        ]
        more = f"{counted(len(inputs) - len(rows), 'more input')}, in .inputs." if len(inputs) > len(rows) else ""
        more = more if inputs else "The programs take no inputs."
        columns = [
            markup.div(f"margin-right:14px;{style}", markup.escape("\n".join(column)))
            for column, style in zip(zip(*rows, strict=True), ("font-weight:600", f"color:{MUTED}", ""), strict=False)
        ]
        style = f"display:flex;overflow:auto;padding:6px 10px;{markup.PANEL}"
        lines = [f"{name}{type and ': '}{type} = {value}" for name, type, value in rows]
        table = markup.code(style, *columns) if rows else ""
        return Section("Counterexample", [*lines, more] if more else lines, table + markup.note(more))

    def _results(self) -> Iterator[Section]:
        if not (found := self.mismatch):
            return
        pair = _Pair(found.expected, found.got, found.index)
        lines = _labelled(arrays.one_line(pair.first, pair.digits), arrays.one_line(pair.second, pair.digits))
        remark = (
            f"{arrays.type_text(found.expected)}, wrong in {counted(found.count, 'element')}" if found.index else ""
        )
        yield Section(found.name.capitalize(), lines, _sides(*pair.windows()), remark.removeprefix(", "))

    def _parting(self) -> Iterator[Section]:
        parting = self.verdict.parting
        if parting is None:
            if self.fault and (source := _source(self.fault.location))[0]:
                yield Section("Where the second program fails", *source)
            return
        second = _head(self.verdict.after, parting.op)
        source_lines, source_html = _source(parting.op.location)
        if parting.counterpart is None:
            title = "Where the second program fails" if self.fault else "The first suspect in the second program"
            remark = "" if self.fault else "There is no counterpart to compare it with."
            body = markup.div(f"{markup.PANEL};padding:6px 10px", _code(second))
            yield Section(title, [second, *source_lines], body + source_html, remark)
            return
        first = _head(self.verdict.before, parting.counterpart)
        pair = _Pair(parting.expected, parting.got, arrays.farthest(parting.expected, parting.got))
        left, right = windows = pair.windows()
        if (found := self.mismatch) and windows == _Pair(found.expected, found.got, found.index).windows():
            left = right = ""  # These are the results, which are just above.
        causes = list(_changed_constants(self.verdict, parting.counterpart, parting.op))
        lines = [*_labelled(first, second), pair.describe("value"), *causes, *source_lines]
        body = _sides(_code(first) + left, _code(second) + right) + "".join(map(_code, causes))
        yield Section("First mismatch", lines, body + source_html)


def _changed_constants(verdict: Verdict, old: Op, new: Op) -> Iterator[str]:
    """Why two ops that read alike give different values, if it is a constant that they take."""
    if (old.name, old.attrs, len(old.operands)) != (new.name, new.attrs, len(new.operands)):
        return
    olds, news = (
        {op.results[0]: op for op in module.walk() if "constant" in op.decl.traits}
        for module in (verdict.before, verdict.after)
    )
    for was, now in dict.fromkeys(zip(map(olds.get, old.operands), map(news.get, new.operands), strict=True)):
        if was and now and was.attrs != now.attrs:
            remarks = Constants([Edit([was], [now])]).remarks.get(now)
            name, _, text = _head(verdict.before, was).partition(" = ")
            other = _head(verdict.after, now).partition(" = ")[2]
            yield f"{name}: {' '.join(remarks) if remarks else f'{text} → {other}'}"


def _picture_of_change(before: Module, after: Module) -> Picture:
    change = diff(before, after)
    return DiffView(change).picture() if change else ProgramView(after).picture()


def _has_layers(module: Module) -> bool:
    return size_of(module) > LARGE or len({scope for op in module.walk() if (scope := scope_of(op))}) > _FEW_SCOPES


def _has_floats(module: Module) -> bool:
    return any(isinstance(value.type.scalar, FloatType) for op in module.walk() for value in op.operands)


def _head(module: Module, op: Op) -> str:
    """The op's first line, with the names that the whole program gives its values."""
    return shortened(Listing([module.op]).heads.get(op, op.name), WIDTH)


def _code(text: str) -> str:
    return markup.code(f"{_CODE};margin-bottom:2px", highlight(tokens_of(text)))


def _labelled(first: str, second: str) -> list[str]:
    return [f"first:  {first}", f"second: {second}"]


def _sides(first: str, second: str) -> str:
    """One goes below the other where a column would hide part of an array."""

    def side(title: str, content: str) -> str:
        caption = markup.div(f"color:{MUTED};font-size:11px", title)
        style = f"{markup.PANEL};padding:4px 10px 6px 10px;flex-grow:1;width:320px;min-width:0;margin:0 8px 4px 0"
        return markup.div(style, caption, content)

    return markup.div("display:flex;flex-wrap:wrap;margin-right:-8px", side("First", first), side("Second", second))


def _source(location: Location | None) -> tuple[list[str], str]:
    """The line that an op came from. The plain text leaves out the file, whose path varies by machine."""
    if location is None or not (place := location.place):
        return [], ""
    text = shortened(place.source_line().strip(), WIDTH)
    where = markup.span(f"color:{MUTED};font-size:12px;margin-right:10px", f"From {shortened(str(location), WIDTH)}")
    html = markup.div("margin-top:4px", where, markup.span(f"{markup.MONOSPACE};{_CODE}", text))
    return [f"from line {location.line}{text and ': '}{text}"], html
