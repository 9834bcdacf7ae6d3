"""The view of a profile: a chart of where the time goes, the costliest layers, and the costs on the graph."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tensorlab.ir import counted
from tensorlab.timing.profiles import SPELLINGS, Cost, Profile, Stage, require_measure, total_of
from tensorlab.timing.results import duration
from tensorlab.view import markup
from tensorlab.view.graph.dataflow import short_type
from tensorlab.view.graph.groups import title_of
from tensorlab.view.graph.labels import Labels
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import BOX, INK, KINDS, MUTED, kind_of
from tensorlab.view.reports import charts
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.text.listing import shortened

_WIDTH, _ROW, _LETTER, _DEEPEST = 900, 22, 6.5, 8
_ROWS, _BAR, _LONGEST_NAME = 10, 90, 60
_INLINE = "display:inline-block;vertical-align:middle"
_FIGURE = f"{_INLINE};width:74px;text-align:right;margin-right:6px"
_NUMBER = re.compile(r"(\d+)")
_HEADINGS = {"seconds": "time", "flops": "flops", "bytes": "memory"}


class _Row(NamedTuple):
    """Layers that compute the same, with the cost of the ops that are directly in them."""

    name: str
    cost: Cost


@view_of.register(Profile)
class ProfileView(View):
    options = ("by", "expand")

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    def picture(self, by: str = "seconds", expand: str | Iterable[str] = ()) -> Picture:
        require_measure(by)
        costs = {stage.op: getattr(stage.cost, by) for stage in self.profile.stages}
        labels = Labels(costs, title=_HEADINGS[by], spell=SPELLINGS[by])
        return ProgramView(self.profile.module, labels=labels).picture(expand=expand)

    def text(self) -> str:
        def line(name: str, cost: Cost) -> str:
            return f"{name}: {SPELLINGS['flops'](cost.flops)}, {SPELLINGS['bytes'](cost.bytes)}"

        rows = sorted(self._rows(), key=lambda row: (-row.cost.flops, -row.cost.bytes))
        head = line(f"Profile on {self.profile.arguments}", self.profile.total)
        return "\n".join([head, *(line(f"  {row.name}", row.cost) for row in rows[:_ROWS])])

    def html(self) -> str:
        profile = self.profile
        kinds = counted(len({stage.kind for stage in profile.stages}), "distinct layer")
        method = (
            f"Each layer was timed alone, and equal layers only once ({kinds}). The times add up to"
            f" {SPELLINGS['seconds'](profile.total.seconds)}, and not to the whole program's, since a layer on its own"
            " pays for a call, cannot fuse with its neighbours, and may find its weights in the cache. Memory is the"
            " size of a layer's weights, inputs and results. .graph() writes the times on the diagram."
        )
        remark = markup.muted(f"{profile.device}, {profile.arguments}")
        return (
            markup.heading("Profile", markup.escape(f"{duration(profile.seconds)} for the whole program"), remark)
            + (markup.image("The time of each layer", self.chart()) if profile.stages else "")
            + self.costs()
            + markup.note(method)
        )

    def costs(self) -> str:
        """A table of the costliest layers."""
        rows = sorted(self._rows(), key=lambda row: -row.cost.seconds)
        if rest := [row.cost for row in rows[_ROWS:]]:
            rows[_ROWS:] = [_Row("the rest", Cost(*map(sum, zip(*rest, strict=True))))]
        heads = [markup.muted("layer"), *(markup.span(f"{_FIGURE};color:{MUTED}", x) for x in _HEADINGS.values())]
        cells = [[markup.escape(row.name), *map(_bar, Cost._fields, row.cost, self.profile.total)] for row in rows]
        return markup.div("overflow-x:auto", markup.table([heads, *cells]))

    def _rows(self) -> list[_Row]:
        alike: dict[Hashable, list[tuple[str, list[Stage]]]] = {}
        for name, stages in self.profile.own_stages.items():
            for title, own in [(name, stages)] if name else [(_title(stage), [stage]) for stage in stages]:
                alike.setdefault((_NUMBER.sub("0", title), *(stage.kind for stage in own)), []).append((title, own))
        return [
            _Row(_common_name([title for title, _ in layers]), total_of(stage for _, own in layers for stage in own))
            for layers in alike.values()
        ]

    def chart(self) -> str:
        """An icicle chart: the layers in program order, each as wide as its time and above those inside it."""
        profile = self.profile
        scale = _WIDTH / profile.total.seconds
        depth = min(max(len(stage.path) - profile.depth for stage in profile.stages), _DEEPEST)
        return charts.svg(_boxes(profile.stages, profile.depth, 0, 0, scale), _WIDTH, _ROW * max(depth, 1) + 6, 11)


def _boxes(stages: Sequence[Stage], depth: int, left: float, row: int, scale: float) -> Iterator[str]:
    """An innermost box has the colour of its costliest op."""
    for key, run in groupby(stages, lambda stage: stage.path[depth] if stage.path[depth:] else stage):
        inside = list(run)
        width = scale * total_of(inside).seconds
        if width >= 0.5:
            is_innermost = not any(stage.path[depth + 1 :] for stage in inside)
            fill, line = KINDS[kind_of(max(inside, key=lambda stage: stage.cost.seconds).op)] if is_innermost else BOX
            place = f'x="{left:.1f}" y="{row * _ROW + 1}" width="{width:.1f}" height="{_ROW - 2}"'
            yield f'<rect {place} fill="{fill}" stroke="{line}" stroke-width="0.5"/>'
            if (letters := int((width - 4) / _LETTER)) >= 3:
                text = charts.label(key if isinstance(key, str) else _title(key), letters)
                yield f'<text x="{left + 3:.1f}" y="{row * _ROW + 15}" fill="{INK}">{text}</text>'
            if not is_innermost and row + 1 < _DEEPEST:
                yield from _boxes(inside, depth + 1, left, row + 1, scale)
        left += width


def _title(stage: Stage) -> str:
    return " ".join([title_of(stage.op), *(short_type(value.type) for value in stage.op.results[:1])])


def _common_name(names: Sequence[str]) -> str:
    """`6 x h.*.mlp`, for names that differ only in their numbers."""
    parts = zip(*map(_NUMBER.split, names), strict=True)
    name = shortened("".join(each[0] if len(set(each)) == 1 else "*" for each in parts), _LONGEST_NAME)
    return f"{len(names):,} \N{MULTIPLICATION SIGN} {name}" if names[1:] else name


def _bar(measure: str, number: float, total: float) -> str:
    share = number / total if total else 0
    bar = markup.div(f"width:{share * _BAR:.0f}px;height:10px;background-color:{KINDS['elementwise'].line}")
    text = markup.span(_FIGURE, SPELLINGS[measure](number))
    return text + markup.div(f"{_INLINE};width:{_BAR}px;background-color:rgba(125,133,144,0.15)", bar)
