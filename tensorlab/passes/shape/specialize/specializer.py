"""Specialising functions: the entry in its place, and each callee as a private copy for each set of shapes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from tensorlab import ir
from tensorlab.dialects._shaped import Definitions
from tensorlab.ir import Block, Location, Module, Op, ShapedType, Type, Value
from tensorlab.ir.names import unused_name
from tensorlab.ir.region_flow import REGION_FLOW
from tensorlab.ir.uses import symbols_reached, symbols_used
from tensorlab.passes.editing import starting_with
from tensorlab.passes.shape.specialize import regions
from tensorlab.passes.shape.specialize.conflicts import CONFLICTS, Conflict, conflict_of, origin, spelled
from tensorlab.passes.shape.specialize.knowledge import extents, is_open, narrowest, shape_producers
from tensorlab.passes.shape.specialize.libraries import shape_functions
from tensorlab.passes.shape.specialize.refinement import RULES, all_converted, best_types, inferred_types, retyped
from tensorlab.rewrite import Fold, Log, OpRule, Rewriter, Rule, rewrite_greedily
from tensorlab.rewrite.layers import renaming

# Beyond these, calls and loops keep their types.
_MAX_COPIES = 1_000
_MAX_CALL_DEPTH = 32
_MAX_PREVIEW_DEPTH = 4

_JAX_SIZES = {ir.TensorType((), element) for element in (ir.i1, ir.i32, ir.i64)}
"""The types in which JAX computes with symbolic sizes, partly in functions of their own."""


@dataclass
class Specialized:
    """A function before and after, and the conflicts in it, which folding reduces to a bare `false`."""

    original: Op
    function: Op
    conflicts: dict[Location, Conflict] = field(default_factory=dict)


class Specializer:
    def __init__(self, module: Module) -> None:
        self.module, self.symbols = module, module.symbols
        self.shape_functions = shape_functions(module)
        self.results: dict[str, Specialized] = {}
        self._copies: dict[tuple[object, ...], str] = {}
        self._active: list[Specialized] = []
        self._previews = 0
        used = [op.decl.dialect for op in module.walk()] + [ir.find_dialect(name) for name in ("shape", "tensor")]
        refine_carries = partial(regions.refine_carries, self._preview)
        self._rules: list[Rule] = [
            Fold(),
            *(each for dialect in dict.fromkeys(used) if dialect for each in dialect.rules),
            *RULES,
            OpRule("refine-branch", lambda decl: decl in REGION_FLOW and "loop" not in decl.traits, refine_carries),
            OpRule("refine-loop", "loop", refine_carries),
        ]
        self._function_rules = [
            OpRule("note-conflict", lambda decl: decl.name in CONFLICTS, self._note_conflict),
            OpRule("shape-function", lambda decl: decl.name in self.shape_functions, self._use_shape_function),
            *self._rules,
            OpRule("specialize-call", "call", self._specialize_call),
            OpRule("specialize-call", lambda decl: "decomposition" in decl.attrs, self._specialize_call),
        ]

    # Functions.

    def specialize_entry(self, entry: Op, types: Sequence[Type], log: Log) -> Module:
        name, ops = str(entry.symbol), self.module.ops
        if name in _symbols_used(ops):  # Its own callers go on with a copy of it as it was.
            generic = self._copy(entry, "dynamic")
            ops = tuple(renaming(op, {name: str(generic.symbol)}) for op in (*ops, generic))
            self.symbols = self.module.with_ops(ops).symbols
        specialized = self._specialize(self.symbols[name], self.symbols[name], types, {}, log)
        copies = [self.results[copy].function for copy in self._copies.values()]
        placed = [new for op in ops for new in ([specialized, *copies] if op.symbol == name else [op])]
        return self.module.with_ops(_without_leftovers(placed, self.module.ops, name))

    def _specialize(self, original: Op, function: Op, types: Sequence[Type], constants: dict[int, Op], log: Log) -> Op:
        record = self.results[str(function.symbol)] = Specialized(original, function)
        builder, known = ir.Builder(function.location), {}
        for position, constant in constants.items():
            arg, value = function.body.args[position], builder.add(ir.Cloner().ops([constant])[0]).result
            known[arg] = value if value.type is arg.type else builder.tensor.cast(value, results=arg.type)
        body = starting_with(function, builder.ops).regions[0]
        body = regions.taking(ir.substitute_region(body, known), types, function.location)
        self._active.append(record)
        [function] = self._settled([_with_body(function, body, types)], self._function_rules, log)
        if not log.is_full and (better := _with_best_results(function)) is not function:
            before, [function] = function, self._settled([better], self._function_rules, Log())
            log.record("refine-results", _exits(before), _exits(function))
        self._active.pop()
        record.function = function
        return function

    def _settled(self, ops: Iterable[Op], rules: Sequence[Rule], log: Log) -> tuple[Op, ...]:
        """The functions that a custom call takes as its regions come along, so that rules can look at them."""
        ops = tuple(ops)
        names = {name for op in ir.all_ops(ops) if "called_computations" in op.attrs for name in _symbols_used([op])}
        helpers = [self.symbols[name] for name in sorted(names & self.symbols.keys() - {op.symbol for op in ops})]
        return rewrite_greedily(self.module.with_ops([*helpers, *ops]), rules, log, erase="all").ops[len(helpers) :]

    def _copy(self, function: Op, suffix: str) -> Op:
        name = unused_name(f"{function.symbol}_{suffix}", {*self.symbols, *self.results})
        return ir.Cloner().ops([function.replace(attrs={"sym_name": name, "sym_visibility": "private"})])[0]

    def _specialize_call(self, call: Op, builder: Rewriter) -> Sequence[Value] | None:
        link = "callee" if "call" in call.decl.traits else "decomposition"
        types = best_types(call.operands, builder)
        current = callee = self.symbols.get(call[link])
        if callee is None and call[link] in self.results and tuple(types) != ir.types_of(call.operands):
            # It calls a copy, and the loop around it has been refined since.
            current, callee = self.results[call[link]].function, self.results[call[link]].original
        is_recursive = any(each.original is callee for each in self._active)
        if not (callee and current and callee.regions[0].blocks) or is_recursive:
            return None
        constants = {n: op for n, value in enumerate(call.operands) if (op := _constant_size(value, builder))}
        key = (callee, *types, *((n, op.attrs) for n, op in constants.items()))
        gives_sizes = len(constants) == len(types) and _JAX_SIZES.issuperset(ir.types_of(call.results))
        if key not in self._copies:
            is_dynamic = any(is_open(value.type) for op in callee.walk() for value in op.operands)
            is_news = tuple(types) != callee["function_type"].inputs or (constants and (is_dynamic or gives_sizes))
            if not is_news or len(self._copies) >= _MAX_COPIES or len(self._active) > _MAX_CALL_DEPTH:
                return None
            if ir.types_of(call.operands) != current["function_type"].inputs:
                return None
            copy = self._copy(callee, _suffix(types))
            self._copies[key] = str(copy.symbol)
            self._specialize(callee, copy, types, constants, Log())
        copy = self.results[self._copies[key]].function
        *inner, end = copy.body.ops
        if gives_sizes and "returns" in end.decl.traits and all("constant" in op.decl.traits for op in inner):
            return builder.inline(ir.Cloner().region(copy.regions[0]).entry, call.operands)
        results = map(Value, copy["function_type"].results, (result.name for result in call.results))
        operands = all_converted(builder, call.operands, types)
        new = call.replace(operands=operands, results=results, attrs={link: copy.symbol}, location=builder.location)
        return all_converted(builder, builder.add(new).results, ir.types_of(call.results))

    # Looking ahead.

    def _preview(self, block: Block, builder: Rewriter) -> Sequence[Op]:
        if self._previews >= _MAX_PREVIEW_DEPTH:
            return block.ops
        self._previews += 1
        ops = self._settled([*shape_producers(block, builder), *block.ops], self._function_rules, Log())
        self._previews -= 1
        return ops

    def evaluate_shape_function(self, op: Op, program: Definitions) -> tuple[Block, bool]:
        """What is left of an op's shape function after folding, and whether shapes conflicted on the way."""
        shape_function, conflicts = self.shape_functions[op.name], list[Conflict | None]()

        def note(inner: Op, builder: Rewriter) -> None:
            if inner.result.type is not ir.i1 and origin(inner.location) in certain:
                conflicts.append(conflict_of(inner, builder))

        block = shape_function.applied_to(op)
        certain = {origin(inner.location) for inner in block.ops}
        rules = [OpRule("note-conflict", lambda decl: decl.name in CONFLICTS, note), *self._rules]
        ops = self._settled([*shape_producers(block, program), *block.ops], [*rules, shape_function.inliner()], Log())
        return Block(ops), any(conflicts)

    def _use_shape_function(self, op: Op, builder: Rewriter) -> Sequence[Value] | None:
        if op.decl.verify_in or not any(map(is_open, ir.types_of(op.operands + op.results))):
            return None
        operands, types = inferred_types(op, builder)
        block, _ = self.evaluate_shape_function(op, builder)
        program = ir.Uses(block)
        shapes = [extents(shape, program) for shape in block.terminator.operands]
        types = [
            narrowest(type, type.with_shape(shape)) if isinstance(type, ShapedType) else type
            for type, shape in zip(types, shapes, strict=True)
        ]
        return retyped(op, builder, operands, types)

    def _note_conflict(self, op: Op, builder: Rewriter) -> None:
        if not self._previews and (conflict := conflict_of(op, builder)):
            self._active[-1].conflicts.setdefault(origin(op.location), conflict)


