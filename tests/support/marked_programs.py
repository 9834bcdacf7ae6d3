"""Seeded random nests whose trips depend on each other only through reductions, so that any loop may have any mark."""

import random

import numpy as np

MARKS = ["", "loop.parallel", "loop.vectorize", "loop.vectorize", "loop.unroll", "loop.parallel, loop.vectorize"]
SIZES = [1, 2, 3, 7, 16, 21, 37]
_TABLE, _ROW = "memref<?x?xi32>", "memref<?xi32>"


class _Writer:
    def __init__(self, seed):
        self.rng, self.lines, self.count = random.Random(seed), [], 0
        self.kind = self.rng.choice(["add", "add", "max", "min", "or"])

    def let(self, text):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def subscript(self, counters):
        i, j = self.rng.choices(counters, k=2)
        form = self.rng.choice(["i", "i", "i", "i + 2", "40 - i", "2 * i", "i + j", "i floordiv 2", "3", "i + s", ""])
        if form:
            return self.let(f"affine.apply affine_map<(i, j)[s] -> ({form})>({i}, {j})[%shift]")
        position = self.let(f"arith.index_cast {self.let(f'memref.load %where[{i}] : {_ROW}')} : i32 to index")
        return self.let(f"loop.wrap {position}, %width")

    def value(self, counters, depth=2):
        rng = self.rng
        match rng.choice(["load", "load", "counter", *["op", "op", "choice", "sum", "local"] * (depth > 0)]):
            case "load":
                return self.let(f"memref.load %in[{self.subscript(counters)}, {self.subscript(counters)}] : {_TABLE}")
            case "counter":
                return self.let(f"arith.index_cast {rng.choice(counters)} : index to i32")
            case "op":
                a, b = self.value(counters, depth - 1), self.value(counters, depth - 1)
                return self.let(f"arith.{rng.choice(['addi', 'muli', 'xori', 'minsi'])} {a}, {b} : i32")
            case "choice":
                a, b = self.value(counters, 0), self.value(counters, 0)
                name = self.let(f"scf.if {self.let(f'arith.cmpi ne, {b}, %zero : i32')} -> i32 {{")
                self.lines += [f"scf.yield {self.let(f'arith.divsi {a}, {b} : i32')} : i32", "} else {"]
                self.lines += [f"scf.yield {self.value(counters, depth - 1)} : i32", "}"]
                return name
            case "sum":
                k, stop = f"%k{self.count}", rng.choice(["%c3", "%c3", "%shift", rng.choice(counters)])
                name = self.let(f"scf.for {k} = %c0 to {stop} step %c1 iter_args({k}t = %zero) -> i32 {{")
                total = self.let(f"arith.addi {k}t, {self.value([*counters, k], 0)} : i32")
                self.lines += [f"scf.yield {total} : i32", f"}} {{{rng.choice(MARKS)}}}"]
                return name
        local = self.let("memref.alloc() : memref<2xi32>")
        for at in "%c0", "%c1":
            self.lines.append(f"memref.store {self.value(counters, depth - 1)}, {local}[{at}] : memref<2xi32>")
        at = self.let(f"arith.andi {rng.choice(counters)}, %c1 : index")
        return self.let(f"memref.load {local}[{at}] : memref<2xi32>")

    def statement(self, counters, depth=1):
        rng = self.rng
        kind = rng.choice(["store", "update", "reduce", "reduce", *["if"] * 2 * depth])
        if kind == "if":
            a, b = self.value(counters, 0), self.value(counters, 0)
            self.lines.append(f"scf.if {self.let(f'arith.cmpi slt, {a}, {b} : i32')} {{")
            for ending in "} else {", "}":
                self.statement(counters, depth - 1)
                self.lines.append(ending)
        elif kind == "reduce":
            x, at = self.value(counters), self.subscript(counters)
            self.lines.append(f"loop.reduce {self.kind} {x} into %sums[{at}] : {_ROW}")
        else:
            x, own = self.value(counters), f"%out[{counters[0]}, {counters[1] if counters[1:] else 79}] : {_TABLE}"
            self.lines.append(f"affine.store {x}, {own}" if kind == "store" else f"loop.reduce add {x} into {own}")

    def nest(self, counters):
        rng, counters = self.rng, [*counters, f"%i{len(counters)}"]
        start, stop = rng.choice([0, 0, 1]), rng.choice([*SIZES, "%n", "%n"])
        self.lines.append(f"affine.for {counters[-1]} = {start} to {stop} step {rng.choice([1, 1, 1, 2])} {{")
        for _ in range(rng.randint(1, 2)):
            self.nest(counters) if len(counters) == 1 and rng.random() < 0.6 else self.statement(counters)
        self.lines.append(f"}} {{{rng.choice(MARKS)}}}")


def marked_program(seed):
    """The text of a function, and arguments for it."""
    writer, rng = _Writer(seed), np.random.default_rng(seed)
    writer.nest([])
    head = f"""func.func @main(%in: {_TABLE}, %where: {_ROW}, %out: {_TABLE}, %sums: {_ROW},
        %n: index, %shift: index) {{
      %zero = arith.constant 0 : i32
      %width = arith.constant 80 : index"""
    constants = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3)]
    arrays = [rng.integers(-3, 9, shape, np.int32) for shape in ((80, 80), 80, (80, 80), 80)]
    return "\n".join([head, *constants, *writer.lines, "return }"]), (*arrays, int(rng.choice([0, *SIZES])), seed % 4)
