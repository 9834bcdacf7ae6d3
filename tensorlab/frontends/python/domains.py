"""Where the functions of `math` raise `ValueError`, and NumPy's give NaN or an infinity."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorlab.dialects._scalars.row import Row
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import Primitives
from tensorlab.frontends.python.values import FLOAT, is_known, is_natural, kind_of


def require_domain(code: Code, row: Row, operands: Sequence[Any]) -> None:
    first, last = operands[0], operands[-1]
    is_safe = {
        "sqrt": is_natural(first),
        "power": is_known(last) and last >= 0 and (last % 1 == 0 or is_natural(first)),
    }
    if row.outside and len(operands) == len(row.operands.split()) and not is_safe.get(row.name):
        is_float = len(operands) == 1 and kind_of(first).dtype.kind == "f"  # It then need not be widened for this.
        p = Primitives(code, kind_of(first) if is_float else FLOAT, ())
        is_inside = ~row.outside(xp, *(Symbol(p, p.value(x)) for x in operands))
        p.require(is_inside.value, "a number is outside the domain of a function of floats")
