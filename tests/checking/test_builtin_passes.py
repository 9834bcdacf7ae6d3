"""Every registered pass keeps the meaning of seeded random programs, as `tl.check` judges it."""

import random
import re

import numpy as np
import pytest
from support.image_programs import image_program
from support.linalg_programs import linalg_program
from support.loop_programs import loop_program
from support.mixed_programs import ARGUMENTS, mixed_program
from support.nest_programs import memory_program
from support.nn_programs import random_graph
from support.python_programs import define, random_arguments, random_source
from support.random_programs import integer_program
from support.shape_programs import shape_program, tensor_program
from support.stablehlo_programs import product_program
from support.tile_programs import carry_program, sectioned, tensor_chain

import tensorlab as tl
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.options import Options

# Each maker gives a module, and the arguments that it is valid for, or `None` if any will do.


def integers(seed):
    return tl.parse(integer_program(seed)), None


def memory(seed):
    return tl.parse(memory_program(seed, depth=2)[0]), None


def temporaries(seed):
    return loop_program(seed, depth=2)[0], None


def shapes(seed):
    text, args = shape_program(seed)
    return tl.parse(text), tuple(args)


def tensors(seed):
    text, args = tensor_program(seed)
    return tl.parse(text), tuple(args)


def loops(seed):
    """Loops that add elements of two arrays into either of them."""
    rng, lines = random.Random(seed), []

    def place():
        return f"%{rng.choice('ab')}[{rng.choice(['%i'] * 12 + ['%i + 1', '%i - 1', '2'])}] : memref<6xf32>"

    for _ in range(3):
        body = [f"%x = affine.load {place()}", f"%y = affine.load {place()}", "%z = arith.addf %x, %y : f32"]
        lines += ["affine.for %i = 1 to 5 {", *body, f"affine.store %z, {place()}", "}"]
    return tl.parse("\n".join(["func.func @main(%a: memref<6xf32>, %b: memref<6xf32>) {", *lines, "return }"])), None


def complex_sums(seed):
    rng, z = random.Random(seed), "complex<f64>"
    lines = [f"%z{n + 1} = complex.{rng.choice(['add', 'sub'])} %z{n}, %z{rng.randint(0, n)} : {z}" for n in range(3)]
    return tl.parse("\n".join([f"func.func @main(%z0: {z}) -> {z} {{", *lines, f"return %z3 : {z} }}"])), None


def marked(seed):
    return tl.parse(re.sub(r"(?m)^    }$", "} {loop.unroll}", str(loops(seed)[0]))), None


def annotated(seed):
    """A chain of ops, each of which says how its shape is computed."""
    rng, type, lines = random.Random(seed), "tensor<?x2xf32>", []
    for n in range(3):
        lines += [
            f"%s{n} = shape.shape_of %v{rng.randint(0, n)} : {type} -> tensor<2xindex>",
            f"%r{n} = math.{rng.choice(['sin', 'absf', 'tanh'])} %v{rng.randint(0, n)} : {type}",
            f"%w{n} = shape.with_shape %r{n}, %s{n} : {type}, tensor<2xindex>",
            f"%v{n + 1} = shape.value_of %w{n} : {type}",
        ]
    return tl.parse("\n".join([f"func.func @main(%v0: {type}) -> {type} {{", *lines, f"return %v3 : {type} }}"])), None


def integer_products(seed):
    return product_program(seed, tl.ir.i32)


def short_float_products(seed):
    """So short that bf16 holds every value."""
    return product_program(seed, tl.ir.f32, steps=1)


def images(**choices):
    return lambda seed: image_program(seed, **{"steps": 1, "rank": [1], **choices})


def unit_convolution(seed):
    return image_program(seed, 0, element=tl.ir.f32, rank=[1], size=[3], stride=[1], dilation=[1], groups=[1])


