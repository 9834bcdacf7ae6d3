"""A function seen as statements over expression trees, which is how loop passes think of it.

`read` gives the view of a function in any mix of `affine`, `scf`, `memref` and `arith`, and `write` gives SSA
back. In between, carried values are variables, `t = t + e` is a reduction, and an index is a sum of terms.
"""

from tensorlab.loops.expressions import (
    Apply,
    Buffer,
    Choice,
    Expr,
    Load,
    Number,
    Size,
    Sum,
    Var,
    Whole,
    Wrapped,
    as_expr,
    total,
)
from tensorlab.loops.facts import Facts
from tensorlab.loops.reading import read
from tensorlab.loops.statements import (
    Body,
    Declare,
    Effect,
    If,
    Loop,
    Nest,
    Scope,
    Statement,
    Store,
    While,
    checked,
    declared_in,
    heading,
    listing,
    walk,
)
from tensorlab.loops.views import View, redirected, uncast
from tensorlab.loops.writing import write
