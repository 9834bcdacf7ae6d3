"""The body that a named op implies. It is worked out once for each list of element types, and copied for each op."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from tensorlab.dialects.linalg.bodies import Body
from tensorlab.dialects.linalg.dialect import YIELD
from tensorlab.dialects.linalg.scalars import Scalars
from tensorlab.ir import Block, Builder, DictAttr, Location, Op, OpDecl, Region, Type, Value, types_of


class Template(NamedTuple):
    """A block without its values. Each op's operands are positions among the arguments and the results so far."""

    args: tuple[Type, ...]
    ops: tuple[tuple[OpDecl, tuple[int, ...], tuple[Type, ...], DictAttr], ...]

    @staticmethod
    def of(block: Block) -> Template:
        positions, ops = {arg: position for position, arg in enumerate(block.args)}, []
        for op in block.ops:
            ops.append(
                (op.decl, tuple([positions.get(each, -1) for each in op.operands]), types_of(op.results), op.attrs)
            )
            for result in op.results:
                positions[result] = len(positions)
        return Template(types_of(block.args), tuple(ops))

    def region(self, location: Location) -> Region:
        values = [Value(type, "in") for type in self.args[:-1]] + [Value(self.args[-1], "out")]
        args, ops = tuple(values), []
        for decl, operands, types, attrs in self.ops:
            results = tuple(map(Value, types))
            ops.append(Op(decl, tuple(map(values.__getitem__, operands)), results, attrs, (), (), location))
            values += results
        return Region((Block(tuple(ops), args),))


@lru_cache(maxsize=1024)
def template_of(body: Body, elements: tuple[Type, ...], unsigned: bool) -> Template:
    builder = Builder()
    return Template.of(builder.region(elements, lambda *args: body(Scalars(builder, unsigned), *args), YIELD).entry)
