"""Networks of like layers, as text that is located as JAX would locate it."""

import tensorlab as tl

TANH = "stablehlo.tanh {x} : {type}"


def network(layers=12, nested=True, steps=None, usual=TANH, functions=""):
    """Residual layers of three scopes. `steps` gives some layers another activation than the usual one."""
    parameters, lines, x, type = [], [], "%x", "tensor<4xf32>"

    def emit(text, scope):
        for line in text.split("\n"):
            name = len(lines)
            lines.append(f'%{name} = {line.replace("%^", f"%{name - 1}")} loc("{scope}/op")')
        return f"%{name}"

    for layer in range(layers):
        outer, y = f"jit(f)/Net/Block_{layer}" if nested else "jit(f)/Net", x
        for kind in "Norm", "Up", "Down":
            scope = f"{kind}_{0 if nested else layer}"
            parameters.append(f"%{f'Block_{layer}_' * nested}{scope}_w")
            y = emit(f"stablehlo.multiply {y}, {parameters[-1]} : {type}", f"{outer}/{scope}")
            step = (steps or {}).get(layer, usual) if kind == "Up" else f"stablehlo.negate {y} : {type}"
            y = emit(step.format(x=y, type=type, layer=layer), f"{outer}/{scope}")
        x = emit(f"stablehlo.add {x}, {y} : {type}", outer)
    signature = ", ".join(f"{name}: {type}" for name in [*parameters, "%x"])
    body = "\n".join(lines)
    return tl.parse(f"func.func @main({signature}) -> {type} {{\n{body}\nreturn {x} : {type} }}\n{functions}")
