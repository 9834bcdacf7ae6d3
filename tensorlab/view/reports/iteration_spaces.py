"""The chart of an iteration space: a dot for each iteration, and an arrow for each dependence."""

from __future__ import annotations

import math
from collections import defaultdict

from tensorlab.ir import counted
from tensorlab.loops.polyhedral.spaces import IterationSpace
from tensorlab.view import markup
from tensorlab.view.palette import DEPENDENCES
from tensorlab.view.reports import charts
from tensorlab.view.reports.base import View, view_of

_STEP, _LEFT, _TOP, _GAP, _BEND = 48, 62, 58, 7, 11

Place = tuple[float, float]


@view_of.register(IterationSpace)
class IterationSpaceView(View):
    def __init__(self, space: IterationSpace) -> None:
        self.space = space

    def _sizes(self) -> str:
        sizes = ", ".join(f"{name} = {number}" for name, number in self.space.sizes.items())
        return sizes and f" with {sizes}"

    def text(self) -> str:
        space, steps = self.space, defaultdict(set)
        for source, target, kind in space.arrows:
            steps[kind].add(tuple(b - a for a, b in zip(source, target, strict=True)))
        lines = [f"{counted(len(space.points), 'iteration')} of ({', '.join(space.loops)}){self._sizes()}."]
        for kind in filter(steps.__contains__, DEPENDENCES):
            lines.append(f"{kind}: {' '.join(str(each).replace(',)', ')') for each in sorted(steps[kind]))}")
        return "\n".join(lines)

    def html(self) -> str:
        return markup.heading(f"Iterations of {', '.join(self.space.loops)}") + self.figure()

    def figure(self) -> str:
        if not self.space.points:
            return markup.note(f"No iteration touches memory{self._sizes()}.")
        kinds = {arrow.kind for arrow in self.space.arrows}
        key = [
            markup.span(f"color:{DEPENDENCES[each].line};margin-right:14px", f"→ {each}")
            for each in DEPENDENCES
            if each in kinds
        ]
        return (
            markup.image("An iteration space", self._chart())
            + markup.div("font-size:12px", *key)
            + markup.note(
                f"The first iterations of the body of {self.space.loops[-1]}{self._sizes()}. They run in reading order."
            )
        )

    def _chart(self) -> str:
        space = self.space
        rows, columns = sorted({each[:-1] for each in space.points}), sorted({each[-1] for each in space.points})
        places = {p: (_LEFT + _STEP * columns.index(p[-1]), _TOP + _STEP * rows.index(p[:-1])) for p in space.points}
        parts = [_label(_LEFT - 4, 13, f"{space.loops[-1]} →", "start")]
        parts += [_label(_LEFT + _STEP * at, 31, str(column)) for at, column in enumerate(columns)]
        if len(space.loops) == 2:
            parts.append(_label(2, _TOP - 14, f"{space.loops[0]} ↓", "start"))
            parts += [_label(_LEFT - 24, _TOP + _STEP * at + 4, str(row[0]), "end") for at, row in enumerate(rows)]
        parts += [f'<circle cx="{x}" cy="{y}" r="4"/>' for x, y in places.values()]
        kinds: dict[tuple[Place, Place], list[str]] = defaultdict(list)
        for source, target, kind in space.arrows:
            kinds[places[source], places[target]].append(kind)
        for (start, end), each in kinds.items():
            parts += [
                _arrow(start, end, at - (len(each) - 1) / 2, DEPENDENCES[kind].line) for at, kind in enumerate(each)
            ]
        return charts.svg(parts, _LEFT + _STEP * len(columns), _TOP + _STEP * len(rows) - 14)


def _label(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{charts.label(text)}</text>'


def _arrow(start: Place, end: Place, lane: float, colour: str) -> str:
    """Arrows between the same two dots take a lane each, and one that would cross other dots bends around them."""
    a, b = complex(*start), complex(*end)
    crossed = math.gcd(round((b - a).real / _STEP), round((b - a).imag / _STEP)) - 1
    bend = _BEND * (lane + (1.5 + min(crossed, 4) / 2 if crossed else 0))
    control = (a + b) / 2 - 1j * bend * (b - a) / abs(b - a)
    out, back = ((control - dot) / abs(control - dot) for dot in (a, b))
    tip = b + _GAP * back

    def at(*places: complex) -> str:
        return " ".join(f"{place.real:.1f} {place.imag:.1f}" for place in places)

    curve = f"M{at(a + _GAP * out)}Q{at(control, tip + 5 * back)}"
    line = f'<path d="{curve}" fill="none" stroke="{colour}" stroke-width="1.4"/>'
    return f'{line}<path d="M{at(tip, tip + (7 + 3j) * back, tip + (7 - 3j) * back)}z" fill="{colour}"/>'
