"""The gradient of an `nn` graph: its ops in a row, then each one's backward rule, from the last to the first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import MappingProxyType

from tensorlab import ir
from tensorlab.autodiff.graphs import foreign, layer_rules, second_rules, tensor_rules
from tensorlab.autodiff.graphs.rules import Forward, Rule, summed_to
from tensorlab.autodiff.naming import named
from tensorlab.autodiff.report import METADATA, kept_by_graph
from tensorlab.dialects.nn.checks import working
from tensorlab.dialects.nn.decompositions import DECOMPOSITIONS, decompose
from tensorlab.dialects.nn.quantization import is_quantized
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import Block, Builder, Module, Op, UnsupportedError, Value
from tensorlab.ir.limits import MAX_ADDED_OPS, MAX_NESTING
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.ir.uses import ops_needed, symbols_used
from tensorlab.passes.meanings import expand_meanings, require_traceable

RULES: dict[str, Rule] = {**tensor_rules.RULES, **layer_rules.RULES, **second_rules.RULES, **foreign.RULES}
PARTS = DECOMPOSITIONS | second_rules.PARTS
"""An op that has no rule is differentiated through its parts."""
_NORMS = ("nn.layer_norm", "nn.rms_norm", "nn.group_norm")


def is_graph(module: Module, function: Op) -> bool:
    types = (*function["function_type"].inputs, *function["function_type"].results)
    is_plain = len(function.regions[0].blocks) == 1 and all(
        isinstance(type, ir.TensorType) and type.is_static for type in types
    )
    return is_plain and (len(function.body.ops) == 1 or any(op.name.startswith("nn.") for op in module.walk()))


def differentiate(module: Module, function: Op, wrt: Sequence[int], of_stablehlo: foreign.Differentiate) -> Module:
    module = expand_meanings(module, lambda op: op.name not in RULES)
    function = module[str(function.symbol)]
    args = [Value(arg.type, arg.name) for arg in function.body.args]
    flat = _Flattener(module)
    results = flat.block(function.body, args)
    cotangents = [Value(each.type) for each in results]
    builder = Builder(function.location)

    def body(*_: Value) -> list[Value]:
        builder.ops += flat.builder.ops
        sweep = _Sweep(builder, {args[at] for at in wrt}, module, of_stablehlo)
        for result, cotangent in zip(results, cotangents, strict=True):
            sweep.add(result, Tensor(builder, cotangent))
        for op in reversed(flat.builder.ops):
            sweep.pull_back(op)
        builder.location = function.location
        gradients = [sweep.gradient(args[at]).value for at in wrt]
        wanted = set(gradients)  # Rules give all gradients, and all the forward ops are still there.
        builder.ops = ops_needed(builder.ops, lambda op: not (wanted.isdisjoint(op.results) and ir.is_removable(op)))
        return gradients

    made = named(builder.function(str(function.symbol), [*args, *cotangents], body), function, wrt)
    needs_symbols = any(symbols_used(op) for op in made.walk())
    derived = module.with_function(made) if needs_symbols else module.with_ops([made])
    derived = Module(derived.op, MappingProxyType({METADATA: kept_by_graph(made, len(args))}))
    ir.verify(derived)
    return derived


class _Flattener:
    """Copies a function's ops into one list, with calls and fused regions opened and without drops."""

    def __init__(self, module: Module) -> None:
        self.symbols, self.builder, self.depth = module.symbols, Builder(), 0
        self.used = {value for op in module.walk() if "drop" not in op.decl.traits for value in op.operands}

    def block(self, block: Block, args: Sequence[Value], outside: ir.Cloner | None = None) -> list[Value]:
        cloner = outside or ir.Cloner(zip(block.args, args, strict=True))
        for op in block.ops[:-1]:
            if "drop" not in op.decl.traits:
                cloner.values.update(zip(op.results, self._results(op, cloner), strict=True))
        return [cloner[value] for value in block.terminator.operands]

    def _results(self, op: Op, cloner: ir.Cloner) -> Sequence[Value]:
        if "fused" in op.decl.traits:
            return self.block(op.body, (), cloner)
        if "call" in op.decl.traits and len((callee := self.symbols[op["callee"]]).regions[0].blocks) == 1:
            self.depth += 1
            if self.depth > MAX_NESTING or len(self.builder.ops) > MAX_ADDED_OPS:
                raise UnsupportedError(f"the calls of @{callee.symbol} are too many to differentiate.", op.location)
            results = self.block(callee.body, [cloner[value] for value in op.operands])
            self.depth -= 1
            return results
        (copy,) = cloner.ops([op])
        # A norm's backward op takes no gradient of the statistics.
        lacks_rule = op.name not in RULES or (op.name in _NORMS and not self.used.isdisjoint(op.results[1:]))
        if lacks_rule and op.name in PARTS:
            self.builder.location = RewrittenLocation.after(op.location, "grad", op.name)
            return decompose(copy, self.builder, PARTS)
        if op.name == "nn.max_pool" and not op["with_indices"]:
            indices = Value(copy.result.type.with_scalar(ir.i32))
            copy = copy.replace(attrs={"with_indices": True}, results=[copy.result, indices])
        return self.builder.add(copy).results[: len(op.results)]


