"""The relative form keeps structure and forgets sizes, scalars and ranges, which `bind` gives back."""

from functools import partial

import pytest

import tensorlab as tl


def net(x, w, gain=2.0, eps=1e-3, start=1):
    y = (x.linear(w.quantize().dequantize()) * gain).rms_norm(w.full(1, w.shape[1:]), eps=eps)
    return y.slice([slice(None), slice(start, start + 2)])


def graph(rows=4, columns=8, out=5, **scalars):
    return tl.record(partial(net, **scalars), f"tensor<{rows}x{columns}xf32>", f"tensor<{columns}x{out}xf32>")


def test_sizes_scalars_and_ranges_do_not_matter():
    plans = {tl.relative(graph()): "plan"}
    assert plans[tl.relative(graph(16, 32, 7, gain=3, eps=0.5, start=3))] == "plan"


def test_equal_sizes_sizes_of_one_dtypes_attributes_and_statuses_matter():
    forms = [graph(), graph(8, 8), graph(1, 8), tl.apply(graph(), "nn-insert-drops")]
    forms += [tl.record(lambda x, dim=dim: x.cumsum(dim), f"tensor<2x2x{t}>") for dim in (0, 1) for t in ("f32", "f16")]
    assert len({tl.relative(each) for each in forms}) == len(forms)


def test_equal_scalars_are_not_shared():
    form = tl.relative(tl.record(lambda x: x * 2 + 2, "tensor<3x1xf32>"))
    assert (form.dims, form.scalars) == ((1, 3), (2, 2))
    assert repr(form).splitlines()[1:3] == ["  nn.mul %0! s0 -> %1:f32[d1,d0]", "  nn.add %1! s1 -> %2:f32[d1,d0]"]


@pytest.mark.parametrize("pipeline", [[], "nn-fuse"])
def test_binding_another_graphs_tables_gives_that_graph(pipeline):
    other = tl.apply(graph(16, 32, 7, gain=3, eps=0.5, start=3), pipeline)
    form, tables = tl.relative(tl.apply(graph(), pipeline)), tl.relative(other)
    assert tl.structural_equal(form.bind(tables.dims, tables.scalars, tables.ranges), other)


def test_sizes_that_are_not_given_are_inferred():
    def joined(rows):
        return tl.record(lambda x: x.cat(x, dim=0), f"tensor<{rows}x3xf32>")

    assert tl.structural_equal(tl.relative(joined(2)).bind({1: 10}), joined(10))


def test_a_shape_attribute_and_a_splat_follow_the_sizes():
    text = """func.func @main(%x: tensor<Nxf32>) -> tensor<1xNxf32> {{
      %c = arith.constant dense<{}> : tensor<Nxf32>
      %y = nn.add %x, %c
      %z = nn.reshape %y {}
      return %z : tensor<1xNxf32>
    }}"""
    form = tl.relative(tl.parse(text.format(1.0, "{shape = [1, N]}").replace("N", "4")))
    wanted = tl.parse(text.format(2.5, ": tensor<1xNxf32>").replace("N", "6"))
    assert tl.structural_equal(form.bind([1, 6], [2.5]), wanted)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"dims": [1, 2]}, "the graph has 5 dims"),
        ({"dims": {0: 2}}, "id 0 is always 1"),
        ({"scalars": {0: "two"}}, "holds numbers"),
        ({"ranges": 3}, "a list of slices"),
        ({"dims": {4: 3}}, "cannot be bound so: 'nn.slice' gives"),
    ],
)
def test_tables_that_do_not_fit_are_refused(tables, message):
    with pytest.raises(tl.Error, match=message):
        tl.relative(graph()).bind(**tables)


def test_it_matters_which_optional_scalar_an_op_has():
    scaled = tl.record(lambda q: q.attention(q, q, scale=2.0), "tensor<1x1x2x2xf32>")
    capped = tl.record(lambda q: q.attention(q, q, softcap=2.0), "tensor<1x1x2x2xf32>")
    assert tl.relative(scaled) != tl.relative(capped)
