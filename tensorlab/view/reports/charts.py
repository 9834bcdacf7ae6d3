"""What the charts share, which are written as SVG by hand: the frame, labels and the ticks of an axis."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable

from tensorlab.view.palette import MUTED
from tensorlab.view.text.listing import shortened


def svg(parts: Iterable[str], width: float, height: float, font_size: int = 12) -> str:
    size = f'width="{width:.0f}" height="{height:.0f}"'
    font = f'font-family="Helvetica,Arial,sans-serif" font-size="{font_size}" fill="{MUTED}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{"".join(parts)}</svg>'


def label(text: str, letters: int = 100) -> str:
    """Text from a program, cut to length and without the characters that XML forbids."""
    return html.escape("".join(filter(str.isprintable, shortened(text, letters))))


def round_ticks(longest: float) -> list[float]:
    """Round numbers, from zero to beyond the longest."""
    power = 10.0 ** math.floor(math.log10(longest / 6))
    step = next(power * by for by in (1, 2, 5, 10, 20) if 6 * power * by >= longest)
    return [step * at for at in range(math.ceil(longest / step) + 1)]
