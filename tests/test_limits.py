"""One step beyond a limit is refused, with the figure that the manual gives."""

from pathlib import Path

import numpy as np
import pytest
from support.deep_programs import LEVELS, deep_program
from support.python_programs import define

import tensorlab as tl

PAGE = Path(__file__).parents[1] / "docs/limits.md"


def function(arguments="", body=""):
    return tl.parse(f"func.func @main({arguments}) {{ {body}\n return }}")


def alias_doubled(times):
    lines = [f"#a{n + 1} = [#a{n}, #a{n}]" for n in range(times)]
    return tl.parse("\n".join(["#a0 = 1", *lines, f'"t.x"() {{a = #a{times}}} : () -> ()']))


def struct_nested(levels):
    structs = "".join(f"struct S{n + 1} {{ S{n} inner; }}" for n in range(levels - 1))
    return tl.from_toy(f"struct S0 {{ var x; }} {structs} def main() {{}}")


def helpers_nested(levels):
    helpers = "".join(f"def f{n}(x): return f{n + 1}(x)\n" for n in range(levels))
    return tl.from_python(define(f"{helpers}def f{levels}(x): return x\ndef kernel(x): return f0(x)"), 1.0)


def helpers_doubled(times):
    helpers = "".join(f"def f{n + 1}(): f{n}(); f{n}()\n" for n in range(times))
    return tl.from_python(define(f"def f0(): {'pass; ' * 99}\n{helpers}"))


def unrolled(trips):
    body = f"affine.for %i = 0 to {trips} {{ affine.store %x, %a[%i] : memref<?xf32> }}"
    return tl.Schedule(function("%a: memref<?xf32>, %x: f32", body)).unroll("i", immediate=True)


def shape_of_rank(rank):
    body = "%s = shape.from_extent_tensor %x : tensor<?xindex>\n%r = shape.rank %s : !shape.shape -> !shape.size"
    return tl.run(function("%x: tensor<?xindex>", body), np.ones(rank, np.int64), backend="reference")


def tensor_of_rank(rank):
    return tl.run(function("", f"%t = tensor.empty() : tensor<{'1x' * rank}f32>"), backend="reference")


def affine_nested(levels):
    return tl.parse(f"#m = affine_map<(d) -> (d{' floordiv 2' * levels})>")


# The figure, and what goes beyond it.
LIMITS = {
    "regions": ("256", lambda: deep_program("scf.if", 257)),
    "affine expression": ("128", lambda: affine_nested(129)),
    "alias": ("1,000,000", lambda: alias_doubled(21)),
    "results": ("100,000", lambda: function("", '%x:100001 = "t.x"() : () -> ()')),
    "rule": ("10,000", lambda: tl.rule(f"arith.addi(x, 0){' ' * 10_000}-> x")),
    "shape": ("4,096", lambda: shape_of_rank(4097)),
    "tensor": ("64", lambda: tensor_of_rank(65)),
    "tile": ("16", lambda: function(f"%t: !tile.tile<{'1x' * 17}f32, vec>")),
    "tile size": ("4,096", lambda: tl.apply(function(), "convert-tensor-to-tile{rows=4097}")),
    "print": ("4,194,304", lambda: tl.run(tl.from_toy("def main() { var a<4097, 1024> = 1; print(a); }"))),
    "mesh": ("65,536", lambda: tl.parse('sdy.mesh @m = <["i"=65537]>')),
    "helpers": ("50", lambda: helpers_nested(51)),
    "python ops": ("30,000", lambda: helpers_doubled(12)),
    "dependences": ("32", lambda: tl.dependences(deep_program("affine.for", 33))),
    "playground": ("1,000,000", lambda: tl.playground(" " * 1_000_001)),
    "schedule": ("4,096", lambda: unrolled(4097)),
    "search": ("10,000", lambda: tl.tune(function(), lambda m, n: m, {"n": range(10_001)})),
    "toy rank": ("32", lambda: tl.from_toy(f"def main() {{ print({'[' * 33}1{']' * 33}); }}")),
    "toy struct": ("64", lambda: struct_nested(65)),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_in_its_error_and_in_the_manual(name):
    figure, exceed = LIMITS[name]
    with pytest.raises(tl.Error) as caught:
        exceed()
    assert figure.replace(",", "") in caught.value.message.replace(",", "")
    assert figure in PAGE.read_text(encoding="utf-8")


DEEP_JOBS = {
    "passes": lambda m: tl.apply(m, "remove-break-continue,convert-to-ssa,simplify-bounds,raise-to-affine"),
    "vectorize-loops": lambda m: tl.apply(m, "vectorize-loops"),
    "grad": lambda m: tl.grad(m, wrt=0),
    "schedule": lambda m: tl.Schedule(m).module,
    "lifetimes": tl.lifetimes,
}


@pytest.mark.slow
@pytest.mark.parametrize("job", DEEP_JOBS)
@pytest.mark.parametrize("kind", LEVELS)
def test_two_hundred_levels_work_or_are_refused_at_a_line(kind, job):
    module = deep_program(kind, 200)
    try:
        assert DEEP_JOBS[job](module) is not None
    except (tl.UnsupportedError, tl.ScheduleError) as error:
        assert error.location
