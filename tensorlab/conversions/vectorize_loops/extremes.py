"""Searches for the least or the greatest, however they are written, as reductions."""

from __future__ import annotations

from tensorlab.ir import FloatType, i1, index
from tensorlab.loops import Apply, Body, Buffer, Declare, Expr, If, Loop, Statement, Store
from tensorlab.loops.arithmetic import all_of, as_choice, choice, compare, negation
from tensorlab.loops.building import initialised
from tensorlab.loops.reductions import assignment
from tensorlab.loops.rewriting import Copier


def as_branch(store: Statement) -> Body:
    """`t = e if c else t` does not depend on `t`: it is a store that may not happen."""
    if not isinstance(store, Store) or store.reduction or not (sides := as_choice(store.value)):
        return (store,)
    condition, then, otherwise = sides
    # A select of tensors may have a condition for each element, which no branch can test.
    if condition.type is not i1 or store.target not in (then, otherwise):
        return (store,)
    condition, new = (condition, then) if otherwise is store.target else (negation(condition), otherwise)
    return (If(condition, (store.replace(value=new),), location=store.location),)


def with_extreme_apart(branch: Statement) -> Body:
    """`if x < least: least = x` is a reduction, whatever else the branch does."""
    if not isinstance(branch, If) or branch.otherwise:
        return (branch,)
    for store in (each for each in branch.then if isinstance(each, Store) and not each.reduction):
        rest = branch.replace(then=tuple(each for each in branch.then if each is not store))
        is_apart = all(store.buffer not in each.touches for each in rest.then)
        if is_apart and rest.writes.isdisjoint(store.reads) and (update := _as_extreme(branch.condition, store)):
            return (rest, update) if rest.then else (update,)
    return (branch,)


def _as_extreme(condition: Expr, store: Store) -> Store | None:
    if set(condition.parts) == {store.value, store.target}:
        match assignment(store.buffer, store.indices, choice(condition, store.value, store.target), store.location):
            case [Store(reduction="min" | "max") as update]:
                return update
    return None


def with_search_apart(loop: Statement) -> Body:
    """A loop that notes something each time that it finds a new extreme, such as where.

    Only the last note stays: that of the first iteration to reach the final extreme. A second loop finds it.
    """
    if not isinstance(loop, Loop):
        return (loop,)
    for branch, update in zip(loop.body, loop.body[1:], strict=False):
        if isinstance(branch, If) and isinstance(update, Store) and _only_notes(loop, branch, update):
            at, best = update.location, update.target
            before, first = Buffer("before", best.type), Buffer("first", index)
            is_best = compare("oeq" if isinstance(best.type, FloatType) else "eq", update.value, best)
            is_new = Copier({best: before[()]}).expr(branch.condition)
            search = If(all_of([is_best, is_new]), (Store(first, (), loop.var, "min", location=at),), location=at)
            notes = Copier({loop.var: first[()]}).body(branch.then)
            return (
                *initialised(before, best, at),
                *initialised(first, loop.stop, at),
                loop.replace(body=tuple(each for each in loop.body if each is not branch)),
                Copier(fresh=True).statement(loop.replace(body=(search,))),
                If(compare("slt", first[()], loop.stop), notes, location=branch.location),
            )
    return (loop,)


def _only_notes(loop: Loop, branch: If, update: Store) -> bool:
    condition, others = branch.condition, [each for each in loop.body if each not in (branch, update)]
    is_strict = (
        isinstance(condition, Apply) and "predicate" in condition.attrs and condition.attr("predicate")[-1] == "t"
    )
    same = _as_extreme(condition, update.replace(reduction=None))
    if branch.otherwise or not is_strict or not same or same.reduction != update.reduction:
        return False
    stores = [each for each in (*branch.then, update) if isinstance(each, Store)]
    are_fixed = all(loop.variable not in at.values for store in stores for at in store.indices)
    are_plain = len(stores) > len(branch.then) and not any(store.reduction for store in stores[:-1])
    is_private = all((branch.writes | update.writes).isdisjoint(each.touches) for each in others)
    is_private &= update.buffer not in branch.writes and not any(
        isinstance(each, Declare) and each.buffer in branch.writes | update.writes for each in others
    )
    return are_fixed and are_plain and is_private and all(loop.writes.isdisjoint(store.reads) for store in stores)
