"""The rule itself: what it accepts, and how the second function takes the place of a match."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache
from types import MappingProxyType
from typing import Any

import jax

from tensorlab import ir
from tensorlab.dialects.stablehlo.jax_rules.derivatives import RULES
from tensorlab.frontends.function_rules.cuts import Cut, arithmetic_in
from tensorlab.frontends.function_rules.graph import Node, is_array
from tensorlab.frontends.function_rules.matching import Candidate, Function, Matcher, Types, described, pattern_of
from tensorlab.frontends.function_rules.misses import misses_of
from tensorlab.frontends.function_rules.search import Search
from tensorlab.frontends.jax.pickling import Key, detached
from tensorlab.ir import Block, Cloner, Error, Module, Op, OpDecl, SymbolRefAttr, TensorType, Type, Value
from tensorlab.ir.display import as_type
from tensorlab.ir.names import unused_name
from tensorlab.ir.torch_tensors import is_of_torch, numpy_dtype
from tensorlab.rewrite import Miss, Rewriter, Rule, apply
from tensorlab.rewrite.layers import without_lost_symbols


class FunctionRule(Rule):
    def __init__(self, old: Callable[..., Any], new: Callable[..., Any], like: object, name: str | None) -> None:
        leaves, tree = jax.tree.flatten(tuple(like) if isinstance(like, list | tuple) else (like,))
        self.old, self.new, self.types = Function(old, tree), Function(new, tree), tuple(map(_type_of, leaves))
        self.name = str(name or f"{self.old.name} -> {self.new.name}")
        self.example = self.old.program(self.types)
        self.pattern = pattern_of(self.example, self.old.name)
        _require_searchable(self.pattern, self.old.name)
        self.replacement(self.types, self.pattern.root.type)

    def replacement(self, types: Types, result: Type) -> Module:
        program = self.new.program(types)
        if (results := program["main"]["function_type"].results) != (result,):
            given = f"{described(results) or 'nothing'}, where {self.old.name} gives {described([result])}"
            raise Error(f"for {described(types)}, {self.new.name} gives {given}.")
        return apply(program, "inline")

    def for_module(self, module: Module) -> Rule:
        return _Application(self, module)

    def misses(self, module: Module) -> list[Miss]:
        return misses_of(self.name, self.old, self.pattern, module)


def _type_of(example: Any) -> Type:
    """Of an array of any framework, a number, or a type's text."""
    if isinstance(example, str | Type):
        type = as_type(example)
    elif isinstance(example, bool | int | float | complex) or hasattr(example, "dtype"):
        dtype = numpy_dtype(example.dtype) if is_of_torch(example) else jax.numpy.result_type(example)
        type = TensorType(tuple(getattr(example, "shape", ())), ir.type_of_dtype(dtype))
    else:
        raise Error(f"like= takes an array for each argument, not {example!r:.60}.")
    if not is_array(type):
        raise Error(f"like= takes arrays or tensor types with static shapes, not {type}.")
    return type


def _require_searchable(pattern: Cut, name: str) -> None:
    read = {each for node in pattern.cone for each in node.inputs}
    if not pattern.arguments or not pattern.cone:
        raise Error(f"{name} computes nothing from arguments, so there is nothing to look for.")
    for at, node in enumerate(pattern.arguments):
        if node not in read:
            raise Error(f"{name} does not use array {at + 1} of its arguments, so no match could say what that is.")


