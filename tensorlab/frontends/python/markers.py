"""The `with` blocks by which a kernel says more than Python can. In plain Python they do next to nothing."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from tensorlab.ir import UnsupportedError
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array


def section(kind: str) -> AbstractContextManager[None]:
    """Marks a `with` block as a kernel for one unit of an accelerator. In plain Python it does nothing.

    It becomes a `flow.section`, which the pass `outline-sections` moves into a function of its own.

    Args:
        kind: `"vector"` for element-wise work, `"cube"` for matrix products, or `"vf"` for work on registers.
    """
    with uninterrupted():
        from tensorlab.dialects.flow.sections import UNITS

    if not isinstance(kind, str) or kind not in UNITS:
        raise UnsupportedError(f"a section is one of {', '.join(map(repr, UNITS))}, not {kind!r:.60}.")
    return nullcontext()


class _Forward:
    """The `d` of `with tl.custom_grad() as d:`, when the function runs as plain Python."""

    backward = False
    """The block ends with `if d.backward:`, under which it computes its gradient."""

    def version(self, array: Array) -> Array:
        """The array as it is now, for the backward code to read."""
        return array.copy()

    def __getitem__(self, array: Array) -> NoReturn:
        raise UnsupportedError("a gradient can be used only under 'if d.backward:'.")


def custom_grad() -> AbstractContextManager[_Forward]:
    """Marks a `with` block whose gradient you supply: `with tl.custom_grad() as d:`.

    The block's last statement, `if d.backward:`, holds the code for the backward pass. Plain Python and the forward run
    skip that code. Without any, no gradient passes through the block.

    - `d[x]` is the gradient of the array `x`. Read those of the block's outputs, and add to those of its inputs. The
      backward code may write only gradients and its own locals.
    - The backward code sees arrays and variables as they were at the end of the block, in that iteration.
    - `old = d.version(x)`, earlier in the block, keeps the contents that `x` has there, for the backward code to read
      as `old[i]`. That may cost a copy, so keep only a row such as `x[i]` where that is enough.

    After your code, the gradient of each element that the block assigned is set to zero, because the element's old
    value no longer matters. For an update in place, write `d[y]` yourself: all of it is then left as you set it.

    Only arrays have gradients here. If the block reads a scalar such as `s = 2 * w[0]`, pass its share on by adding to
    `d[w]`. If your code writes the gradient of no array between that scalar and an argument in `wrt`, `tl.grad` raises
    `UnsupportedError`: keep the scalar in an array. A scalar that the block sets is an error too, if a gradient would
    pass through it.

    In the IR, the block is a `loop.custom_grad` and the backward code a `loop.backward`. `d[x]` is `loop.gradient`,
    `d.version(x)` is `loop.mark_version`, and `old[i]` is `loop.load_version`. Apply the pass `drop-custom-gradients`
    before you schedule the forward program.
    """
    return nullcontext(_Forward())
