"""`tl.rule(f, g, like=...)`: finds what one JAX function computes, however it is spelled, and puts another there.

| File | Job |
|---|---|
| `graph.py` | Sees a program as StableHLO, through calls, composites and `nn` ops |
| `cuts.py` | Proposes parts of that graph which have about the ops of `f`. It may guess wrong |
| `formulas.py`, `algebra.py` | Give a part a normal form. Parts with the same one compute the same |
| `matching.py` | Traces `f` for the sizes of each part, and compares the two forms |
| `search.py` | Goes through a module, and knows where a match may be replaced |
| `replacing.py`, `misses.py` | Replace a match, or say what came nearest |
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

from tensorlab import rewrite
from tensorlab.ir import Error
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import PatternRule, Rule

Function = Callable[..., Any]


@overload
def rule(text: str, *, where: Function | None = None, name: str | None = None) -> PatternRule: ...
@overload
def rule(text: Function, replacement: Function, *, like: object, name: str | None = None) -> Rule: ...
def rule(
    text: str | Function,
    replacement: Function | None = None,
    *,
    like: object = None,
    where: Function | None = None,
    name: str | None = None,
) -> Rule:
    """A rewrite, written as `"arith.addi(x, 0) -> x"`, or as two JAX functions.

    In a pattern:

    - `arith.addi(a, b)` matches that op, either way round if it is commutative. `scf.if` alone matches every op of that
      name, `_(a, a)` any op with such operands, and `_` alone every op. `p | q` matches either pattern.
    - `a` matches any value, and the same one each time. `_` binds nothing, and `*rest` binds the remaining operands.
    - `0`, `-0.0`, `inf` or `True` matches a constant or a splat of that value, in its own type. `0` does not match
      `-0.0`. `const(c)` matches any constant.
    - `predicate='slt'` matches an attribute, and `predicate=p` binds it. `results=` does the same for result types.
      Write an attribute in Python, as in `fastmath=['nnan']`, `permutation=[1, 0]` or a dict of its non-empty fields,
      or quote its generic MLIR text. It must be equal as a whole: to test one field, bind it and use a guard.

    In a replacement, a number gets the type of the operand beside it. Result types are inferred, or else are those of
    the replaced op, or `results='i64'`, which for an element-wise op is the type of the elements. An op that the
    pattern also matched keeps its attributes and regions, except for `fastmath`, `overflow` and `exact`. The rule does
    not apply if the replacement would have another type, needs a number that does not fit, or would inherit from two
    ops that differ.

    The guard `where` takes, by name, any of the pattern's variables, the matched `op` and a `builder`. An operand
    arrives as a value, an attribute as plain Python, and a `const(c)` as NumPy, a splat as its one element. With only a
    pattern, `rule` decorates a function that takes the same. It returns `None` to decline, or the replacement: a value,
    several, an op, a number, or a string like the right side of a rule. Besides building ops, `builder` has
    `definition(value)`, `constant_of(value)`, `uses(value)`, `symbol(name)` and `inline(block, args)`.

    `rule(f, g, like=[x])` replaces what `f` computes by `g`, in `nn` and StableHLO alike. The examples give the ranks
    and dtypes of the arguments, and sizes follow each match. A match equals `f` over the real numbers wherever both are
    defined, with constants that agree up to rounding. The order of operands, broadcasts and calls do not matter. `f`
    must return one array, and `g` may capture arrays. If nothing matches, a trace shows the closest candidate.
    """
    if not callable(text):
        if replacement is not None or like is not None:
            raise Error("a rule in text has its replacement after '->'. One of functions is tl.rule(f, g, like=[x]).")
        return rewrite.rule(text, where=where, name=name)
    if not callable(replacement) or like is None or where is not None:
        raise Error("a rule of functions is tl.rule(f, g, like=[x]), with an example for each argument, and no guard.")
    with uninterrupted():
        from tensorlab.frontends.function_rules.replacing import FunctionRule  # Loads JAX.

    return FunctionRule(text, replacement, like, name)
