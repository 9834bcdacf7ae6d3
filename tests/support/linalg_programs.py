"""Random programs on square tensors, in which structured ops, slices, updates, loops and branches share values."""

import random
from itertools import count

SIZE = 4
MAPS = {"each": "(i, j)", "turned": "(j, i)", "mirrored": f"(i, {SIZE - 1} - j)", "row": "(1, j)"}


def linalg_program(seed, length=12, dynamic=False):
    """`@main` takes two tensors of `SIZE` by `SIZE` integers and a boolean."""
    maker = _Maker(random.Random(seed), "tensor<?x?xi32>" if dynamic else f"tensor<{SIZE}x{SIZE}xi32>")
    values, type = ["%a", "%b"], maker.type
    lines = maker.block(values, ["%c0", "%c1"], length, depth=0)
    results = [values[-1], maker.random.choice(values)]
    return f"""func.func @main(%a: {type}, %b: {type}, %p: i1) -> ({type}, {type}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %n = tensor.dim %a, %c0 : {type}
      %empty = tensor.empty({"%n, %n" * dynamic}) : {type}
      {lines}
      return {", ".join(results)} : {type}, {type}
    }}"""


class _Maker:
    def __init__(self, random, type):
        self.random, self.type, self.names = random, type, (f"%v{n}" for n in count())

    def block(self, values, indices, length, depth):
        kinds = [self.pointwise] * 4 + [self.move, self.product, self.pair, self.insert, self.slice, self.arith]
        kinds += [self.padded, self.reshaped] + [self.loop, self.branch] * (depth < 2)
        lines = []
        for _ in range(length):
            name = next(self.names)
            lines.append(self.random.choice(kinds)(name, values, indices, depth))
            values += [f"{name}#0", f"{name}#1"] if f"{name}:2 =" in lines[-1] else [name]
        return "\n".join(lines)

    def pick(self, values):
        return values[-1] if self.random.random() < 0.5 else self.random.choice(values)

    def generic(self, name, inputs, outputs, maps, body, loops="i, j"):
        args = ", ".join(f"{name}_{at}: i32" for at in range(len(maps)))
        kinds = ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops.split(", "))
        maps = ", ".join(f"affine_map<({loops}) -> {each}>" for each in maps)
        ins, outs = (f"{', '.join(each)} : {', '.join([self.type] * len(each))}" for each in (inputs, outputs))
        return f"""{name}:{len(outputs)} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins({ins}) outs({outs}) {{ ^bb0({args}):
          {body.replace("$", name + "_")}
        }} -> ({", ".join([self.type] * len(outputs))})"""

    def maps(self, number):
        return self.random.choices(list(MAPS.values()), [6, 2, 1, 1], k=number)

    def pointwise(self, name, values, indices, depth):
        reads = self.random.random() < 0.3
        output = self.pick(values) if reads or self.random.random() < 0.3 else "%empty"
        body = f"""$j = linalg.index 1 : index
          $k = arith.index_cast $j : index to i32
          $x = arith.subi $0, $1 : i32
          $y = arith.addi $x, {"$2" if reads else "$k"} : i32
          linalg.yield $y : i32"""
        maps = [*self.maps(2), MAPS[self.random.choice(["each", "turned"])]]
        return self.generic(name, [self.pick(values), self.pick(values)], [output], maps, body)

    def move(self, name, values, indices, depth):
        maps = [self.random.choice(list(MAPS.values())), MAPS["each"]]
        return self.generic(name, [self.pick(values)], ["%empty"], maps, "linalg.yield $0 : i32")

    def product(self, name, values, indices, depth):
        body = "$x = arith.muli $0, $1 : i32\n $y = arith.addi $2, $x : i32\n linalg.yield $y : i32"
        inputs = [self.pick(values), self.pick(values)]
        return self.generic(name, inputs, [self.pick(values)], ["(i, k)", "(k, j)", "(i, j)"], body, "i, j, k")

    def pair(self, name, values, indices, depth):
        body = "$x = arith.addi $0, $2 : i32\n linalg.yield $x, $1 : i32, i32"
        outputs = [self.pick(values), self.pick(values)]
        return self.generic(name, [self.pick(values)], outputs, [*self.maps(1), MAPS["each"], MAPS["each"]], body)

    def insert(self, name, values, indices, depth):
        here, there = (", ".join(self.random.choices(indices, k=2)) for _ in range(2))
        return f"""{name}_x = tensor.extract {self.pick(values)}[{here}] : {self.type}
          {name} = tensor.insert {name}_x into {self.pick(values)}[{there}] : {self.type}"""

    def slice(self, name, values, indices, depth):
        here, there = (f"[{', '.join(self.random.choices(indices, k=2))}] [2, 2] [1, 1]" for _ in range(2))
        part = "tensor<2x2xi32>"
        return f"""{name}_x = tensor.extract_slice {self.pick(values)}{here} : {self.type} to {part}
          {name} = tensor.insert_slice {name}_x into {self.pick(values)}{there} : {part} into {self.type}"""

    def arith(self, name, values, indices, depth):
        return f"{name} = arith.xori {self.pick(values)}, {self.pick(values)} : {self.type}"

    def padded(self, name, values, indices, depth):
        part, whole = f"tensor<{SIZE - 1}x{SIZE}xi32>", f"tensor<{SIZE}x{SIZE}xi32>"
        return f"""{name}_x = tensor.extract_slice {self.pick(values)}[0, 0] [3, 4] [1, 1] : {self.type} to {part}
          {name}_y = tensor.pad {name}_x low[1, 0] high[0, 0] {{ ^bb0({name}_i: index, {name}_j: index):
            {name}_z = arith.index_cast {name}_j : index to i32
            tensor.yield {name}_z : i32
          }} : {part} to {whole}
          {name} = tensor.cast {name}_y : {whole} to {self.type}"""

    def reshaped(self, name, values, indices, depth):
        flat, sizes = ("tensor<?xi32>", "%n, %n") if "?" in self.type else ("tensor<16xi32>", "4, 4")
        return f"""{name}_x = tensor.collapse_shape {self.pick(values)} [[0, 1]] : {self.type} into {flat}
          {name} = tensor.expand_shape {name}_x [[0, 1]] output_shape [{sizes}] : {flat} into {self.type}"""

    def loop(self, name, values, indices, depth):
        inner = [*values, f"{name}_a", f"{name}_b"]
        carries = f"{name}_a = {self.pick(values)}, {name}_b = {self.pick(values)}"
        body = self.block(inner, [*indices, f"{name}_i"], self.random.randrange(4), depth + 1)
        return f"""{name}:2 = scf.for {name}_i = %c0 to %c3 step %c1
            iter_args({carries}) -> ({self.type}, {self.type}) {{
          {body}
          scf.yield {self.pick(inner[-3:])}, {self.pick(inner[-3:])} : {self.type}, {self.type}
        }}"""

    def branch(self, name, values, indices, depth):
        arms = []
        for inner in [*values], [*values]:
            body = self.block(inner, indices, self.random.randrange(3), depth + 1)
            arms.append(f"{body}\n scf.yield {self.pick(inner)} : {self.type}")
        return f"{name} = scf.if %p -> {self.type} {{ {arms[0]} }} else {{ {arms[1]} }}"
