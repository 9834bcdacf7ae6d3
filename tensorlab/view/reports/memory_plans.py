"""The view of a memory plan: for each space, a map of address against time."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.analysis.memory_plan import MemoryPlan, Placement
from tensorlab.ir import Op, Value, counted
from tensorlab.syntax import Printer
from tensorlab.view import markup
from tensorlab.view.palette import CHANGES, INK, KINDS, MUTED, kind_of
from tensorlab.view.reports import charts
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.text.listing import shortened

_LEFT, _WIDTH, _GAP, _AXIS, _LETTER, _LINE = 64, 860, 30, 58, 5.8, 12
_MAX_LINES = 200


@view_of.register(MemoryPlan)
class MemoryPlanView(View):
    def __init__(self, plan: MemoryPlan) -> None:
        self.plan, printer = plan, Printer()
        printer.node(plan.function)
        self.name: Callable[[Value], str] = printer.value
        self.clashing = {tile.memref for pair in plan.clashes for tile in pair}
        self.step = min(_WIDTH / max(len(plan.ops), 1), 76)
        """The width of one op."""

    def _clashes(self) -> list[str]:
        pairs = self.plan.clashes[:5]
        return [f"{self.name(a.memref)} and {self.name(b.memref)} may overwrite each other." for a, b in pairs]

    def text(self) -> str:
        def line(tile: Placement) -> str:
            lives = ", ".join(f"{life[0]}-{life[-1]}" for life in tile.lives) or "none"
            return f"  {tile.space} {tile.address}-{tile.address + tile.size}: {self.name(tile.memref)}, ops {lives}"

        tiles = sorted(self.plan.tiles, key=lambda tile: (tile.space, tile.address))[:_MAX_LINES]
        return "\n".join([repr(self.plan)[1:-1], *map(line, tiles), *self._clashes()])

    def html(self) -> str:
        plan = self.plan
        summary = f"{counted(len(plan.tiles), 'tile')} in {sum(plan.sizes.values()):,} bytes"
        warnings = [markup.div(f"color:{CHANGES['removed'].line}", markup.escape(text)) for text in self._clashes()]
        return (
            markup.heading(shortened(f"Memory of @{plan.function.symbol}", 100), markup.muted(summary))
            + "".join(warnings)
            + markup.image("Address against time", self.chart())
            + markup.note("Time runs to the right. A box is a live tile, in the colour of the op that wrote it.")
        )

    def chart(self) -> str:
        parts, top = [], 0.0
        for space in self.plan.sizes:
            band, height = self._band(space)
            parts.append(f'<g transform="translate({_LEFT} {top + _GAP - 8})">{band}</g>')
            top += height + _GAP
        every = int(_LINE / self.step) + 1
        for at, op in list(enumerate(self.plan.ops))[::every]:
            place = f"translate({_LEFT + self.step * (at + 0.5):.1f} {top + 4}) rotate(-40)"
            parts.append(f'<text transform="{place}" text-anchor="end">{charts.label(_title(op), 16)}</text>')
        return charts.svg(parts, _LEFT + max(self.step * len(self.plan.ops), 140) + 8, top + _AXIS, font_size=11)

    def _band(self, space: str) -> tuple[str, float]:
        """One space, with addresses growing downwards, and its height. Each space has a scale of its own."""
        tiles, size = [tile for tile in self.plan.tiles if tile.space == space], self.plan.sizes[space]
        height = min(44 * len({tile.address for tile in tiles}), 300)
        scale, width = height / size, self.step * len(self.plan.ops)
        parts = [
            f'<text y="-6"><tspan font-weight="bold">{space}</tspan>, {size:,} bytes</text>',
            f'<rect width="{width:.1f}" height="{height}" fill="{MUTED}" fill-opacity="0.1"/>',
        ]
        free = 0.0
        for address in sorted({tile.address for tile in tiles}):
            if (y := address * scale) >= free:
                parts.append(f'<text x="-6" y="{y + 8:.1f}" text-anchor="end">{address:,}</text>')
                free = y + _LINE
        parts += [self._box(tile, life, scale) for tile in tiles for life in tile.lives]
        return "".join(parts), height

    def _box(self, tile: Placement, life: range, scale: float) -> str:
        """A life runs from the middle of its first op to the middle of its last, where the next one may take over."""
        is_clashing = tile.memref in self.clashing
        paint = CHANGES["removed"] if is_clashing else KINDS[_kind(self.plan.ops[life.start])]
        start, stop = (life[0] + 0.5, life[-1] + 0.5) if len(life) > 1 else (life[0] + 0.5, life[0] + 0.9)
        x, width = start * self.step, (stop - start) * self.step
        y, height = tile.address * scale, max(tile.size * scale, 2)
        style = (
            f'fill="{paint.fill}" stroke="{paint.line}"' + ' fill-opacity="0.6" stroke-dasharray="4 2"' * is_clashing
        )
        box = f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" rx="2" {style}/>'
        if height < _LINE or (letters := int((width - 4) / _LETTER)) < 3:
            return box
        label = charts.label(self.name(tile.memref)[1:], letters)
        return f'{box}<text x="{x + 3:.1f}" y="{y + height / 2 + 4:.1f}" fill="{INK}">{label}</text>'


def _kind(op: Op) -> str:
    return "elementwise" if op.name == "tile.map" else kind_of(op)


def _title(op: Op) -> str:
    return str(op["function"] if op.name == "tile.map" else op.name).partition(".")[2]
