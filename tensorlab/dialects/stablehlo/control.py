"""Loops, branches and calls."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from tensorlab.dialects._functions import verify_call, verify_return
from tensorlab.dialects._regions import parse_assignments, show_assignments
from tensorlab.dialects.stablehlo.checks import require_signature, signature_of
from tensorlab.dialects.stablehlo.dialect import CARRIED, ITEM, RETURN, TYPES, stablehlo
from tensorlab.ir import (
    ArrayOf,
    Context,
    Machine,
    Op,
    Region,
    TensorType,
    Type,
    Value,
    Values,
    i1,
    i32,
    require,
    types_of,
)
from tensorlab.ir.attr_kinds import SymbolUse
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import FIXED_BRANCH, OUTSIDE, REGION_FLOW, WHILE_LOOP, Handover, RegionFlow
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _verify_return(op: Op, context: Context) -> None:
    """Our own ops check what their regions return."""
    parent = context.parent.decl
    if "function" in parent.traits:
        verify_return(op, context)
    else:
        is_expected = "unknown" in parent.traits or any(region.terminator == RETURN for region in parent.regions)
        require(is_expected, f"cannot end a region of '{parent.name}'.")


stablehlo.op(
    "return",
    "Leaves a region with its results.",
    operands={"results*": CARRIED},
    traits="returns pure",
    syntax="$results attr-dict (`:` type($results)^)?",
    verify_in=_verify_return,
)


def _parse_passed_types(parser: Parser, draft: Draft) -> None:
    """`: types`, which are those of both the operands and the results. Without operands, there is nothing to read."""
    draft.all_results = []
    if operands := draft.operand_list():
        parser.expect(":")
        start, draft.all_results = parser.position, parser.types()
        parser.check_types(operands, draft.all_results, start)


def _parse_while(parser: Parser, draft: Draft) -> None:
    names, inits = parse_assignments(parser)
    draft.all_operands = inits
    _parse_passed_types(parser, draft)
    if parser.accept("attributes"):
        parser.attributes_into(draft)
    for keyword in "cond", "do":
        parser.expect(keyword)
        draft.regions.append(parser.region(list(map(Value, types_of(inits), names))))


def _show_while(printer: Printer, op: Op) -> str:
    args = op["cond"].entry.args
    for in_cond, in_body in zip(args, op["body"].entry.args, strict=True):
        printer.names[in_body] = printer.names[in_cond]  # One list of names serves both regions.
    head = show_assignments(printer, args, op.operands) + (f" : {printer.types(op.operands)}" if args else "")
    cond, body = (printer.region(region, args=False) for region in op.regions)
    return f"{head}{printer.attr_dict(op, keyword=True)}{printer.newline}cond {cond} do {body}"


def _verify_while(op: Op) -> None:
    carried = types_of(op.operands)
    require_signature("cond", op["cond"], carried, [TensorType((), i1)])
    require_signature("body", op["body"], carried, carried)


def _while(machine: Machine, op: Op, *carries: Array) -> Values:
    def proceed(*values: Array) -> Array:
        return machine.region(op["cond"], *values)[0]

    return machine.repeat(proceed, partial(machine.region, op["body"]), carries)


stablehlo.op(
    "while",
    """Replaces its carried values by what `body` returns, for as long as `cond` holds.

    `lax.scan` and `lax.fori_loop` are imported as this op. The `jax` backend runs it as a `lax.scan` if `cond` compares
    a counter with a constant, the counter starts at a constant and changes by a constant, and the body has no effects.
    Any other runs as a `lax.while_loop`, which JAX can differentiate only in forward mode.
    """,
    operands={"operand*": CARRIED},
    results={"results*": CARRIED},
    regions={"cond": RETURN, "body": RETURN},
    traits="loop recursive",
    syntax=Custom(_parse_while, _show_while, glued=True),
    infer=lambda op: types_of(op.operands),
    verify=_verify_while,
    run=_while,
)
REGION_FLOW[stablehlo.ops["while"]] = RegionFlow(
    WHILE_LOOP.successors, lambda op: [Handover([OUTSIDE, 1], [0, 1, OUTSIDE])], is_editable=False
)


def _infer_branches(op: Op) -> tuple[Type, ...]:
    require(op.regions, "needs at least one branch.")
    slots = op.decl.regions
    names = [f"branch {n}" for n in range(len(op.regions))] if slots[0].arity else [slot.name for slot in slots]
    _, returned = signature_of(names[0], op.regions[0])
    for name, region in zip(names, op.regions, strict=True):
        require_signature(name, region, (), returned)
    return returned


def _branch(machine: Machine, index: Array, regions: Sequence[Region]) -> Values:
    return machine.branch(index, [partial(machine.region, region) for region in regions])


def _case(machine: Machine, op: Op, index: Array) -> Values:
    last = len(op.regions) - 1
    # Arithmetic, unlike `where`, leaves an index that is a NumPy constant as one.
    return _branch(machine, last + (index - last) * ((index >= 0) & (index < last)), op.regions)


stablehlo.op(
    "case",
    "Runs the branch at an index, or the last one if the index is out of range.",
    operands={"index": TensorType((), i32)},
    results={"results*": CARRIED},
    regions={"branches*": RETURN},
    traits="recursive",
    infer=_infer_branches,
    run=_case,
)
REGION_FLOW[stablehlo.ops["case"]] = FIXED_BRANCH
stablehlo.op(
    "if",
    "Runs one of two branches.",
    operands={"pred": TensorType((), i1)},
    results={"results*": CARRIED},
    regions={"true_branch": RETURN, "false_branch": RETURN},
    traits="recursive",
    infer=_infer_branches,
    run=lambda machine, op, pred: _branch(machine, pred, op.regions[::-1]),
)
REGION_FLOW[stablehlo.ops["if"]] = FIXED_BRANCH


def _parse_barrier_types(parser: Parser, draft: Draft) -> None:
    _parse_passed_types(parser, draft)
    if not draft.all_results:
        parser.expect("(", ")")


# It has no `run`, so that not even a constant is folded through it.
stablehlo.op(
    "optimization_barrier",
    "Returns its operands, and keeps a compiler from moving work across it.",
    operands={"operand*": CARRIED},
    results={"result*": CARRIED},
    traits="pure",
    syntax=[
        "attr-dict $operand",
        Custom(_parse_barrier_types, lambda printer, op: f": {printer.types(op.operands)}" if op.operands else "()"),
    ],
    infer=lambda op: types_of(op.operands),
)


NATIVE = "tensorlab.native"
"""The name of a composite that the `jax` backend gives to native code, on a CPU."""


def _verify_composite(op: Op) -> None:
    namespace, _, name = op["name"].partition(".")
    require(namespace and name, f'needs a name with a namespace, such as "my.op", not {op.attrs["name"]}.')


stablehlo.op(
    "composite",
    """A named operation that stays whole, and means what its `decomposition` function computes.

    It has the effects of its decomposition, and also its derivative, unless its name starts with `jax.`. `tl.from_jax`
    gives such names to functions with derivative rules of their own, and `jax.grad` and `tl.grad` use those rules. A
    function that has an op, as `sigmoid` and `erf` do, needs no composite.

    - Names such as `"jax.nn.relu"`, `"jax.numpy.logaddexp"` and `"jax.lax.stop_gradient"` are looked up in a fixed
      table of JAX's functions, so they survive printing and parsing.
    - `"jax.custom_vjp.NAME"`, for your own functions and JAX's rarer ones, and `"jax.primitive.NAME"`, for primitives
      such as `eigh` and the one behind `linalg.solve`, have a `rule` number. It refers to Python code in
      `module.metadata`, which text does not keep. Under differentiation that code also gives the value, as in JAX.

    A rewrite may change the decomposition so that the rule no longer fits. The first time that a composite is
    differentiated, its decomposition is therefore compared with the original function on four seeded samples, to half
    the digits. If they differ, a function from the table is differentiated through its new decomposition, and a
    numbered rule raises `UnsupportedError`. A function with a loop of unknown length might not end, so it is not
    sampled, and keeps its rule.
    """,
    operands={"inputs*": ITEM},
    results={"results*": ITEM},
    attrs={"name": "string", "composite_attributes": "dict", "decomposition": "symbol", "version": "i32"},
    defaults={"composite_attributes": {}, "version": 0},
    traits="decomposed",
    syntax=f"$name $inputs {TYPES}",
    verify=_verify_composite,
    verify_in=partial(verify_call, callee="decomposition"),
    run=lambda machine, op, *inputs: machine.call(op["decomposition"], *inputs),
)


stablehlo.op(
    "custom_call",
    """Calls code outside the program, by name. Those that JAX emits for a CPU run, apart from callbacks.

    A target is never passed to XLA by name. Each of these runs as the JAX function that emits it:

    - `lapack_*_ffi`, for `potrf`, `getrf`, `trsm`, `geqrf`, `geqp3`, `orgqr`, `ormqr`, `syevd`, `geev`, `gesdd`,
      `gesvd`, `gees`, `gehrd`, `sytrd`, `gtsv` and their complex forms, and `tridiagonal_solve_perturbed_ffi`. Except
      for `getrf`, the result `info` is 1 for any failure.
    - `ApproxTopK`, `cpu_lgamma_ffi`, `cpu_digamma_ffi`, `mhlo.erf`, `mhlo.tan` and `mhlo.topk`.
    - For symbolic shapes, `shape_assertion` and `stablehlo.dynamic_top_k`, `_approx_top_k`, `_reduce_window` and
      `_rng_bit_generator`.
    - `check.expect_eq`, `check.expect_almost_eq` and `check.expect_close`, which run as the ops of `check`.

    `Sharding`, `LayoutConstraint`, `annotate_device_placement` and `dce_sink` do nothing, and `AllocateBuffer` gives
    zeros. Any other target, such as a callback or a library of a GPU or a TPU, is parsed but raises `UnsupportedError`
    when run. So do the ops `infeed`, `outfeed`, `send` and `recv`.
    """,
    operands={"inputs*": "any"},
    results={"results*": "any"},
    attrs={
        "call_target_name": "symbol-name",
        "has_side_effect": "bool",
        "backend_config?": "any",
        "api_version": "i32",
        "called_computations": ArrayOf(SymbolUse()),
        "operand_layouts?": "array",
        "result_layouts?": "array",
        "output_operand_aliases": "array",
    },
    defaults={"has_side_effect": False, "api_version": 1, "called_computations": [], "output_operand_aliases": []},
    traits="format_dependent",
    syntax=f"$call_target_name `(` $inputs `)` {TYPES}",
)
