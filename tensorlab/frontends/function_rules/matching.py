"""Whether a part of a graph computes a JAX function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import jax

from tensorlab.dialects._jax_settings import tracing_settings
from tensorlab.frontends.callables import name_of
from tensorlab.frontends.function_rules.algebra import Algebra, Form, TooLarge
from tensorlab.frontends.function_rules.cuts import Cut, Cuts, cut_between
from tensorlab.frontends.function_rules.formulas import Formulas, precision_of
from tensorlab.frontends.function_rules.graph import Graph, Node, Sort
from tensorlab.frontends.jax.importing import import_function
from tensorlab.ir import Error, Module, TensorType, Type, UnsupportedError
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.limits import MAX_ADDED_OPS

Types = tuple[Type, ...]


class Function:
    """One of the user's two functions, which is traced for the types of each match."""

    def __init__(self, python: Callable[..., Any], tree: Any) -> None:
        self.python, self.tree, self.name = python, tree, name_of(python)

    def specs(self, types: Types) -> tuple[Any, ...]:
        tensors = [type for type in types if isinstance(type, TensorType)]
        return tuple(jax.tree.unflatten(self.tree, [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in tensors]))

    def program(self, types: Types) -> Module:
        specs = self.specs(types)
        try:
            with _tracing(types):
                return import_function(self.python, specs, "cpu")
        except Exception as error:
            raise from_user_code(f"{self.name}({described(types)})", error) from error

    def takes(self, types: Types) -> bool:
        """Most guesses at its arguments have sizes that do not fit each other, which it may say with any exception."""
        specs = self.specs(types)
        with _tracing(types), suppress(Exception):
            jax.eval_shape(lambda *args: self.python(*args), *specs)
            return True
        return False


@contextmanager
def _tracing(types: Types) -> Iterator[None]:
    x64 = any(type.scalar.dtype.name in ("float64", "int64", "uint64", "complex128") for type in types)
    with jax.core.eval_context(), jax.enable_x64(x64), tracing_settings():
        yield


def described(types: Sequence[Type]) -> str:
    return ", ".join(f"{type.scalar}{list(type.shape)}" for type in types if isinstance(type, TensorType))


def pattern_of(program: Module, name: str) -> Cut:
    graph, body = Graph(program), program["main"].body
    arguments = [*map(graph.node, body.args)]
    if len(body.terminator.operands) != 1:
        raise Error(f"{name} must return one array, but returns {len(body.terminator.operands)}.")
    for op in body.ops[:-1]:
        if not graph.add(op, max_ops=MAX_ADDED_OPS):
            raise UnsupportedError(f"a rule cannot look for {name}, which has {op.name}.", op.location)
    return cut_between(graph.node(body.terminator.operands[0]).core, arguments)


class Candidate(NamedTuple):
    """A cut whose arguments the function takes, for a result of the same type."""

    cut: Cut
    arguments: list[Node]
    """In the function's order."""
    found: Form
    wanted: tuple[Form, ...]

    @property
    def is_match(self) -> bool:
        return self.found in self.wanted


class Matcher:
    """For the ranks and dtypes of the example, unless the `result` is to have others. Like arguments then follow it."""

    def __init__(self, function: Function, example: Cut, result: Sort | None = None) -> None:
        self.function, self.example, self.result = function, example, result or example.root.sort
        ranks, dtypes = ({old: new} for old, new in zip(example.root.sort, self.result, strict=True))
        sorts = [node.sort for node in example.arguments]
        self.sorts: list[Any] = [(ranks.get(rank, rank), dtypes.get(dtype, dtype)) for rank, dtype in sorts]
        self._cuts = Cuts(example, self.sorts)
        self._pattern, self._wanted, self._algebra = cache(self._traced), cache(self._forms), cache(Algebra)

    def _form_of(self, cut: Cut) -> Form:
        return self._formulas(cut, {node: at for at, node in enumerate(cut.arguments)}).whole(cut.root)

    def candidates(self, root: Node) -> Iterator[Candidate]:
        is_possible = root.op and not root.is_constant and root.sort == self.result
        for cut in self._cuts.at(root) if is_possible else ():
            found = None
            for order in self._orders(cut):
                arguments = [cut.arguments[at] for at in order]
                types = tuple(node.type for node in arguments)
                if (pattern := self._pattern(types)) and pattern.root.type is root.type:
                    with suppress(TooLarge):
                        found = self._form_of(cut) if found is None else found
                        yield Candidate(cut, arguments, found, self._wanted(types, order))

    def _orders(self, cut: Cut) -> Iterator[tuple[int, ...]]:
        """Which of the cut's arguments each parameter gets. One may serve several, as in self-attention."""
        choices = [[at for at, node in enumerate(cut.arguments) if node.sort == sort] for sort in self.sorts]
        return (order for order in product(*choices) if len(set(order)) == len(cut.arguments))

    def _traced(self, types: Types) -> Cut | None:
        return pattern_of(self.function.program(types), self.function.name) if self.function.takes(types) else None

    def _forms(self, types: Types, order: tuple[int, ...]) -> tuple[Form, ...]:
        """The function may give a number where the program gives NaN, but never the other way round."""
        pattern = self._pattern(types)
        assert pattern
        numbers = dict(zip(pattern.arguments, order, strict=True))
        return tuple(self._formulas(pattern, numbers, is_lenient).whole(pattern.root) for is_lenient in (False, True))

    def _formulas(self, cut: Cut, numbers: dict[Node, int], is_lenient: bool = False) -> Formulas:
        """Constants are rounded to the dtype, and often to 32 bits before."""
        precision = precision_of([node.type for node in (cut.root, *cut.arguments)])
        return Formulas(self._algebra(max(float(precision.eps), 5e-7)), numbers, precision, is_lenient)