class _Application(Rule):
    """The rule at work on one module. It meets every op, in program order, and so learns the graph."""

    def __init__(self, rule: FunctionRule, module: Module) -> None:
        self.name, self.rule, self.before = rule.name, rule, module
        self.search = Search(Matcher(rule.old, rule.pattern), module)
        self.made: set[ir.Location] = set()
        """Those of the new function's ops. They are not searched, since it may well call the old one."""
        self.functions: dict[str, Op] = {}
        self.derivatives: dict[Key, Any] = {}
        self.body = cache(self._adopted)

    def suits(self, decl: OpDecl) -> bool:
        return True

    def attempt(self, op: Op, rewriter: Rewriter) -> Sequence[Value] | None:
        if op.location in self.made:
            self.search.graph.forget(op)
            return None
        matches = [x for x in self.search.candidates(op) if x.is_match and not self.search.composite_around(x)]
        if not matches:
            return None
        rewriter.start(op, self.name)
        return self._replaced(op, min(matches, key=self._preference), rewriter)

    def _preference(self, match: Candidate) -> tuple[int, ...]:
        """A softmax of `x - max(x)` is also one of `x`. Prefer values of the program, then like ops."""
        ours, theirs = arithmetic_in(self.rule.pattern), arithmetic_in(match.cut)
        missing = sum(not node.is_in_program for node in match.arguments)
        return match.cut.root.position, missing, (ours - theirs).total() + (theirs - ours).total()

    def _replaced(self, op: Op, match: Candidate, rewriter: Rewriter) -> list[Value]:
        root, copier = match.cut.root, _Copier(match.cut.root, op, rewriter)
        body = self.body(tuple(node.type for node in match.arguments), root.type)
        arguments = [*map(copier.value, match.arguments)]
        self.made.add(location := copy(rewriter.location))
        *ops, end = Cloner(zip(body.args, arguments, strict=True), lambda _: location).ops(body.ops)
        rewriter.ops += ops
        copier.values[root] = end.operands[0]
        nodes = self.search.graph.of_value
        # A result that nothing reads, such as a norm's mean, needs no ops.
        return [
            copier.value(nodes[old]) if at == 0 or rewriter.uses(old) else Value(old.type)
            for at, old in enumerate(op.results)
        ]

    def _adopted(self, types: Types, result: Type) -> Block:
        """The new function's body. Its own functions and derivative rules join the module's, under new names."""
        program, names = self.rule.replacement(types, result), dict[str, str]()
        for name in sorted(program.symbols.keys() - {"main"}):
            names[name] = unused_name(name, {*self.before.symbols, *self.functions, *names.values()})

        def renamed(op: Op) -> Iterator[Op]:
            attrs: dict[str, Any] = {
                key: SymbolRefAttr(names[attr.name])
                for key, attr in op.attrs.entries
                if isinstance(attr, SymbolRefAttr)
            }
            if "decomposed" in op.decl.traits and "rule" in (settings := op["composite_attributes"]):
                number = self._numbered(
                    op["name"], detached(program.metadata[RULES])[op["name"], settings["rule"]], types
                )
                attrs["composite_attributes"] = {**settings, "rule": number}
            yield (op.replace(attrs=attrs) if attrs else op).map_ops(renamed)

        for name, new in names.items():
            self.functions[new] = program[name].map_ops(renamed).replace(attrs={"sym_name": new})
        return program["main"].map_ops(renamed).body

    def _numbered(self, name: str, derivative: Any, types: Types) -> int:
        """The number depends on the types, since `within=` applies the rule to each layer apart."""
        number = zlib.crc32(described(types).encode())
        while (name, number) in self.derivatives or (name, number) in self.before.metadata.get(RULES, {}):
            number += 1
        self.derivatives[name, number] = derivative
        return number

    def finish(self, module: Module) -> Module:
        if not self.made:
            return module
        module = without_lost_symbols(module.with_ops([*module.ops, *self.functions.values()]), self.before)
        if not self.derivatives:
            return module
        rules = detached(module.metadata.get(RULES, {})) | self.derivatives
        return Module(module.op, MappingProxyType({**module.metadata, RULES: rules}))


class _Copier:
    """Builds what is left of an op around a match. Only the ops that hold the match's root are opened."""

    def __init__(self, root: Node, op: Op, rewriter: Rewriter) -> None:
        self.root, self.op, self.rewriter = root, op, rewriter
        self.values: dict[Node, Value] = {}
        self.copies: dict[tuple[Op, tuple[Node, ...]], Op] = {}

    def value(self, node: Node) -> Value:
        if node in self.values:
            return self.values[node]
        if node.inner and self.root.position in node.inside:
            return self.value(node.inner)
        if node.outer and self.root.position not in node.outer.inside:
            return self.value(node.outer)
        if node.value and node.value not in self.op.results:
            return node.value
        assert node.op
        if (key := (node.op, node.operands)) not in self.copies:
            operands = zip(node.op.operands, [*map(self.value, node.operands)], strict=True)
            (copied,) = Cloner(operands, lambda _: self.rewriter.location).ops([node.op])
            self.copies[key] = self.rewriter.add(copied)
        return self.copies[key].results[node.result]
