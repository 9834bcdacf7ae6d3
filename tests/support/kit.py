"""A dialect with one small op for each thing that a meaning may ask of a machine."""

import re

import jax
import numpy as np

import tensorlab as tl

kit = tl.Dialect("kit")


def _alloc(machine, op, *sizes):
    sizes = iter(sizes)
    return machine.allocate([next(sizes) if n is None else n for n in op.result.type.shape], op.result.type.scalar)


def _count_in_memory(machine, op, n):
    total = machine.allocate((), op.result.type)
    machine.store(total, np.int32(0))
    machine.loop(np.int32(0), n, np.int32(1), lambda i: machine.store(total, machine.load(total) + i) or (), ())
    return machine.load(total)


ANY = {"operands*": "any"}
ONE = {"result": "any"}
TYPED = "operands attr-dict `:` functional-type(operands, results)"


def declare(name, run=None, *, results=ONE, **options):
    kit.op(name, operands=ANY, results=results, syntax=TYPED, run=run, **options)


declare("alloc", _alloc)
declare("free", lambda m, op, memref: m.free(memref), results={})
declare("load", lambda m, op, memref, *at: m.load(memref, at))
declare("store", lambda m, op, value, memref, *at: m.store(memref, value, at), results={})
declare("copy", lambda m, op, source, target: m.store(target, m.load(source)), results={})
declare("count_in_memory", _count_in_memory)
declare("print", lambda m, op, x: m.print(lambda x: f"{x.tolist()}\n", x), results={})
declare("check", lambda m, op, holds, x: m.fail_if(~holds, "fails on {}.", x), results={})
declare("size", lambda m, op, x: np.int64(np.prod(x.shape)), traits="pure")
declare("iota", lambda m, op, n: m.xp.arange(m.concrete(n), dtype=op.result.type.dtype), traits="pure")
declare("pair", lambda m, op, x: ("pair", [x, x + x]), traits="pure")
declare("second", lambda m, op, pair: pair[1][1], traits="pure")
declare("high", lambda m, op, x: (m.xp.asarray(x).astype("int64") ** 2 >> 32).astype("int32"), traits="pure")
declare("meaningless")
kit.type("pair")

kit.op("yield", operands=ANY, traits="returns pure", syntax="$operands attr-dict `:` type($operands)")
kit.op("fold", operands=ANY, results=ONE, regions={"body": "kit.yield"}, traits="recursive")
declare("sin", traits="pure elementwise")
declare("hypot", lambda m, op, x, y: m.xp.hypot(x, y), traits="pure elementwise")
declare("double_in_place", results={})
kit.jax("sin")(lambda m, op, x: jax.numpy.sin(x))
kit.jax("double_in_place")(lambda m, op, memref: m.store(memref, 2 * m.load(memref)))


@kit.jax("fold")
def _fold(machine, op, xs):
    xs = jax.numpy.asarray(xs)
    body = lambda i, total: machine.region(op.regions[0], total, xs[i])  # noqa: E731
    return machine.loop(np.int32(1), np.int32(len(xs)), np.int32(1), body, (xs[0],))[0]


kit.op("br", operands={"args*": "any"}, successors={"to": "args"}, traits="terminator", run=lambda m, op, *args: 0)
kit.op(
    "cond_br",
    operands={"condition": "any", "args*": "any"},
    successors={"yes": "args", "no": "args"},
    traits="terminator",
    run=lambda m, op, condition, *args: m.xp.where(condition, 0, 1),
)


def main(signature, body, more=""):
    """A module whose @main has this body. `%c3` is an index, `%i3` an i32 and `%f3` an f32, all defined on line 1."""
    kinds = {"c": "{} : index", "i": "{} : i32", "f": "{}.0 : f32"}
    used = sorted(set(re.findall(r"%([cif])(\d+)\b", body)))
    constants = " ".join(f"%{kind}{n} = arith.constant {kinds[kind].format(n)}" for kind, n in used)
    return tl.parse(f"func.func @main{signature} {{ {constants}\n{body.strip()}\n}}\n{more}")
