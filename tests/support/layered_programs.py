"""Programs that are large enough to have a map, and quick to make."""

import tensorlab as tl

RSQRT = tl.rule("arith.divf(x, math.sqrt(y)) -> arith.mulf(x, math.rsqrt(y))")


def model(layers=12, size=8, odd=None, activation="math.tanh", element="f32"):
    """Each block has a norm, and a call of the activation. `odd` maps a block's number to its last op.

    It takes and returns f32, and computes in `element`.
    """
    outer, inner = f"tensor<{size}xf32>", f"tensor<{size}x{element}>"
    is_narrow = element != "f32"
    lines = [f"%x0 = arith.truncf %x : {outer} to {inner}" if is_narrow else f"%x0 = math.absf %x : {outer}"]
    for n in range(layers):
        steps = [
            ("Norm_0/", f"%square{n} = arith.mulf %x{n}, %x{n} : {inner}"),
            ("Norm_0/", f"%one{n} = arith.constant dense<1.0> : {inner}"),
            ("Norm_0/", f"%sum{n} = arith.addf %square{n}, %one{n} : {inner}"),
            ("Norm_0/", f"%root{n} = math.sqrt %sum{n} : {inner}"),
            ("Norm_0/", f"%norm{n} = arith.divf %x{n}, %root{n} : {inner}"),
            ("", f"%active{n} = func.call @activation(%norm{n}) : ({inner}) -> {inner}"),
            ("", f"%x{n + 1} = {(odd or {}).get(n, 'arith.addf')} %x{n}, %active{n} : {inner}"),
        ]
        lines += [f'{text} loc("jit(f)/Block_{n}/{scope}op")' for scope, text in steps]
    lines += [
        f"%y = arith.extf %x{layers} : {inner} to {outer}" if is_narrow else f"%y = math.absf %x{layers} : {outer}"
    ]
    body = "\n".join(lines)
    return tl.parse(f"""func.func @main(%x: {outer}) -> {outer} {{
      {body}
      return %y : {outer}
    }}
    func.func private @activation(%x: {inner}) -> {inner} {{
      %y = {activation} %x : {inner}
      return %y : {inner}
    }}""")


def kernels(functions=6, changed=()):
    """Functions of three loops each, without scopes. `changed` holds pairs of a function's number and a loop's."""

    def loop(is_changed):
        return f"""affine.for %i = 0 to 8 {{
          %a = affine.load %A[%i] : memref<8xf32>
          %b = arith.{"mulf" if is_changed else "addf"} %a, %a : f32
          affine.store %b, %A[%i] : memref<8xf32>
        }}"""

    bodies = ("\n".join(loop((f, n) in changed) for n in range(3)) for f in range(functions))
    return tl.parse(
        "\n".join(f"func.func @f{f}(%A: memref<8xf32>) {{\n{body}\nreturn }}" for f, body in enumerate(bodies))
    )
