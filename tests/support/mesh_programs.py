"""Collectives that JAX would not emit, on eight devices that each hold a row, with what they give in NumPy."""

import numpy as np

CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
SCATTERED = [[0, 5, 2, 1], [7, 3, 4, 6]]


def on_rows(body, columns=4, out='{"i"}', rows=8):
    """The body makes `%r` of `%a`."""
    whole, part = f"tensor<{rows}x{columns}xf32>", f"tensor<1x{columns}xf32>"
    return f"""sdy.mesh @mesh = <["i"=8]>
    func.func @main(%x: tensor<8x4xf32>) -> {whole} {{
      %0 = sdy.manual_computation(%x) in_shardings=[<@mesh, [{{"i"}}, {{}}]>] out_shardings=[<@mesh, [{out}, {{}}]>]
          manual_axes={{"i"}} (%a: tensor<1x4xf32>) {{
        {body}
        sdy.return %r : {part}
      }} : (tensor<8x4xf32>) -> {whole}
      return %0 : {whole}
    }}"""


def collective(name, groups, attrs="", combine=None, columns=4):
    table = "source_target_pairs" if name == "collective_permute" else "replica_groups"
    region = f"({{^bb0(%p: tensor<f32>, %q: tensor<f32>): {combine} stablehlo.return %s : tensor<f32>}})"
    return (
        f'%r = "stablehlo.{name}"(%a) <{{{table} = dense<{groups}> : tensor<{len(groups)}x{len(groups[0])}xi64>, '
        f"{CHANNEL}{attrs}}}> {region if combine else ''} : (tensor<1x4xf32>) -> tensor<1x{columns}xf32>"
    )


def _case(name, groups, attrs, combine, columns, row):
    """`row(rows of the group, place in it)` is what a device gets."""

    def wanted(x):
        result = np.zeros((8, columns), np.float32)
        for group in ([device for device in each if device >= 0] for each in groups):
            for place, device in enumerate(group):
                result[device] = row(x[group], place)
        return result

    return on_rows(collective(name, groups, attrs, combine, columns), columns), wanted


GLOBAL = ", use_global_device_ids"
ADD = "%s = stablehlo.add %p, %q : tensor<f32>"
_HYPOT = """%pp = stablehlo.multiply %p, %p : tensor<f32> %qq = stablehlo.multiply %q, %q : tensor<f32>
    %t = stablehlo.add %pp, %qq : tensor<f32> %s = stablehlo.sqrt %t : tensor<f32>"""
_UNEVEN = [[0, 7, 2, -1, -1], [1, 3, 4, 5, 6]]
_SPLIT = ", split_dimension = 1, concat_dimension = 1, split_count = 4"

ODD_COLLECTIVES = {
    "uneven": _case("all_reduce", _UNEVEN, GLOBAL, ADD, 4, lambda x, _: x.sum(0)),
    "own region": _case("all_reduce", [[*range(8)]], GLOBAL, _HYPOT, 4, lambda x, _: np.linalg.norm(x, axis=0)),
    "gather": _case("all_gather", SCATTERED, f", all_gather_dim = 1{GLOBAL}", None, 16, lambda x, _: x.ravel()),
    "scatter": _case("reduce_scatter", SCATTERED, f", scatter_dimension = 1{GLOBAL}", ADD, 1, lambda x, i: sum(x)[i]),
    "all to all": _case("all_to_all", SCATTERED, _SPLIT, None, 4, lambda x, i: x[:, i]),
    "broadcast": _case("collective_broadcast", [[3, 1], [6, 7]], "", None, 4, lambda x, _: x[0]),
    "permute": _case("collective_permute", [[1, 2], [4, 0]], "", None, 4, lambda x, i: x[0] * i),
}
