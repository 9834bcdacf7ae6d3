"""Random programs in which the ops of many of MLIR's dialects read and write the same few buffers and tensors."""

import random
import re
from itertools import count

import numpy as np

import tensorlab as tl

TYPES = {
    "i": "i32",
    "n": "index",
    "a": "index",
    "p": "i1",
    "z": "complex<f32>",
    "v": "vector<4xi32>",
    "k": "vector<4xi1>",
    "m": "memref<8xi32>",
    "t": "tensor<8xi32>",
}
"""The kinds of value. An `n` lies between 0 and 4; an `a` does too, and may be an affine subscript."""

_EACH = 'indexing_maps = [#each, #each], iterator_types = ["parallel"]'
_DIFFERENCE = "{ ^bb0(%_x: i32, %_y: i32): %_d = arith.subi %_x, %_y : i32\n linalg.yield %_d : i32 }"
_HALF = "memref<4xi32, strided<[1], offset: ?>>"

# In a form, `$i` is an earlier value of the kind `i`, `%=i` is a new one, `!i` is their type, and `%_x` is private.
# `...` is a block, whose ops may use what the form has defined above it.
FORMS = {
    "scalar": [
        "%=i = affine.load $m[$a] : !m",
        "%=i = affine.load $m[2] : !m",
        "%=i = memref.load $m[$n] : !m",
        "affine.store $i, $m[$a] : !m",
        "affine.store $i, $m[2] : !m",
        "memref.store $i, $m[$n] : !m",
        "%=i = arith.subi $i, $i : i32",
        "%=p = arith.cmpi slt, $i, $i : i32",
        "%_m = memref.alloca() : !m\n memref.copy $m, %_m : !m to !m\n %=m = memref.cast %_m : !m to !m",
        "%_s = memref.alloc() : !m\n affine.for %_i = 0 to 8 { affine.store $i, %_s[%_i] : !m }\n %=m = %_s",
    ],
    "control": [
        "affine.for %=a = 0 to 3 { ... }",
        "affine.for %=a = 0 to 3 { ... }\n affine.for %=a = 0 to 3 { ... }",
        "scf.for %=n = %c1 to %c4 step %c1 { ... }",
        "scf.if $p { ... }",
        "%_r = affine.for %=a = 0 to 2 iter_args(%=t = $t) -> !t { ... affine.yield $t : !t }\n %=t = %_r",
        """%_r = scf.execute_region -> i32 {
          cf.switch $i : i32, [default: ^end($i : i32), 1: ^end($i : i32), 2: ^other]
          ^other: memref.store $i, $m[$n] : !m
          cf.br ^end($i : i32)
          ^end(%_x: i32): scf.yield %_x : i32 }
          %=i = %_r""",
        "%_f = func.constant @bump : (!m) -> i32\n %=i = func.call_indirect %_f($m) : (!m) -> i32",
        "%=i = func.call @bump($m) : (!m) -> i32",
    ],
    "index": [
        "%_x = index.casts $i : i32 to index\n %=n = index.remu %_x, %c4",
        "%_x = index.add $n, $n\n %=n = index.mins %_x, %c4",
        "%_x = index.sub $n, $n\n %_y = index.floordivs %_x, %c4\n %=i = index.casts %_y : index to i32",
        "%_x = index.sub $n, $n\n %=p = index.cmp ult(%_x, $n)",
        "%=n = index.constant 3",
        "%_q, %=n = affine.delinearize_index $n into (2, 3) : index, index",
        "%_x = affine.linearize_index [$n, $n] by (5, 5) : index\n %=i = index.castu %_x : index to i32",
    ],
    "complex": [
        "%_n = index.casts $n : index to i32\n %_x = arith.sitofp %_n : i32 to f32\n %=z = complex.create %_x, %f : !z",
        "%=z = complex.sub $z, $z : !z",
        "%=z = complex.conj $z : !z",
        "%=p = complex.eq $z, $z : !z",
        "%_x = complex.im $z : !z\n %=i = arith.fptosi %_x : f32 to i32",
    ],
    "vector": [
        "%=v = vector.load $m[$n] : !m, !v",
        "%=v = affine.vector_load $m[$a] : !m, !v",
        "%=v = vector.transfer_read $m[%c6], $i : !m, !v",
        "%=v = vector.mask $k { vector.transfer_read $m[$n], $i : !m, !v } : !k -> !v",
        "%=v = vector.gather $m[$n][%lanes], $k, $v : !m, !v, !k, !v into !v",
        "%=v = vector.transfer_read $t[$n], $i : !t, !v",
        "vector.store $v, $m[$n] : !m, !v",
        "affine.vector_store $v, $m[$a] : !m, !v",
        "vector.mask $k { vector.transfer_write $v, $m[$n] : !v, !m } : !k",
        "vector.compressstore $m[$n], $k, $v : !m, !k, !v",
        "%=t = vector.transfer_write $v, $t[$n] : !v, !t",
        "%=t = vector.mask $k { vector.transfer_write $v, $t[$n] : !v, !t } : !k -> !t",
        "%=k = vector.create_mask $n : !k",
        "%=v = vector.insert $i, $v[1] : i32 into !v",
        "%=i = vector.reduction <add>, $v : !v into i32",
        "%=i = vector.mask $k { vector.reduction <add>, $v : !v into i32 } : !k -> i32",
        "%_r = affine.for %=a = 0 to 2 iter_args(%=v = $v) -> !v { ... affine.yield $v : !v }\n %=v = %_r",
        "vector.print $i : i32",
    ],
    "memref": [
        "%=i = memref.atomic_rmw addi $i, $m[$n] : (i32, !m) -> i32",
        """%_r = memref.generic_atomic_rmw $m[$n] : !m {
          ^bb0(%_x: i32): %_y = arith.subi $i, %_x : i32
          memref.atomic_yield %_y : i32 }
          %=i = %_r""",
        f"%_s = memref.subview $m[$n] [4] [1] : !m to {_HALF}\n linalg.fill ins($i : i32) outs(%_s : {_HALF})",
        "memref.alloca_scope { ... }",
        "%=m = memref.assume_alignment $m, 4 : !m",
    ],
    "linalg": [
        "linalg.fill ins($i : i32) outs($m : !m)",
        "linalg.copy ins($m : !m) outs($m : !m)",
        f"linalg.generic {{{_EACH}}} ins($m : !m) outs($m : !m) {_DIFFERENCE}",
        f"%=t = linalg.generic {{{_EACH}}} ins($t : !t) outs($t : !t) {_DIFFERENCE} -> !t",
        "%=t = linalg.add ins($t, $t : !t, !t) outs($t : !t) -> !t",
        "%=t = linalg.fill ins($i : i32) outs($t : !t) -> !t",
    ],
    "tensor": [
        "%=i = tensor.extract $t[$n] : !t",
        "%=t = tensor.insert $i into $t[$n] : !t",
        """%_c = bufferization.clone $m : !m to !m
          %=t = bufferization.to_tensor %_c restrict : !m to !t""",
        "%_b = bufferization.to_buffer $t read_only : !t to !m\n %=i = memref.load %_b[$n] : !m",
        "%=t = bufferization.alloc_tensor() copy($t) : !t",
        "bufferization.materialize_in_destination $t in writable $m : (!t, !m) -> ()",
        "%=t = bufferization.materialize_in_destination $t in $t : (!t, !t) -> !t",
    ],
    "forall": [
        "scf.forall (%_i) in (8) { memref.store $i, $m[%_i] : !m }",
        """%_r = scf.forall (%_i) = (0) to (6) step (2) shared_outs(%_s = $t) -> !t {
          %_x = tensor.extract_slice $t[%_i] [2] [2] : !t to tensor<2xi32>
          scf.forall.in_parallel { tensor.parallel_insert_slice %_x into %_s[%_i] [2] [1] : tensor<2xi32> into !t } }
          %=t = %_r""",
    ],
}
ARGUMENTS = *(np.arange(24, dtype=np.int32).reshape(3, 8) * 7 % 23), np.int32(2), np.True_