def attention(seed):
    def main(q, k):
        return ((scores := q @ k.T) - scores.max(1, keepdims=True)) @ k

    q, k = np.random.default_rng(seed).integers(-3, 4, (2, 65, 2), np.int32)
    return tl.from_jax(main, q, k), (q, k)


def layers(seed):
    forms, type = ["gelu {}", "mul {}, 0.5", "flip {} {{axes = 1}}", "clamp {}, -1, 1"], "tensor<2x3xf32>"
    lines = [f"%v{n + 1} = nn.{form.format(f'%v{n}')}" for n, form in enumerate(random.Random(seed).sample(forms, 2))]
    return tl.parse("\n".join([f"func.func @main(%v0: {type}) -> {type} {{", *lines, f"return %v2 : {type} }}"])), None


def python(seed):
    function = define(random_source(seed, depth=1).replace("def kernel", "def main"))
    return tl.from_python(function, *random_arguments(seed), ssa=False), random_arguments(seed)


def custom_gradient(seed):
    function = define(f"""
    def main(x):
        with tl.custom_grad() as d:
            old = d.version(x)
            x[0] = {seed}.5
            x[1] = old[0]
            if d.backward:
                d[x][0] = d[x][1]
    """)
    return tl.from_python(function, "memref<2xf32>"), None


def python_math(seed):
    function = define(f"def main(x): x[0] = math.{random.Random(seed).choice(['exp', 'sqrt', 'tanh'])}(x[1])")
    return tl.from_python(function, "memref<2xf32>", ssa=False), None


def toy(*passes):
    def make(seed):
        rng, names, lines = random.Random(seed), ["a", "b"], []
        for n in range(4):
            x, y = rng.choices(names, k=2)
            forms = [f"{x} + {y}", f"{x} * {y}", f"transpose(f({x}, {y}))", f"transpose(transpose({x}))"]
            lines.append(f"var v{n} = {rng.choice(forms)};")
            names.append(f"v{n}")
        a, b = np.random.default_rng(seed).integers(1, 9, (2, 6)).tolist()
        source = f"""def f(x, y) {{ return transpose(x) * transpose(y); }}
            def main() {{ var a<2, 3> = {a}; var b<2, 3> = {b}; {" ".join(lines)} print(f(v2, v3)); return v3; }}"""
        return tl.apply(tl.from_toy(source), passes), None

    return make


def network(*passes):
    def make(seed):
        module, args = random_graph(seed, length=4)
        return tl.apply(module, passes), args

    return make


def whole_weights(seed):
    """Quantising keeps only those weights that lie on its grid."""
    w = np.random.default_rng(seed).integers(-127, 128, (4, 4)).astype(np.float32)
    w[0, 0] = 127
    return tl.record(lambda x: x.linear(w), w), (w / 100,)


def tiles(*passes):
    def make(seed):
        module, args = carry_program(seed)
        return tl.apply(module, passes), args

    return make


def structured(seed):
    return tl.parse(linalg_program(seed, length=5)), (*np.arange(32, dtype=np.int32).reshape(2, 4, 4), True)


def named(seed):
    return mixed_program(seed, ["linalg"]), ARGUMENTS


