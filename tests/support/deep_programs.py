"""Programs whose regions are nested as deep as one likes."""

import tensorlab as tl

_UPDATE = """%x = affine.load %a[0] : memref<2xf32>
  %y = arith.mulf %x, %x : f32
  affine.store %y, %a[1] : memref<2xf32>"""

# What opens a level, and what closes it. `{n}` is its number, and `{m}` that of the level around it.
LEVELS = {
    "affine.for": ("affine.for %i{n} = 0 to 1 {{", "}}"),
    "scf.if": ("scf.if %go {{", "}}"),
    "scf.for": (
        "%r{n} = scf.for %i{n} = %zero to %one step %one iter_args(%v{n} = %v{m}) -> f32 {{",
        "scf.yield %v{n} : f32 }}",
    ),
    "flow.loop": ("flow.loop {{ flow.if %go {{ flow.yield }}", "flow.break }}"),
}


def deep_program(kind, depth):
    opening, closing = LEVELS[kind]
    lines = [
        "func.func @main(%a: memref<2xf32>, %go: i1, %v0: f32) {",
        "%zero = arith.constant 0 : index",
        "%one = arith.constant 1 : index",
        *(opening.format(n=n + 1, m=n) for n in range(depth)),
        _UPDATE,
        *(closing.format(n=n) for n in range(depth, 0, -1)),
        "return }",
    ]
    return tl.parse("\n".join(lines))