def mixed_program(seed, families=tuple(FORMS), length=8):
    """`@main` takes `ARGUMENTS`. Beside scalar ops, it has those of up to three of the families."""
    rng = random.Random(seed)
    chosen = "scalar", "control", *rng.sample(families, min(3, len(families)))
    maker = _Maker(rng, [FORMS[family] for family in chosen])
    values = {"i": ["%x"], "n": ["%c1", "%c4"], "a": ["%c1"], "p": ["%p"], "m": ["%a", "%b"], "t": ["%t"]}
    values |= {"z": ["%z"], "v": ["%lanes"], "k": ["%odd"]}
    body = maker.block(values, length, depth=0)
    results = [(name, TYPES[kind]) for kind in "intp" for name in values[kind][-2:]]
    results += [(values[kind][-1], TYPES[kind]) for kind in "vz" if values[kind][1:]]
    names, types = (", ".join(each) for each in zip(*results, strict=True))
    constants = {
        "%lanes": "arith.constant dense<[3, 0, 1, 1]> : !v",
        "%odd": "arith.constant dense<[false, true, false, true]> : !k",
        "%z": "complex.constant [1.0 : f32, 2.0 : f32] : !z",
        "%f": "arith.constant 3.0 : f32",
        **{f"%c{number}": f"arith.constant {number} : index" for number in (1, 4, 6)},
    }
    aliases = "\n".join(f"!{kind} = {type}" for kind, type in TYPES.items())
    return tl.parse(f"""{aliases}
    #each = affine_map<(i) -> (i)>
    func.func private @bump(%m: !m) -> i32 {{
      %old = affine.load %m[2] : !m
      %new = arith.addi %old, %old : i32
      affine.store %new, %m[2] : !m
      return %old : i32
    }}
    func.func @main(%a: !m, %b: !m, %t: !t, %x: i32, %p: i1) -> ({types}) {{
      {" ".join(f"{name} = {op}" for name, op in constants.items() if name in body + names)}
      {body}
      return {names} : {types}
    }}""")


class _Maker:
    def __init__(self, rng, families):
        self.rng, self.families, self.numbers = rng, families, count()

    def block(self, values, length, depth):
        lines = []
        while len(lines) < length:
            form = self.rng.choice(self.rng.choice(self.families))
            if depth < 2 or "..." not in form:
                lines.append(self.filled(form, values, depth))
        return "\n".join(lines) + "\n"

    def filled(self, form, values, depth):
        """A last line `%=t = %_r` only says that `%_r` is of the kind `t`."""
        form = form.replace("%_", f"%f{next(self.numbers)}_")
        text, *given = re.split(r"\n\s*%=(\w) = (%\w+)$", form)
        scope, new = values, []

        def fill(match):
            nonlocal scope
            if match[0] == "...":
                scope = {kind: list(names) for kind, names in values.items()}
                while new:
                    _define(scope, *new.pop())
                return self.block(scope, self.rng.randint(1, 4), depth + 1)
            if match[1] == "$":
                return self.rng.choice(scope[match[2]][-3:])
            new.append((match[2], f"%v{next(self.numbers)}"))
            return new[-1][1]

        text = re.sub(r"(\$|%=)(\w)|\.\.\.", fill, text)
        for kind, name in [given[:2]] if given else new:
            _define(values, kind, name)
        return text


def _define(values, kind, name):
    for each in "an" if kind == "a" else kind:
        values[each].append(name)
