"""The dialect itself, and `flow.yield`."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_return
from tensorlab.ir import Dialect

flow = Dialect(
    "flow",
    """What Python and PyPTO have beyond `scf`: break, continue, early return, sections and tuples.

    A function's attribute `flow.kind` is `opaque` (the default), `orchestration`, `kernel`, `helper`, `inline`, `simt`
    or `simt_helper`, and a kernel's `flow.unit` is that of its section. These are only labels: every backend runs all
    kinds alike.

    Each node of PyPTO's IR has a counterpart. The `loop` dialect lists those of the scalar operators.

    - Program: `builtin.module`. Function: `func.func`. Span: an op's location.
    - Scalar: `f32`, `index` and so on. Tensor: a memref in global memory, or a tensor as a value. A symbolic size is
      `?`, and `memref.dim` or `tensor.dim` gives its value.
    - In, Out, InOut: a memref argument is read and written, unless it is marked `{tensorlab.readonly}`.
    - Tile, and a view with a valid shape: `!tile.tile`. A strided view: `loop.read_slice` and `loop.write_slice`.
    - Tuple: `tuple<f32, i32>`. Token: `!flow.token`, `!flow.read_token` or `!flow.write_token`. None: no result.
    - Ptr: `memref<*xf32>`. A logical tensor: `tensor<*xf32>`. Unknown: any type of an unknown dialect.
    - Var, ScalarExpr: a value. ConstInt, ConstFloat, ConstBool: `arith.constant`.
    - MemRef: `tile.alloc`, at an address of a `tile.memory`.
    - Call: `func.call`, or any op. On tiles: `tile.load`, `tile.store`, `tile.full`, `tile.copy`, `tile.map`,
      `tile.reduce`, `tile.matmul`, `tile.broadcast`, `tile.transpose` and `tile.reshape`.
    - MakeTuple: `flow.tuple`. GetItemExpr: `flow.item` on a tuple, and `tile.offset` on a tile's storage.
    - SeqStmts: a block. EvalStmt: any op with an effect.
    - AssignStmt: an op's result. Before `convert-to-ssa`, a variable that is assigned again is a `memref.alloca`.
    - ReturnStmt: `func.return`, or to return early, `flow.return` inside a `flow.scope`.
    - YieldStmt: `scf.yield`, `affine.yield` or `flow.yield`.
    - IfStmt: `scf.if` or `affine.if`, or `flow.if` around an early exit.
    - ForStmt, IterArg: `affine.for`, `scf.for` or `flow.for`, with `iter_args`.
    - WhileStmt: `scf.while` with `scf.condition`, or `flow.loop`.
    - BreakStmt, ContinueStmt: `flow.break` and `flow.continue`. SectionStmt: `flow.section`.
    - ScalarOpStmt, TensorOpStmt: the op inside a `flow.ordered`. `flow.token` makes and joins tokens.
    """,
)
flow.is_partial = True  # IREE has a dialect of the same name.

YIELD = "flow.yield"

declare_return(flow, "yield", "Ends a region, handing values to the op around it.", operands="results*")
