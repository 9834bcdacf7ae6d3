"""Seeded random programs on shapes, and on tensors whose shapes are left open."""

import random

import numpy as np

EXTENTS, MATRIX = "tensor<?xindex>", "tensor<?x?xf32>"


class _Text:
    def __init__(self):
        self.lines = []

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def function(self, parameters, results):
        names, types = (", ".join(column) for column in zip(*results, strict=True))
        body = "\n".join([*self.lines, f"return {names} : {types}"])
        return f"func.func @main({parameters}) -> ({types}) {{\n{body}\n}}"


def shape_program(seed):
    """A program on extent tensors that returns all it computes, and arguments for it."""
    rng, text = random.Random(seed), _Text()
    arrays = [np.zeros(rng.choices([0, 1, 1, 3], k=rank), np.float32) for rank in (2, rng.randint(0, 3))]
    types = [MATRIX, "tensor<*xf32>"]
    shapes = {text.emit(f"shape.shape_of %x{n} : {types[n]} -> {EXTENTS}"): arrays[n].shape for n in range(2)}
    others = []
    for _ in range(8):
        (a, first), (b, second) = rng.choices(list(shapes.items()), k=2)
        pair = f"{a}, {b} : {EXTENTS}, {EXTENTS}"
        match rng.choice(["broadcast", "concat", "split_at", "test", "measure", "arithmetic"]):
            case "broadcast" if all(
                1 in sizes or sizes[0] == sizes[1] for sizes in zip(first[::-1], second[::-1], strict=False)
            ):
                shapes[text.emit(f"shape.broadcast {pair} -> {EXTENTS}")] = np.broadcast_shapes(first, second)
            case "concat" if len(first + second) < 8:
                shapes[text.emit(f"shape.concat {pair} -> {EXTENTS}")] = first + second
            case "split_at":
                at = rng.randint(-len(first), len(first))
                cut = text.emit(f"arith.constant {at} : index")
                signature = f"({EXTENTS}, index) -> ({EXTENTS}, {EXTENTS})"
                text.lines.append(f'{cut}h, {cut}t = "shape.split_at"({a}, {cut}) : {signature}')
                shapes |= {f"{cut}h": first[:at], f"{cut}t": first[at:]}
            case "measure":
                others.append(
                    (text.emit(f"shape.{rng.choice(['rank', 'num_elements'])} {a} : {EXTENTS} -> index"), "index")
                )
            case "arithmetic" if first:
                axis, two = (text.emit(f"arith.constant {n} : index") for n in (rng.randrange(len(first)), 2))
                extent = text.emit(f"shape.get_extent {a}, {axis} : {EXTENTS}, index -> index")
                name = rng.choice(["add", "mul", "div"])
                others.append((text.emit(f"shape.{name} {extent}, {two} : index, index -> index"), "index"))
            case _:
                others.append((text.emit(f"shape.{rng.choice(['shape_eq', 'is_broadcastable'])} {pair}"), "i1"))
    return text.function(f"%x0: {types[0]}, %x1: {types[1]}", [*((name, EXTENTS) for name in shapes), *others]), arrays


def tensor_program(seed):
    """A program on matrices with branches, loops, calls and constraints, and arguments for it."""
    rng, text = random.Random(seed), _Text()
    arrays = [np.arange(rows * 2, dtype=np.float32).reshape(rows, 2) + rows for rows in rng.choices([1, 2, 3], k=2)]
    rows = {f"%x{n}": len(array) for n, array in enumerate(arrays)}
    zero, one, two = (text.emit(f"arith.constant {n} : index") for n in range(3))
    flag, join = rng.random() < 0.5, f"({MATRIX}, {MATRIX}) -> {MATRIX}"
    for step in range(6):
        a, b = rng.choices(list(rows), k=2)
        match rng.choice(["add", "call", "if", "for", "grow", "splat", "slice"]):
            case "add" if rows[a] == rows[b]:
                shapes = [text.emit(f"shape.shape_of {each} : {MATRIX} -> {EXTENTS}") for each in (a, b)]
                witness = text.emit(f"shape.cstr_eq {', '.join(shapes)} : {EXTENTS}, {EXTENTS}")
                body = f"%s{step} = arith.addf {a}, {b} : {MATRIX}\nshape.assuming_yield %s{step} : {MATRIX}"
                rows[text.emit(f"shape.assuming {witness} -> {MATRIX} {{\n{body}\n}}")] = rows[a]
            case "if":
                cases = " else ".join(f"{{ scf.yield {each} : {MATRIX} }}" for each in (a, b))
                rows[text.emit(f"scf.if %flag -> {MATRIX} {cases}")] = rows[a if flag else b]
            case "for" | "grow" as kind:
                work = f"math.sin %c{step} : {MATRIX}" if kind == "for" else f"func.call @join(%c{step}, {b}) : {join}"
                head = f"scf.for %i{step} = {zero} to {two} step {one} iter_args(%c{step} = {a}) -> {MATRIX}"
                loop = text.emit(f"{head} {{\n%n{step} = {work}\nscf.yield %n{step} : {MATRIX}\n}}")
                rows[loop] = rows[a] + 2 * rows[b] * (kind == "grow")
            case "splat":
                size, fill = text.emit(f"tensor.dim {a}, {zero} : {MATRIX}"), text.emit("arith.constant 1.5 : f32")
                rows[text.emit(f"tensor.splat {fill}[{size}, {two}] : {MATRIX}")] = rows[a]
            case "slice":
                rows[text.emit(f"tensor.extract_slice {a}[0, 0] [{one}, {two}] [1, 1] : {MATRIX} to {MATRIX}")] = 1
            case _:
                rows[text.emit(f"func.call @join({a}, {b}) : {join}")] = rows[a] + rows[b]
    callee = f"""func.func private @join(%a: {MATRIX}, %b: {MATRIX}) -> {MATRIX} {{
      %both = tensor.concat dim(0) %a, %b : {join}
      return %both : {MATRIX}
    }}"""
    main = text.function(f"%x0: {MATRIX}, %x1: {MATRIX}, %flag: i1", [(name, MATRIX) for name in rows])
    return f"{main}\n{callee}", [*arrays, flag]