SHAPED_TOY = toy("inline", "canonicalize", "toy-shape-inference")
MAKERS = {
    "affine-loop-fusion": [loops],
    "affine-loop-unroll": [loops],
    "affine-scalrep": [loops],
    "canonicalize": [integers, shapes, tensors, toy()],
    "convert-complex-to-standard": [complex_sums],
    "convert-linalg-to-affine-loops": [structured],
    "convert-nn-to-stablehlo": [layers],
    "convert-scf-to-cf": [integers, tensors],
    "convert-shape-constraints": [tensors],
    "convert-shape-to-std": [shapes],
    "convert-stablehlo-to-affine": [integer_products],
    "convert-stablehlo-to-linalg": [integer_products],
    "convert-tensor-to-tile": [tensor_chain],
    "convert-to-ssa": [python],
    "convert-toy-to-affine": [SHAPED_TOY],
    "convert-toy-to-stablehlo": [SHAPED_TOY],
    "cse": [integers, loops, tensors],
    "drop-custom-gradients": [custom_gradient],
    "forward-stores": [temporaries],
    "hoist-guards": [temporaries],
    "inline": [integers, tensors, toy()],
    "linalg-fuse-elementwise-ops": [structured],
    "linalg-generalize-named-ops": [named],
    "loop-invariant-code-motion": [integers],
    "lower-affine": [loops],
    "nn-decompose": [network()],
    "nn-fold-chains": [network()],
    "nn-fuse": [network("nn-insert-drops")],
    "nn-insert-drops": [network("nn-fuse")],
    "nn-quantize-weights": [whole_weights],
    "nn-recognize": [network("nn-decompose")],
    "nn-unfuse": [network("nn-fuse")],
    "outline-sections": [sectioned],
    "narrow-math": [python_math],
    "outline-shape-computation": [annotated],
    "prune-carries": [tiles()],
    "raise-to-affine": [memory],
    "remove-break-continue": [python],
    "remove-dead-stores": [temporaries],
    "remove-shape-constraints": [tensors],
    "shape-to-shape-lowering": [shapes],
    "shrink-buffers": [temporaries],
    "simplify-bounds": [memory, temporaries],
    "sink-buffers": [temporaries],
    "specialize-shapes": [shapes, tensors],
    "stablehlo-attention-in-blocks": [attention],
    "stablehlo-channels-last": [images()],
    "stablehlo-conv-to-dot": [images(steps=0, size=[1])],
    "stablehlo-conv-to-im2col": [images(steps=0)],
    "stablehlo-conv-to-shifts": [images(steps=0)],
    "stablehlo-conv-to-winograd": [unit_convolution],
    "stablehlo-dots-to-bf16": [short_float_products],
    "stablehlo-fold-layout": [integer_products],
    "stablehlo-fold-weights": [images(named=True, kinds=["scale"])],
    "stablehlo-merge-dots": [integer_products],
    "stablehlo-native-layers": [short_float_products],
    "stablehlo-pooling-to-slices": [images(kinds=["pool"])],
    "stablehlo-push-slices": [integer_products],
    "stablehlo-reorder-dots": [integer_products],
    "stablehlo-simplify": [integer_products],
    "stablehlo-split-dots": [integer_products],
    "symbol-dce": [integers],
    "tile-allocate-addresses": [tiles("tile-assign-storage")],
    "tile-assign-storage": [tiles()],
    "tile-reuse-memory": [tiles("tile-assign-storage")],
    "toy-shape-inference": [toy("inline")],
    "unroll-loops": [marked],
    "vectorize-loops": [loops, memory],
}


@pytest.mark.parametrize("wanted", [1, pytest.param(8, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", tl.passes())
def test_a_pass_keeps_the_meaning_of_the_programs_that_it_changes(name, wanted):
    for make in MAKERS[name]:
        agreed = 0
        for seed in range(30 * wanted):
            before, args = make(seed)
            after = tl.apply(before, spelled(name, args))
            if after is not before:
                verdict = Experiment(
                    before, after, Options(entry="main", floats="strict", inputs=args), effort=0.02
                ).run()
                # Gradients are compared only once the results agree.
                is_meant = name == "drop-custom-gradients" and verdict.reason.startswith("the gradient of")
                assert verdict.status != "differ" or is_meant, f"{verdict.reason}\n{before}"
                if (agreed := agreed + (bool(verdict) or is_meant)) == wanted:
                    break
        assert agreed == wanted


def spelled(name, args):
    if name != "specialize-shapes":
        return name
    sizes = ["x".join(map(str, arg.shape)) or "scalar" for arg in args if isinstance(arg, np.ndarray)]
    return f"{name}{{shapes={','.join(sizes)}}}"
