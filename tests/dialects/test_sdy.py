"""Meshes, shardings and collectives: their text, their checks, and the simulated devices of the reference backend."""

import threading

import numpy as np
import pytest
from support import op_names
from support.mesh_programs import ADD, GLOBAL, ODD_COLLECTIVES, SCATTERED, collective, on_rows
from support.xla_oracle import parsed_as_jaxlib_does

import tensorlab as tl

X = np.arange(32, dtype=np.float32).reshape(8, 4)
SUM = collective("all_reduce", [[*range(8)]], GLOBAL, ADD)
IS_FIRST = """%id = stablehlo.partition_id : tensor<ui32>
    %zero = stablehlo.constant dense<0> : tensor<ui32>
    %first = stablehlo.compare EQ, %id, %zero : (tensor<ui32>, tensor<ui32>) -> tensor<i1>"""


def simulate(text):
    return tl.run(tl.parse(text), X, backend="reference")


@pytest.mark.parametrize("name", ODD_COLLECTIVES)
def test_simulated_devices_compute_what_numpy_does(name):
    text, wanted = ODD_COLLECTIVES[name]
    module = tl.apply(parsed_as_jaxlib_does(text), "canonicalize,cse")
    np.testing.assert_allclose(tl.run(module, X, backend="reference"), wanted(X), rtol=1e-6)


def test_every_part_of_a_sharding_reads_as_it_does_in_jaxlib():
    module = parsed_as_jaxlib_does("""
        sdy.mesh @m = <["a"=8, "b"=2, "c"=2, "d"=2]>
        sdy.mesh @one = <[], device_ids=[3]>
        func.func @main(%x: tensor<8x4xf32> {sdy.sharding = #sdy.sharding<@m, [{"b", "c"}, {?}]>}) -> tensor<8x4xf32> {
          %0 = sdy.sharding_constraint %x <@m, [{"a":(2)4, ?}p1, {}], replicated={"b"}> : tensor<8x4xf32>
          %1 = sdy.reshard %0 <@m, [{}, {"c"}]> : tensor<8x4xf32>
          sdy.sharding_group %1 group_id=2 : tensor<8x4xf32>
          return %1 : tensor<8x4xf32>
        }""")
    np.testing.assert_array_equal(tl.run(module, X, backend="reference"), X)


def test_groups_may_name_the_axes_of_a_mesh():
    axes = '#stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "i">]>'
    text = on_rows(SUM.replace(f"dense<{[[*range(8)]]}> : tensor<1x8xi64>", axes), out="{}", rows=1)
    assert axes in str(tl.parse(text))
    np.testing.assert_array_equal(simulate(text), X.sum(0, keepdims=True))


def test_a_device_number_is_never_folded():
    body = f"{IS_FIRST}\n%b = stablehlo.negate %a : tensor<1x4xf32>\n"
    body += "%r = stablehlo.select %first, %a, %b : tensor<i1>, tensor<1x4xf32>"
    module = tl.apply(tl.parse(on_rows(body)), "canonicalize")
    assert "stablehlo.partition_id" in op_names(module)
    np.testing.assert_array_equal(tl.run(module, X, backend="reference"), [X[0], *-X[1:]])


def test_a_check_notices_a_missing_all_reduce():
    right = tl.parse(on_rows(SUM, out="{}", rows=1))
    wrong = on_rows("%r = stablehlo.abs %a : tensor<1x4xf32>", out="{}", rows=1)
    assert not tl.check(right, tl.parse(wrong))
    with pytest.raises(tl.RunError, match="devices 0 and 1 have the same result 0, but they differ"):
        simulate(wrong)


def test_a_deadlock_is_reported_and_leaves_no_thread_behind():
    only_first = f"""{IS_FIRST}
        %r = "stablehlo.if"(%first) ({{ {SUM.replace("%r", "%u")} stablehlo.return %u : tensor<1x4xf32> }},
          {{ stablehlo.return %a : tensor<1x4xf32> }}) : (tensor<i1>) -> tensor<1x4xf32>"""
    before = set(threading.enumerate())
    with pytest.raises(tl.RunError, match=r"'stablehlo\.all_reduce' never ends: device 0 waits for device 1"):
        simulate(on_rows(only_first))
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.parametrize("backend", ["reference", "jax"])
def test_outside_a_manual_computation_there_is_one_device(backend):
    def run(groups):
        line = collective("all_reduce", groups, GLOBAL, ADD)
        text = f"func.func @main(%a: tensor<1x4xf32>) -> tensor<1x4xf32> {{ {line} return %r : tensor<1x4xf32> }}"
        return tl.run(tl.parse(text), X[:1], backend=backend)

    np.testing.assert_array_equal(run([[0]]), X[:1])
    with pytest.raises(tl.RunError, match="names device 1, but runs on 1 device"):
        run([[0, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (on_rows(SUM).replace('"i"=8', '"i"=3'), "cannot cut the 8"),
        (on_rows(SUM).replace('"i"=8', '"i"=4'), "one device's parts"),
        (on_rows(SUM).replace('"i"=8', '"i"=0'), "at least one device"),
        (on_rows(SUM, out='{"j"}'), "the axis 'j', which @mesh does not have"),
        (on_rows(SUM, out='{"i"}, {}'), "sharding of 3 dimensions"),
        (on_rows(SUM, out='{"i", "i"}'), "an axis twice"),
        (on_rows(SUM) + ' sdy.mesh @other = <["i"=2]>', "but @other has 2"),
        (on_rows(SUM).replace("f32>) ->", "f32> {sdy.sharding = #sdy.sharding<@mesh, [{}]>}) ->", 1), "@main has a sh"),
        (on_rows(collective("all_reduce", [[0, 0]], GLOBAL, ADD)), "each device from 0 once"),
        (on_rows(collective("all_gather", SCATTERED, f", all_gather_dim = 1{GLOBAL}")), "in groups of 4"),
        (on_rows(collective("all_gather", SCATTERED, f", all_gather_dim = 2{GLOBAL}")), "has 2 in 'all_gather_dim'"),
        (on_rows(collective("collective_permute", [[0, 1], [2, 1]])), "the same target in two pairs"),
        (
            on_rows(collective("collective_permute", [[7]]).replace("[[7]]> : tensor<1", "7> : tensor<9999999")),
            "differ",
        ),
    ],
    ids=lambda text: text if len(text) < 50 else "",
)
def test_what_is_wrong_is_explained(text, message):
    with pytest.raises(tl.VerifyError, match=message) as caught:
        tl.parse(text)
    assert caught.value.location.line
