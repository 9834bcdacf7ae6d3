"""Seeded random loop nests over temporaries, with shifted subscripts, guards and reductions."""

import random

import numpy as np

import tensorlab as tl
from tensorlab.ir import Value, i64, index
from tensorlab.loops import Buffer, Declare, If, Loop, Nest, Store, as_expr, read, write
from tensorlab.loops.arithmetic import all_of, apply, compare, constant, floordiv

SIZE = 6
_ARRAY = f"memref<{SIZE}xi64>"
_FRAME = f"func.func @main(%p: {_ARRAY}, %q: {_ARRAY}, %x: i64) -> i64 {{ return %x : i64 }}"


class _Writer:
    def __init__(self, seed, arguments):
        self.rng, self.x, self.declared = random.Random(seed), arguments[2], []

    def subscript(self, counters):
        if not counters:
            return as_expr(self.rng.randrange(3))
        i, j = counters[-1], self.rng.choice(counters)
        return self.rng.choice([i] * 10 + [j, j, i + 1, 3 - i, as_expr(2), floordiv(i + j, 2)])

    def element(self, buffers, counters):
        buffer = self.rng.choice([*buffers, buffers[-1]])
        return buffer[[self.subscript(counters) for _ in buffer.shape]]

    def value(self, buffers, counters):
        a, b = (self.element(buffers, counters) for _ in "ab")
        counter = apply("arith.index_cast", self.subscript(counters), type=i64)
        sums = [apply("arith.addi", a, b), apply("arith.xori", a, counter), apply("arith.muli", a, self.x)]
        return self.rng.choice([a, counter, constant(self.rng.randrange(9), i64), *sums])

    def condition(self, buffers, counters):
        rng, tests = self.rng, []
        for _ in range(rng.choice([1, 1, 2])):
            predicate = rng.choice(["slt", "sge", "sgt", "sle", "eq", "ne"])
            sides = [(self.x, constant(0, i64)), (self.element(buffers, counters), self.x)]
            sides += [(self.subscript(counters) * rng.choice([1, 2]), rng.choice([as_expr(2), *counters]))] * 4
            tests.append(compare(predicate, *rng.choice(sides)))
        return all_of(tests)

    def loop(self, buffers, counters, depth):
        variable = Value(index, "ijkl"[len(counters)])
        start, stop = self.rng.choice([0] * 6 + [1, *counters]), self.rng.choice([4] * 6 + [3, *counters])
        body = self.body(buffers, [*counters, as_expr(variable)], depth - 1)
        return Loop(variable, as_expr(start), as_expr(stop), body, as_expr(self.rng.choice([1] * 9 + [2])))

    def local(self, buffers, counters):
        """It is filled at once, so that no run is undefined."""
        variable = Value(index, "f")
        buffer = Buffer("t", i64, self.rng.choice([(), (as_expr(SIZE),), (as_expr(SIZE),)]))
        value = self.value(buffers, counters)
        if not buffer.shape:
            return buffer, Store(buffer, (), value)
        value = self.rng.choice([value, buffers[0][variable]])
        return buffer, Loop(variable, as_expr(0), as_expr(5), (Store(buffer, (as_expr(variable),), value),))

    def body(self, buffers, counters, depth):
        rng, body = self.rng, []
        for _ in range(rng.choice([1, 1, 2, 3]) if counters else 3):
            kind = rng.choice(["store", "store", "local", *["loop", "loop", "if"] * (depth > 0)])
            if kind == "local":
                buffer, filling = self.local(buffers, counters)
                self.declared.append(Declare(buffer))
                buffers = [*buffers, buffer]
                body += [filling, *self.body(buffers, counters, 0)[:2]] if counters else [filling]
            elif kind == "loop":
                body.append(self.loop(buffers, counters, depth))
            elif kind == "if":
                condition = self.condition(buffers, counters)
                for _ in range(rng.choice([1, 1, 2])):
                    otherwise = self.body(buffers, counters, 0) if rng.random() < 0.2 else ()
                    body.append(If(condition, self.body(buffers, counters, depth - 1), otherwise))
            else:
                target, reduction = self.element(buffers, counters), rng.choice([None] * 4 + ["add", "max"])
                body.append(Store(target.buffer, target.indices, self.value(buffers, counters), reduction))
        return tuple(body)


def loop_program(seed, depth=3):
    """A module that declares all its locals first, and arguments for it."""
    frame = tl.parse(_FRAME)
    nest = read(frame["main"])
    writer = _Writer(seed, nest.arguments)
    body = writer.body(list(nest.arguments[:2]), [], depth)
    function = write(Nest(nest.function, nest.arguments, (*writer.declared, *body), (nest.arguments[1][2],)))
    rng = np.random.default_rng(seed)
    return frame.with_ops([function]), (*rng.integers(-9, 9, (2, SIZE)), rng.integers(-3, 4))
