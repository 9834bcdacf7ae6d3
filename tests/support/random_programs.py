"""Seeded random integer programs with loops, branches and calls, full of things for passes to find."""

import random

_OPS = ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minui"]


class _Writer:
    def __init__(self, seed):
        self.rng, self.count, self.functions = random.Random(seed), 0, []

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def block(self, scope, depth):
        """Some statements, and two values from among theirs and the scope's."""
        scope, lines = list(scope), []
        for _ in range(self.rng.randint(1, 7)):
            scope.append(self.statement(self.name(), scope, depth, lines))
        return "\n".join(lines), scope[-1], self.rng.choice(scope)

    def statement(self, name, scope, depth, lines):
        rng = self.rng
        a, b = rng.choice(scope[-3:]), rng.choice(scope)
        kind = rng.choice(["constant", "op", "op", "op", "again", "call", *(["if", "for"] if depth else [])])
        if kind == "constant":
            lines.append(f"{name} = arith.constant {rng.choice([0, 1, -1, 2, 7])} : i32")
        elif kind == "again" and lines and " = arith." in lines[-1] and "\n" not in lines[-1]:
            lines.append(f"{name} ={lines[-1].partition('=')[2]}")
        elif kind == "call" and self.functions:
            lines.append(f"{name} = func.call @{rng.choice(self.functions)}({a}, {b}) : (i32, i32) -> i32")
        elif kind == "if":
            arms = [
                f"{{\n{text}\nscf.yield {x} : i32\n}}" for text, x, _ in (self.block(scope, depth - 1) for _ in "ab")
            ]
            test = f"{name}c = arith.cmpi {rng.choice(['eq', 'slt', 'uge'])}, {a}, {b} : i32"
            lines.append(f"{test}\n{name} = scf.if {name}c -> i32 {arms[0]} else {arms[1]}")
        elif kind == "for":
            text, x, y = self.block([*scope, f"{name}i", f"{name}a", f"{name}b"], depth - 1)
            bounds = {"lo": 0, "hi": rng.randint(0, 3), "by": 1}
            head = "\n".join(f"{name}{key} = arith.constant {value} : i32" for key, value in bounds.items())
            lines.append(
                f"{head}\n{name}, {name}z = scf.for {name}i = {name}lo to {name}hi step {name}by"
                f" iter_args({name}a = {a}, {name}b = {b}) -> (i32, i32) : i32"
                f" {{\n{text}\nscf.yield {x}, {y} : i32, i32\n}}"
            )
            return rng.choice([name, f"{name}z"])
        else:
            lines.append(f"{name} = arith.{rng.choice(_OPS)} {a}, {b} : i32")
        return name

    def function(self, name, visibility):
        text, x, y = self.block(["%x", "%y"], 2)
        self.functions.append(name)
        end = f"%r = arith.subi {x}, {y} : i32\nreturn %r : i32"
        return f"func.func {visibility} @{name}(%x: i32, %y: i32) -> i32 {{\n{text}\n{end}\n}}"


def integer_program(seed):
    """The text of a module whose `@main` maps two i32 to one."""
    writer = _Writer(seed)
    return "\n".join([writer.function("f", "private"), writer.function("g", "private"), writer.function("main", "")])
