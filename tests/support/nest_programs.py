"""Seeded random SSA functions over memory, with carried values, swaps, branches, `while` and indirect subscripts."""

import random

import numpy as np

SIZE = 5
_ARRAY = f"memref<{SIZE}xi64>"


class _Writer:
    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def block(self, scope, counters, arrays, depth):
        """Some ops, and two values from among theirs and the scope's."""
        scope, arrays, lines = list(scope), list(arrays), []
        for _ in range(self.rng.randint(1, 6)):
            self.statement(self.name(), scope, counters, arrays, depth, lines)
        return "\n".join(lines), f"{self.rng.choice(scope[-3:])}, {self.rng.choice(scope[-4:])}"

    def subscript(self, scope, counters, lines):
        rng, name = self.rng, self.name()
        if counters and rng.random() < 0.7:
            expr = rng.choice(["i", "i + 1", "3 - i", "(i + j) mod 5", "(i + 2 * j) floordiv 2"])
            inputs = f"{rng.choice(counters)}, {rng.choice(counters)}"
            lines.append(f"{name} = affine.apply affine_map<(i, j) -> ({expr})>({inputs})")
        elif rng.random() < 0.5:
            lines.append(f"{name} = arith.constant {rng.randrange(SIZE)} : index")
        else:
            lines.append(f"{name}m = arith.andi {rng.choice(scope)}, %three : i64")
            lines.append(f"{name} = arith.index_cast {name}m : i64 to index")
        return name

    def statement(self, name, scope, counters, arrays, depth, lines):
        rng = self.rng
        a, b, array = rng.choice(scope[-3:]), rng.choice(scope), rng.choice(arrays)
        nested = ["if", "if", "for", "for", "for", "while"] if depth else []
        kind = rng.choice(["op", "op", "load", "load", "store", "update", "local", "counter", *nested])
        if kind in ("load", "store", "update"):
            place = f"{array}[{self.subscript(scope, counters, lines)}] : {_ARRAY}"
            if kind != "store":
                lines.append(f"{name} = memref.load {place}")
                scope.append(name)
            if kind == "update":
                lines.append(f"{name}u = arith.{rng.choice(['addi', 'subi', 'maxsi'])} {name}, {a} : i64")
            if kind != "load":
                lines.append(f"memref.store {a if kind == 'store' else name + 'u'}, {place}")
        elif kind == "local":
            lines.append(f"{name} = memref.alloc() : {_ARRAY}\nmemref.copy {array}, {name} : {_ARRAY} to {_ARRAY}")
            arrays.append(name)
        elif kind == "counter" and counters:
            lines.append(f"{name} = arith.index_cast {rng.choice(counters)} : index to i64")
            scope.append(name)
        elif kind in nested:
            getattr(self, f"_{kind}")(name, a, b, (scope, counters, arrays, depth - 1), lines)
            scope += [name, f"{name}z"]
        else:
            lines.append(
                f"{name} = arith.{rng.choice(['addi', 'addi', 'subi', 'muli', 'xori', 'minsi'])} {a}, {b} : i64"
            )
            scope.append(name)

    def _if(self, name, a, b, inner, lines):
        counters, predicate = inner[1], self.rng.choice(["slt", "sge", "eq", "ne"])
        pair = f"{a}, {b} : i64"
        if counters and self.rng.random() < 0.6:
            pair = f"{self.rng.choice(counters)}, {self.rng.choice([*counters, '%c1', '%c0'])} : index"
        arms = ["{{\n{}\nscf.yield {} : i64, i64\n}}".format(*self.block(*inner)) for _ in "ab"]
        lines.append(f"{name}c = arith.cmpi {predicate}, {pair}")
        lines.append(f"{name}, {name}z = scf.if {name}c -> (i64, i64) {arms[0]} else {arms[1]}")

    def _for(self, name, a, b, inner, lines):
        scope, counters, arrays, depth = inner
        text, yielded = self.block([*scope, f"{name}a", f"{name}b"], [*counters, f"{name}i"], arrays, depth)
        start, stop = self.rng.choice(["%c0", "%c0", "%c1", *counters]), self.rng.choice(["%c3", "%c3", *counters])
        head = f"{name}i = {start} to {stop} step %c1 iter_args({name}a = {a}, {name}b = {b}) -> (i64, i64)"
        lines.append(f"{name}, {name}z = scf.for {head} {{\n{text}\nscf.yield {yielded} : i64, i64\n}}")

    def _while(self, name, a, b, inner, lines):
        scope, *rest = inner
        before, passed = self.block([*scope, f"{name}a", f"{name}b"], *rest)
        after, yielded = self.block([*scope, f"{name}d", f"{name}e"], *rest)
        types = "index, i64, i64"
        lines.append(f"""{name}k, {name}, {name}z = scf.while ({name}n = %c0, {name}a = {a}, {name}b = {b})
          : ({types}) -> ({types}) {{\n{before}
          {name}c = arith.cmpi slt, {name}n, %c3 : index
          scf.condition({name}c) {name}n, {passed} : {types}
        }} do {{\n^bb0({name}m: index, {name}d: i64, {name}e: i64):\n{after}
          {name}p = arith.addi {name}m, %c1 : index
          scf.yield {name}p, {yielded} : {types}\n}}""")


def memory_program(seed, depth=3):
    """The text of a function, and arguments for it."""
    text, results = _Writer(seed).block(["%three", "%x", "%y"], [], ["%p", "%q"], depth)
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3))
    head = f"func.func @main(%p: {_ARRAY}, %q: {_ARRAY}, %x: i64, %y: i64) -> (i64, i64)"
    program = f"{head} {{\n{constants}\n%three = arith.constant 3 : i64\n{text}\nreturn {results} : i64, i64\n}}"
    rng = np.random.default_rng(seed)
    return program, (*rng.integers(-9, 9, (2, SIZE)), *rng.integers(-9, 9, 2))
