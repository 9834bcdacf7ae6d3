"""The dialect itself, and the marks that a schedule leaves on an `affine.for` or an `scf.for`."""

from __future__ import annotations

from tensorlab.dialects._regions import PARALLEL, VECTORIZE
from tensorlab.ir import Dialect

__all__ = ["LABEL", "PARALLEL", "UNROLL", "VECTORIZE", "loop"]

loop = Dialect(
    "loop",
    """What loop nests need beyond `affine` and `memref`: reductions into memory, facts and hints.

    An `affine.for` or an `scf.for` may have the marks `{loop.parallel}`, `{loop.vectorize}` and `{loop.unroll}`. Either
    of the first two promises that its iterations depend on each other only through reductions, as `scf.parallel` and
    `affine.parallel` do. The attribute `loop.label` gives the loop a name for schedules.

    Each node of FreeTensor's IR has a counterpart:

    - Func: `func.func`. StmtSeq: a block. If: `scf.if` or `affine.if`. A statement's ID: the op itself.
    - For: `affine.for` or `scf.for`. Its properties are the marks, and `loop.no_deps` in its body.
    - VarDef: `memref.alloca`. Alloc, Free: `memref.alloc`, `memref.dealloc`. An input is marked `{tensorlab.readonly}`.
    - Load: `affine.load` or `memref.load`, with `loop.wrap` for a negative subscript.
    - Store: `affine.store` or `memref.store`. ReduceTo: `loop.reduce`. A view: `loop.read_slice`, `loop.write_slice`.
    - Assert: `cf.assert`. Assume: `loop.assume`. Unbound: `loop.unbound`. MatMul: `loop.matmul`.
    - Intrinsic: `loop.intrinsic`, or `loop.eval` if it has a side effect. Eval: `loop.eval`.
    - MarkVersion: `loop.mark_version`. LoadAtVersion: `loop.load_version`.
    - UserGrad: `loop.backward`, with `loop.gradient`, inside a `loop.custom_grad`.
    - Var: a value. IntConst, FloatConst, BoolConst: `arith.constant`.
    - IfExpr: `scf.if` with a result, or `arith.select` if both sides may be computed.
    - Any, AnyExpr: in a rule's pattern, `_`, a variable, `*rest`, or `_(a, b)` for any op with such operands.

    So has each scalar operator of FreeTensor and of PyPTO:

    - Add, Sub, Mul: `arith.addi`, `arith.subi`, `arith.muli`, and `arith.addf`, `arith.subf`, `arith.mulf`.
    - Min, Max: `arith.minsi`, `arith.maxsi`, and `arith.minimumf`, `arith.maximumf`.
    - Pow: `math.ipowi` or `math.powf`. Square: a product. FloatDiv, RealDiv: `arith.divf`.
    - FloorDiv, CeilDiv, RoundTowards0Div: `arith.floordivsi`, `arith.ceildivsi`, `arith.divsi`.
    - Remainder: `arith.remsi` or `arith.remf`.
    - FloorMod, Mod: `a - floordivsi(a, b) * b`, or for a positive divisor, `mod` in an `affine.apply`.
    - Eq, Ne, Lt, Le, Gt, Ge: `arith.cmpi` or `arith.cmpf`.
    - And, Or, Xor, logical or bitwise: `arith.andi`, `arith.ori`, `arith.xori`. Not: `arith.xori` with all bits set.
    - BitShiftLeft, BitShiftRight: `arith.shli`, `arith.shrsi`.
    - Abs: `math.absi` or `math.absf`. Neg: `arith.negf`, or a difference from zero.
    - Cast: `arith.extsi`, `arith.trunci`, `arith.extf`, `arith.truncf`, `arith.sitofp`, `arith.fptosi` or
      `arith.index_cast`.
    - Sqrt, Exp, Ln, Floor, Ceil: `math.sqrt`, `math.exp`, `math.log`, `math.floor`, `math.ceil`.
    - Sin, Cos, Tan, Tanh: `math.sin`, `math.cos`, `math.tan`, `math.tanh`.
    - Sigmoid: `1 / (1 + exp(-x))`, or `stablehlo.logistic` on tensors.
    """,
)

UNROLL = "loop.unroll"
LABEL = "loop.label"
"""A string by which schedules name the loop, in place of its variable."""