class _Sweep:
    """A value is active if it is of floats and depends on one of the chosen arguments. Only those get gradients."""

    def __init__(
        self, builder: Builder, chosen: set[Value], module: Module, of_stablehlo: foreign.Differentiate
    ) -> None:
        self.builder, self.active, self.module, self.of_stablehlo = builder, chosen, module, of_stablehlo
        self.constants = {op.result: op for op in builder.ops if "constant" in op.decl.traits or op.name == "nn.full"}
        self.gradients: dict[Value, Tensor] = {}
        """Each is a sum over the uses so far, which is rounded to the value's dtype only when it is complete."""
        for op in builder.ops:
            if not chosen.isdisjoint(ir.free_values(op)) and not foreign.stops_gradient(op):
                if ir.own_effects(op) or (op.regions and not ir.has_only(op)):  # Its gradient would be lost in memory.
                    raise _unsupported(op)
                chosen.update(each for each in op.results if _is_continuous(each.type))

    def add(self, value: Value, gradient: Tensor | None) -> None:
        """Undoes a broadcast on the way."""
        if gradient is not None and value in self.active:
            primal = Tensor(self.builder, value)
            gradient, element = summed_to(gradient, primal.shape), working(primal.type)
            if value in self.gradients and primal.dtype.kind == "c":
                gradient = Tensor(self.builder, self.builder.stablehlo.add(self.gradients[value].value, gradient.value))
            elif value in self.gradients:
                gradient = self.gradients[value].astype(element) + gradient.astype(element)
            self.gradients[value] = gradient

    def gradient(self, value: Value) -> Tensor:
        primal = Tensor(self.builder, value)
        return self.gradients[value].astype(primal.type.element) if value in self.gradients else primal.full(0)

    def pull_back(self, op: Op) -> None:
        if self.gradients.keys().isdisjoint(op.results):
            return
        self.builder.location = RewrittenLocation.after(op.location, "grad", op.name)
        if op.name not in RULES:
            self._pull_back_alone(op)
            return
        given = [self.gradient(result) if result in self.gradients else None for result in op.results]
        try:
            gradients = RULES[op.name](Forward(op, self.builder, self.active), *given)
        except ir.Error as error:
            raise error.at(op.location) from None
        for operand, gradient in _paired(op, gradients if isinstance(gradients, list) else [gradients]):
            self.add(operand, gradient)

    def _pull_back_alone(self, op: Op) -> None:
        if not op.name.startswith(("stablehlo.", "chlo.")):
            require_traceable(op)
            raise _unsupported(op)
        wrt = [value for value in ir.free_values(op) if value in self.active]
        given = [self._cotangent(result) for result in op.results]
        gradients = foreign.pulled_back(op, self.module, self.constants, wrt, given, self.builder, self.of_stablehlo)
        for value, gradient in zip(wrt, gradients, strict=True):
            self.add(value, Tensor(self.builder, gradient))

    def _cotangent(self, value: Value) -> Value:
        if value in self.gradients:
            return self.gradient(value).value
        return self.builder.constant(0, value.type, "stablehlo")


def _paired(op: Op, gradients: Sequence[Tensor | None]) -> Iterator[tuple[Value, Tensor | None]]:
    """A rule gives a gradient for each declared operand, present or not, and may leave out the last ones."""
    slots = [value for group in op.decl.operand_groups(op) for value in group or (None,)]
    return ((value, gradient) for value, gradient in zip(slots, gradients, strict=False) if value)


def _is_continuous(type: ir.Type) -> bool:
    return is_quantized(type) or not isinstance(type.scalar, ir.IntegerType | ir.IndexType)


def _unsupported(op: Op) -> UnsupportedError:
    return UnsupportedError(f"'{op.name}' has no gradient among the nn ops. Use jax.grad(tl.to_jax(m)).", op.location)
