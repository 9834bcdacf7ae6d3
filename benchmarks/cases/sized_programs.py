"""Programs of any size, for `ways.py`. Each function gives the variables that a feature's code may use.

`salt` changes constants and no structure, so that a cache cannot answer for one turn with the work of another.
Files go to the current folder.
"""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import tensorlab as tl

WIDTH = 48


def _normal(salt, *shapes):
    rng = np.random.default_rng(salt)
    return [rng.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5) for shape in shapes]


def _with_file(module, args=(), **others):
    """The arguments are also `x0`, `x1` and so on, and are in `x0.npy` and so on."""
    tl.save(module, "program.mlir")
    named = {f"x{n}": arg for n, arg in enumerate(args)}
    for name, arg in named.items():
        np.save(name, arg)
    return {"m": module, "args": args, **named, **others}


def cipher(rounds, salt):
    """The rounds of a block cipher as a naive generator writes them, with repeated and needless ops."""
    lines = ["func.func @main(%l0: i32, %r0: i32) -> (i32, i32) {"]
    for n in range(rounds):
        lines.append(f"""\
  %key{n} = arith.constant {1009 * salt + 7 * n + 40} : i32
  %up{n} = arith.constant {n % 5 + 3} : i32
  %none{n} = arith.constant 0 : i32
  %high{n} = arith.shli %r{n}, %up{n} : i32
  %again{n} = arith.shli %r{n}, %up{n} : i32
  %low{n} = arith.shrui %r{n}, %up{n} : i32
  %mixed{n} = arith.xori %high{n}, %low{n} : i32
  %keyed{n} = arith.addi %mixed{n}, %key{n} : i32
  %masked{n} = arith.ori %keyed{n}, %none{n} : i32
  %sum{n} = arith.subi %masked{n}, %again{n} : i32
  %r{n + 1} = arith.xori %l{n}, %sum{n} : i32
  %l{n + 1} = arith.addi %r{n}, %none{n} : i32""")
    text = "\n".join([*lines, f"  return %l{rounds}, %r{rounds} : i32, i32", "}"])
    Path("program.mlir").write_text(text)
    wrong = tl.rule("arith.shrui(x, 4) -> arith.shrsi(x, 4)")
    return {"text": text, "m": tl.parse(text), "wrong": wrong, "parity": _parity}


def _parity(op, *facts):
    if op.name == "arith.constant":
        return {op["value"] % 2}
    if op.name in ("arith.addi", "arith.subi", "arith.xori"):
        return {a ^ b for a in facts[0] for b in facts[1]}
    return {0, 1}


def log(rounds, salt):
    """What `mlir-opt --mlir-print-ir-after-all` writes about the cipher."""
    steps = tl.trace(cipher(rounds, salt)["m"], "cse,canonicalize,cse").steps
    Path("log.txt").write_text("".join(f"// -----// IR Dump After P ({s.name}) //----- //\n{s.after}\n" for s in steps))
    return {}


def mixer(layers, salt):
    """An MLP-Mixer with gates, in JAX, which captures its weights."""
    weights = [_normal(salt + 99 * n, (16, 16), (WIDTH, 2 * WIDTH), (WIDTH, WIDTH)) for n in range(layers)]

    def norm(x):
        return x / jnp.sqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-5 * salt)

    def model(x):
        for n, (across, up, down) in enumerate(weights):
            with jax.named_scope(f"mix_{n}"):
                with jax.named_scope("tokens"):
                    x = x + jnp.tanh(norm(x).T @ across).T
                with jax.named_scope("channels"):
                    value, gate = jnp.split(norm(x) @ up, 2, -1)
                    x = x + (value * jax.nn.sigmoid(gate)) @ down
        return x

    args = tuple(_normal(salt, (16, WIDTH)))
    module = tl.from_jax(model, *args)
    rsqrt = tl.rule("stablehlo.divide(x, stablehlo.sqrt(y)) -> stablehlo.multiply(x, stablehlo.rsqrt(y))")
    return _with_file(module, args, model=model, rsqrt=rsqrt, jnp=jnp)