def _suffix(types: Sequence[Type]) -> str:
    """The shapes among these types, as part of a name."""
    shapes = (spelled(type.dims) for type in types if isinstance(type, ShapedType))
    return "_".join(shapes).replace("*", "any").replace("?", "N") or "static"


def _constant_size(value: Value, builder: Rewriter) -> Op | None:
    """The op that makes this a constant, if it is of the kind that shapes are made of."""
    is_size = value.type.scalar is ir.index or isinstance(value.type, ir.DialectType) or value.type in _JAX_SIZES
    op = builder.definition(value)
    while op and op.name == "tensor.cast":
        op = builder.definition(op.operands[0])
    return op if is_size and ir.constant_of(op) is not None else None


def _with_body(function: Op, body: ir.Region, inputs: Sequence[Type], results: Sequence[Type] | None = None) -> Op:
    old = function["function_type"]
    type = ir.FunctionType(tuple(inputs), old.results if results is None else tuple(results))
    if type is old:
        return function.with_regions((body,))
    return function.replace(regions=[body], attrs={"function_type": type})


def _exits(function: Op) -> list[Op]:
    return [block.terminator for block in function.blocks if "returns" in block.terminator.decl.traits]


def _with_best_results(function: Op) -> Op:
    body, type, exits = function.regions[0], function["function_type"], _exits(function)
    if not exits or any(ir.types_of(end.operands) != type.results for end in exits):
        return function
    results = regions.common_types(exits, ir.Uses(function))
    body = body.with_blocks(regions.giving(each, results) if each.terminator in exits else each for each in body.blocks)
    return _with_body(function, body, type.inputs, results)


def _symbols_used(ops: Iterable[Op]) -> set[str]:
    return {symbol.name for op in ir.all_ops(ops) for symbol in symbols_used(op)}


def _without_leftovers(ops: list[Op], before: Sequence[Op], entry: str) -> list[Op]:
    """Drops the copies that nothing calls, and the private functions whose callers have all moved to copies."""
    never_used = {op.symbol for op in before} - _symbols_used(before) | {entry}
    optional = {
        str(op.symbol): op
        for op in ops
        if "function" in op.decl.traits and op["sym_visibility"] == "private" and op.symbol not in never_used
    }
    live = set(symbols_reached([op for op in ops if op.symbol not in optional], optional.get))
    return [op for op in ops if op.symbol not in optional or op in live]
