"""Recognising a matrix product among loops."""

from __future__ import annotations

from tensorlab.ir import NO_ATTRS, Op, ScheduleError, op_decl
from tensorlab.loops import Expr, Load, Loop, Scope, Store, Whole, heading, walk
from tensorlab.loops.arithmetic import chained
from tensorlab.loops.statements import loops_in
from tensorlab.scheduling.draft import Draft
from tensorlab.scheduling.ranges import ONE


def as_matmul(draft: Draft, loop: str) -> Draft:
    """Wraps a nest that computes `c = x * a @ b + y * c`, batched or not, in a `loop.matmul`.

    That only labels the nest. The `native` backend still compiles its loops, and calls no library.
    """
    nest = draft.loop(loop)
    if any(each.has_trait("contraction") for each in draft.around(nest)):
        raise ScheduleError(f"'{loop}' is in a loop.matmul already.", nest.location)
    statements = list(walk([nest]))
    variables = {each.variable for each in loops_in(statements)}

    def refuse(why: str) -> ScheduleError:
        return ScheduleError(f"'{loop}' is no matrix product: {why}.", nest.location)

    def moving(expr: Expr) -> list[Expr]:
        factors = chained(expr, "arith.mulf", "arith.muli", "arith.negf")
        return [factor for factor in factors if factor.values & variables]

    for each in statements:
        if not isinstance(each, Loop | Store):
            raise refuse(f"it holds '{heading(each)}'. If that is a scalar sum, fission makes it an array")
        if isinstance(each, Loop) and (each.step is not ONE or (each.stop.values | each.start.values) & variables):
            raise refuse(f"'{heading(each)}' is not the side of a rectangle")
    *others, update = [each for each in statements if isinstance(each, Store)]
    operands = [each for each in moving(update.value) if isinstance(each, Load)]
    if update.reduction != "add" or len(operands) != 2 or len(moving(update.value)) != 2:
        raise refuse(f"'{heading(update)}' does not add the product of two elements")
    if update.buffer in update.value.reads:
        raise refuse(f"'{update.buffer}' is both an operand and the result")
    for element in (*operands, update.target):
        used = [at for at in element.indices if at.values & variables]
        is_plain = all(not at.reads and len(at.values & variables) == 1 and at.depth <= 2 for at in used)
        if not is_plain or len(used) != len(element.values & variables):
            raise refuse(f"the subscripts of {element} are not one loop each")
    roles = [[x.variable in e.values for e in (*operands, update.target)] for x in loops_in(draft.around(update))]
    roles = roles[len(loops_in(draft.around(nest))) :]
    if any(sum(role) < 2 for role in roles) or [True, True, False] not in roles:
        raise refuse("each loop must run along two of the three arrays, and one along the two operands alone")
    for each in others:
        is_scaling = each.reduction in (None, "mul") and set(moving(each.value)) <= {each.target}
        if each.buffer is not update.buffer or not is_scaling:
            raise refuse(f"'{heading(each)}' neither sets nor scales '{update.buffer}'")
    arrays = tuple(Whole(element.buffer) for element in (*operands, update.target))
    op = Op(op_decl("loop.matmul"), (), (), NO_ATTRS)
    return draft.replaced(nest, [Scope(op, arrays, (nest,), location=nest.location)])