def highway(layers, salt):
    """A highway network, recorded as an `nn` graph."""
    weights = [_normal(salt + 99 * n, (WIDTH, WIDTH), (WIDTH, WIDTH)) for n in range(layers)]

    def model(x):
        for change, carry in weights:
            gate = 0.5 + 0.5 * (x.linear(carry) - 0.01 * salt).tanh()
            x = gate * x.linear(change).gelu() + (1 - gate) * x
        return x.softmax(1)

    args = tuple(_normal(salt, (8, WIDTH)))
    return _with_file(tl.record(model, *args), args, model=model)


def torch_model(layers, salt):
    import torch

    torch.manual_seed(salt)
    nn = torch.nn
    blocks = (
        nn.Sequential(nn.Conv1d(16, 16, 3, padding=2, dilation=2), nn.GroupNorm(4, 16), nn.SiLU())
        for _ in range(layers)
    )
    return {"model": nn.Sequential(*blocks).eval(), "x0": torch.ones(1, 16, 64)}


def onnx_model(layers, salt):
    import onnx
    from onnx import helper, numpy_helper

    nodes, weights = [], []
    for n in range(layers):
        weights.append(numpy_helper.from_array(*_normal(salt + 99 * n, (16, 16, 3)), f"w{n}"))
        nodes += [
            helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"c{n}"], f"/cell.{n}/Conv", pads=[2, 0]),
            helper.make_node("Softplus", [f"c{n}"], [f"s{n}"], f"/cell.{n}/Softplus"),
            helper.make_node("Sub", [f"x{n}", f"s{n}"], [f"x{n + 1}"], f"/cell.{n}/Sub"),
        ]
    first, last = (helper.make_tensor_value_info(f"x{n}", onnx.TensorProto.FLOAT, [1, 16, 64]) for n in (0, layers))
    graph = helper.make_graph(nodes, "causal", [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), "model.onnx")
    return {}


def toy(functions, salt):
    lines = ["def f0(a, b) { return a + b; }"]
    for n in range(1, functions):
        lines.append(f"def f{n}(a, b) {{\n  var c = transpose(transpose(a)) * b;\n  return f{n - 1}(c + a, b);\n}}")
    lines.append(f"def main() {{\n  var a<2, 2> = [1, 2, 3, {salt}];\n  print(f{functions - 1}(a, transpose(a)));\n}}")
    Path("program.toy").write_text("\n".join(lines))
    return {}


def _kernel(lines, args):
    Path("kernel.py").write_text("\n".join(["import numpy as np", "import tensorlab as tl", *lines]))
    kernel = runpy.run_path("kernel.py")["kernel"]
    return _with_file(tl.from_python(kernel, *args), args, kernel=kernel)


def filters(stages, salt):
    """Image filters as loops in Python: each stage blurs along one axis and then sharpens along the other."""
    lines = ["def kernel(p0):"]
    for n in range(stages):
        lines.append(f"""\
    q{n} = np.zeros((96, 96), np.float32)
    p{n + 1} = np.zeros((96, 96), np.float32)
    for i{n} in range(96):
        for j{n} in range(1, 95):
            q{n}[i{n}, j{n}] = (p{n}[i{n}, j{n} - 1] + p{n}[i{n}, j{n} + 1]) * {0.5 - 0.001 * salt}
    for k{n} in range(1, 96):
        for l{n} in range(96):
            p{n + 1}[k{n}, l{n}] = q{n}[k{n}, l{n}] + {0.01 * (n + 1)} * q{n}[k{n} - 1, l{n}] * p{n}[k{n}, l{n}]""")
    return _kernel([*lines, f"    return p{stages}"], tuple(_normal(salt, (96, 96))))


def waves(steps, salt):
    """Steps of a damped wave equation, in whole-array NumPy."""
    step = f"""\
    v[1:-1] += {0.1 + 0.001 * salt} * (u[2:] - 2 * u[1:-1] + u[:-2])
    u += 0.1 * np.tanh(v) - 0.01 * np.mean(u)"""
    return _kernel(["def kernel(u, v):", *[step] * steps], tuple(_normal(salt, (4096,), (4096,))))


def sections(products, salt):
    """Matrix products for an accelerator with tiles."""
    step = f"""\
    with tl.section("cube"):
        c[:] = a @ b
    with tl.section("vector"):
        a[:] = c * {0.01 * salt} + a"""
    return _kernel(["def kernel(a, b, c):", *[step] * products], tuple(_normal(salt, *[(24, 24)] * 3)))
