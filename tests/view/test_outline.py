import random
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.ir import Op, Value, weight
from tensorlab.ir.locations import NameLocation
from tensorlab.view import graph_of
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.outline import Group, Outline


def model(layers, nested):
    """Residual layers of three scopes each, located as JAX would locate them."""
    parameters, lines, x = [], [], "%x"

    def emit(name, scope, *operands):
        lines.append(f'%{len(lines)} = stablehlo.{name} {", ".join(operands)} : tensor<4xf32> loc("{scope}/{name}")')
        return f"%{len(lines) - 1}"

    for layer in range(layers):
        outer, y = f"jit(f)/Net/Block_{layer}" if nested else "jit(f)/Net", x
        for kind in "Norm", "Up", "Down":
            scope = f"{kind}_{0 if nested else layer}"
            parameters.append(f"%{f'Block_{layer}_' * nested}{scope}_w")
            y = emit("tanh", f"{outer}/{scope}", emit("multiply", f"{outer}/{scope}", y, parameters[-1]))
        x = emit("add", outer, x, y)
    x = emit("negate", "jit(f)/Net/Head", x)
    signature = ", ".join(f"{name}: tensor<4xf32>" for name in [*parameters, "%x"])
    body = "\n".join(lines)
    return tl.parse(f"func.func @main({signature}) -> tensor<4xf32> {{\n{body}\nreturn {x} : tensor<4xf32> }}")


def tangle(ops, seed=0):
    choose = random.Random(seed).choice
    lines = [
        f"%v{n} = arith.{choose(['addi', 'muli', 'xori'])} %v{n - 1}, %v{choose(range(n))} : i32" for n in range(1, ops)
    ]
    return tl.parse("\n".join(["func.func @main(%v0: i32) -> i32 {", *lines, f"return %v{ops - 1} : i32 }}"]))


def opened(module):
    outline = Outline(module)
    return outline.picture(outline.opening())


def titles(picture):
    return [node.title for node in picture.root.nodes()]


def test_a_model_opens_as_its_submodules_with_their_parameters_inside():
    picture = opened(model(12, nested=True))
    assert titles(picture) == ["%x", *(f"Block_{n}" for n in range(12)), "Head", "return"]
    assert picture.root.nodes()[1].detail == "7 ops, 3 parameters"
    assert [edge.label for edge in picture.edges] == ["f32[4]"] * 14
    assert picture.note == "85 ops collapsed into 13 boxes."


def test_a_flat_model_shows_one_layer_and_counts_the_others():
    shown = titles(opened(model(12, nested=False)))
    assert shown == ["%x", "Norm_0", "Up_0", "Down_0", "add", "11 more like it", "Head", "return"]


def test_a_long_row_of_submodules_is_named_by_its_ends():
    assert "Block_1 … Block_39" in titles(opened(model(40, nested=True)))


def test_a_scope_opens_by_its_name_or_its_path():
    module = model(18, nested=True)
    assert titles(graph_of(module, expand="Block_3").picture).count("Up_0") == 1
    assert titles(graph_of(module, expand=["Block_3/Up_0", "Block_4/Up_0"]).picture).count("tanh") == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"expand": "Blok_1"}, "Did you mean 'Block_1'"),
        ({"expand": 3}, "takes the name"),
        ({"kind": "pie"}, "'dataflow', 'blocks' or 'calls'"),
        ({"kind": "blocks"}, "no branches"),
        ({"depth": 2}, "no option 'depth'"),
    ],
)
def test_wrong_options_are_explained(options, complaint):
    with pytest.raises(tl.Error, match=complaint):
        graph_of(model(2, nested=True), **options)


@pytest.mark.parametrize("module", [model(12, True), model(30, False), tangle(1500)], ids=["nested", "flat", "tangle"])
def test_every_op_is_in_one_place_and_can_be_revealed(module):
    outline = Outline(module)
    picture = outline.picture(outline.opening())
    boxes = [outline.find(node.group) for node in picture.root.nodes() if node.group]
    seen = [op for group in boxes for op in group.ops] + [node.op for node in picture.root.nodes() if node.op]
    assert sorted(map(id, seen)) == sorted(map(id, module["main"].walk()))
    for op in random.Random(0).sample(seen, 10):
        assert outline.picture(outline.groups_around(op)).shapes()[outline.id_of(op)].op is op


def test_a_picture_stays_small_whatever_is_expanded():
    module = tangle(3000)
    outline, last = Outline(module), module["main"].body.ops[-2]
    picture = outline.picture(outline.groups, focus=last)
    assert len(picture.root.nodes()) <= 400 and len(picture.edges) <= 800
    assert "No room to expand" in picture.note and outline.id_of(last) in picture.shapes()


def test_ids_in_the_svg_lead_back_to_ops_arguments_and_groups():
    outline = Outline(model(12, nested=False))
    svg = fromstring(Graph(outline.picture(outline.opening())).svg)
    ids = [g.get("id") for g in svg.iterfind(".//{*}g") if g.get("class") in ("node", "cluster")]
    assert {type(outline.find(id)) for id in ids} == {Op, Value, Group}
    assert len(set(ids)) == len(ids) and outline.find("op99999") is None


def test_a_diff_says_in_which_scope_the_change_is():
    before = model(20, nested=True)
    after = tl.apply(before, [tl.rule("stablehlo.negate(x) -> stablehlo.abs(x)")])
    assert ">Head<" in tl.diff(before, after).graph().svg


def test_a_small_model_opens_whole_and_a_larger_one_as_its_layers():
    assert titles(model(2, nested=True).graph().picture).count("tanh") == 6
    assert titles(model(6, nested=True).graph().picture) == [
        "%x",
        *(f"Block_{n}" for n in range(6)),
        "negate",
        "return",
    ]


def test_a_transform_of_nothing_is_no_scope():
    module = tl.parse("""func.func @main(%x: f32) {
      %a = math.sin %x : f32 loc("jit(f)/jvp(Net)/sin")
      %b = math.sin %a : f32 loc("jit(f)/jvp()/sin")
      %c = math.sin %b : f32 loc("jit(f)/transpose(jvp())/sin")
      return }""")
    assert [group.title for group in Outline(module).groups.values()] == ["@main", "jvp(Net)"]


def test_an_imported_model_opens_as_one_layer_and_a_stack_without_boxes_for_weights():
    builder, x = tl.Builder(), tl.Value(tl.type("tensor<2x2xf32>"))

    def body(x):
        for layer in range(13):
            for part in "abcdefghij":
                builder.location = NameLocation(f"encoder/h.{layer}/{part}/linear")
                x = builder.nn.linear(x, builder.nn.init(data=weight(f"h.{layer}.{part}", np.eye(2, dtype="f"))))
        return x

    builder.function("main", [x], body)
    m = builder.module()
    source = m.graph(expand="h/0/c", labels={"encoder.h.0.a": "first"}).source
    assert "h.2 … h.12" in source and "first" in source and "linear" in source and "init" not in source
