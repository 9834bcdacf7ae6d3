import pytest
from support.residual_networks import network

import tensorlab as tl
from tensorlab.view.graph.outline import Outline

CALL = "func.call @NAME({x}) : ({type}) -> {type}"
SCALE = "stablehlo.constant dense<NUMBER> : {type}\nstablehlo.multiply {x}, %^ : {type}"
CAST = "stablehlo.convert {x} : ({type}) -> tensor<4xTYPE>\nstablehlo.convert %^ : (tensor<4xTYPE>) -> {type}"
SQUARE = "stablehlo.abs {x} : {type}\nstablehlo.subtract OPERANDS : {type}"
FUNCTIONS = "\n".join(
    f"func.func private @{name}(%x: tensor<4xf32>) -> tensor<4xf32> {{"
    f" %y = {text.format(x='%x', type='tensor<4xf32>')} return %y : tensor<4xf32> }}"
    for name, text in {
        "act": CALL.replace("NAME", "inner"),
        "act_1": CALL.replace("NAME", "inner_1"),
        "act_2": CALL.replace("NAME", "inner_2"),
        "inner": "stablehlo.tanh {x} : {type}",
        "inner_1": "stablehlo.tanh {x} : {type}",
        "inner_2": CALL.replace("NAME", "act_2"),
    }.items()
)


def differences(module):
    outline = Outline(module)
    shapes = outline.picture(outline.opening()).shapes().values()
    return {shape.title: shape.difference for shape in shapes if getattr(shape, "difference", "")}


def boxes(module):
    outline = Outline(module)
    return {node.title: node for node in outline.picture(outline.opening()).root.nodes()}


@pytest.mark.parametrize(("nested", "title"), [(True, "Block_7"), (False, "repeat 8 of 12")])
@pytest.mark.parametrize(
    ("usual", "odd", "difference"),
    [
        ("stablehlo.tanh {x} : {type}", "stablehlo.logistic {x} : {type}", "logistic instead of tanh"),
        (CAST.replace("TYPE", "f16"), CAST.replace("TYPE", "bf16"), "other shapes or types"),
        ("stablehlo.tanh {x} : {type}", "stablehlo.tanh {x} {{demo.fast}} : {type}", "other attributes"),
        (SCALE.replace("NUMBER", "0.5"), SCALE.replace("NUMBER", "0.25"), "other constants"),
        (CALL.replace("NAME", "act"), CALL.replace("NAME", "act_2"), "other callees"),
        (SQUARE.replace("OPERANDS", "{x}, %^"), SQUARE.replace("OPERANDS", "%^, {x}"), "other connections"),
    ],
    ids=["ops", "types", "attributes", "constants", "callees", "connections"],
)
def test_one_odd_layer_of_twelve_says_how_it_differs(nested, title, usual, odd, difference):
    assert differences(network(12, nested, {7: odd}, usual, FUNCTIONS)) == {title: difference}


def test_a_stack_holds_only_layers_that_are_the_same():
    odd = "stablehlo.logistic {x} : {type}"
    assert {"6 more like it", "4 more like repeat 1"} <= boxes(network(12, False, {7: odd})).keys()
    assert {"Block_1 … Block_6", "Block_7", "Block_8 … Block_39, like Block_0"} <= boxes(
        network(40, True, {7: odd})
    ).keys()
    assert differences(network(12, False, {0: odd, 11: odd})).keys() == {"repeat 1 of 12", "repeat 12 of 12"}


def test_a_copy_of_a_callee_is_no_difference():
    module = network(12, False, {7: CALL.replace("NAME", "act_1")}, CALL.replace("NAME", "act"), FUNCTIONS)
    assert not differences(module) and "11 more like it" in boxes(module)


def test_a_stack_says_what_changes_in_every_layer_and_still_leaves_out_an_odd_one():
    usual = SCALE.replace("NUMBER", "{layer}.0")
    assert boxes(network(12, False, usual=usual))["11 more like it"].remark == "other constants in each"
    assert list(differences(network(12, False, {7: usual.replace("multiply", "add")}, usual))) == ["repeat 8 of 12"]


@pytest.mark.parametrize("odd", [2, 7])
def test_an_odd_layer_is_found_without_scopes(odd):
    longer = "stablehlo.abs {x} : {type}\nstablehlo.sqrt %^ : {type}"
    module = tl.parse(str(network(12, False, {odd: longer})))
    assert differences(module) == {f"repeat {odd + 1} of 12": "abs, … instead of tanh"}


@pytest.mark.parametrize("count", [5, 60])
def test_an_odd_layer_is_found_among_calls(count):
    names = ["act_2" if n == 3 else ("inner", "inner_1")[n % 2] for n in range(count)]
    calls = (
        f"%x{n + 1} = {CALL.replace('NAME', name).format(x=f'%x{n}', type='tensor<4xf32>')}"
        for n, name in enumerate(names)
    )
    module = tl.parse(f"func.func @main(%x0: tensor<4xf32>) {{ {' '.join(calls)} return }}{FUNCTIONS}")
    assert differences(module) == {"call": "@inner instead of tanh"}
    assert "differs: @inner instead of tanh" in module.graph().source


def test_functions_are_not_grouped_by_the_scopes_of_their_first_calls():
    helpers = (f'func.func private @f{n}() {{ return }} loc("jit(f)/Net_{n // 2}/call")' for n in range(4))
    outline = Outline(tl.parse("\n".join(["func.func @main() { return }", *helpers])), whole_up_to=0)
    assert [group.title for group in outline.groups.values()] == ["4 private functions"]
