"""A second IR, for loop passes: a function as statements over expression trees.

`read` makes it from any mix of `affine`, `scf`, `memref` and `arith`, and `write` gives SSA back. In between, a carried
value is a variable, `t = t + e` is a reduction, and an index is a sum of terms. `verifier` has the rules for scopes and
types, `views` sends accesses through an index map, and `building` makes the loops that passes add.

    Nest(function: Op, arguments: (Buffer | Var)*, body: Statement*, results: Expr*)

    Buffer(name: str?, element: Type, shape: Expr*, home: str, space: Attribute?, declared: Type?, value: Value?)

    Statement = Declare(buffer: Buffer, freed: bool)
              | Store(buffer: Buffer, indices: Expr*, value: Expr, reduction: str?, atomic: bool)
              | Loop(variable: Value, start: Expr, stop: Expr, body: Statement*, step: Expr,
                     marks: dict, no_deps: Buffer*)
              | If(condition: Expr, then: Statement*, otherwise: Statement*)
              | While(before: Statement*, condition: Expr, body: Statement*)
              | Scope(op: Op, args: Expr*, body: Statement*)                    -- an op that runs its region once
              | Effect(op: Op, args: Expr*, results: Buffer*)                   -- any other op

    Expr      = Var(value: Value)                                               -- a loop's variable, or an argument
              | Size(argument: Value, axis: int)
              | Number(attribute: Attribute, type: Type)
              | Sum(terms: (Expr, int)*, constant: int)                         -- an index, without overflow
              | Wrapped(terms: (Expr, int)*, constant: int)                     -- one that may overflow
              | Load(buffer: Buffer, indices: Expr*)
              | Apply(decl: OpDecl, args: Expr*, type: Type, attrs: DictAttr)   -- an op without effects
              | Choice(condition: Expr, then: Expr, otherwise: Expr)            -- computes only one side
              | Whole(buffer: Buffer)                                           -- the memref itself

A statement also has a `location` and a `label`. `Load`, `Apply` and `Choice` remember the op that they were read from.

| File | Job |
|---|---|
| `verifier.py` | Checks scopes, ranks and types. The tests run it after every step; users do not pay for it |
| `views.py` | A buffer seen through an index map, for layouts, caches and shrinking |
| `memrefs.py` | Turns a chain of view ops into one such view |
| `bounds.py`, `facts.py` | Bounds on integers, and proofs by Fourier-Motzkin elimination |
| `exactness.py` | Which sums cannot wrap around. Any other is a `Wrapped`, which analyses treat as one unknown |
| `costs.py`, `work.py` | What an expression costs; the most statements that a nest may run |
| `polyhedral/` | Domains, access relations and dependences, as isl objects |
| `checks/` | Assertions for the subscripts and divisors that are not proved safe, outside the loops where possible |
| `cleanup/` | Sinking, forwarding, dead stores and the temporaries of whole-array code |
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
    declared_in,
    heading,
    listing,
    verified,
    walk,
)
from tensorlab.loops.views import View, redirected, uncast
from tensorlab.loops.writing import write
