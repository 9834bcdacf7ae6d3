"""The one op of the `llvm` dialect that stands among loops in programs that come from C."""

from __future__ import annotations

from tensorlab.dialects.ub import any_value
from tensorlab.ir import Dialect

llvm = Dialect("llvm", "LLVM's instructions. All but `llvm.mlir.undef` are kept as foreign ops.")
llvm.is_partial = True

llvm.op(
    "mlir.undef",
    "Any value of its type; tensorlab takes zero. Unlike poison, it may be stored, as for a variable of C.",
    results={"res": "any"},
    traits="pure",
    syntax="attr-dict `:` type($res)",
    run=any_value,
)
