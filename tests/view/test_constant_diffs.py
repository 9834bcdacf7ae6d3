import numpy as np
import pytest

import tensorlab as tl
from tensorlab.ir import DenseAttr
from tensorlab.syntax import parse_type

COUNTING = np.arange(32.0)


def dense(elements, type):
    return DenseAttr(np.asarray(elements), parse_type(f"tensor<{type}>"))


def constant(elements, type="32xf32"):
    attr = dense(elements, type)
    return tl.parse(f"func.func @main() -> {attr.type} {{\n%c = arith.constant {attr}\nreturn %c : {attr.type} }}")


def changed(array, changes):
    array = np.array(array)
    for index, element in changes.items():
        array[index] = element
    return array


def remarks(subject):
    return [line[2:] for line in subject._repr_mimebundle_()["text/plain"].splitlines() if line.startswith("! ")]


def test_both_sides_show_the_elements_that_differ():
    diff = tl.diff(constant(COUNTING), constant(changed(COUNTING, {5: 5.5, 17: 15})))
    remark = "%c: 2 of 32 elements differ, all within [5:18]. The largest difference is 2, at [17]: 17 → 15."
    bundle = diff._repr_mimebundle_()
    assert remarks(diff) == [remark] and remark in bundle["text/html"]
    assert "dense<[5] = 5.5, [17] = 15.0, …>" in bundle["text/plain"]
    assert not any("..." in text for text in (*bundle.values(), diff.graph().source))


OTHER_NAN = np.full(32, 0x7FC00001, "uint32").view("float32")
HUGE = np.arange(32) + 2**62


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ((COUNTING,), (changed(COUNTING, {9: np.nan}),), "In 1, the gap is not finite, at [9]: 9 → nan."),
        ((COUNTING,), (changed(COUNTING, {0: -0.0}),), "In 1, only the bits differ, at [0]: 0 → -0."),
        ((changed(COUNTING, {1: np.nan}),), (changed(COUNTING, {1: np.nan, 2: 3}),), "1 of 32 elements differs."),
        ((np.nan,), (OTHER_NAN,), "All 32 elements differ: 0x7FC00000 → 0x7FC00001."),
        ((COUNTING,), (changed(COUNTING, {1: 1.000001}),), "at [1]: 1 → 1.000001."),
        ((0,), (np.eye(32)[3],), "1 of 32 elements differs. The largest difference is 1, at [3]: 0 → 1."),
        ((0, "1000000x1000000xf32"), (2, "1000000x1000000xf32"), "All 1,000,000,000,000 elements differ, by 2"),
        ((HUGE, "32xi64"), (changed(HUGE, {0: 2**62 + 1}), "32xi64"), f"is 1, at [0]: {2**62} → {2**62 + 1}."),
        ((-128, "32xi8"), (changed([-128] * 32, {4: 127}), "32xi8"), "is 255, at [4]"),
        ((False, "32xi1"), (COUNTING == 3, "32xi1"), "at [3]: False → True."),
        ((COUNTING,), (COUNTING, "32xbf16"), "The type was f32, and is bf16. The 32 elements are equal."),
        ((COUNTING,), (COUNTING.reshape(4, 8), "4x8xf32"), "and is [4, 8]. The 32 elements in order are equal."),
        ((COUNTING,), (changed(COUNTING[:20], {3: 0}), "20xf32"), "1 of 20 elements that both have differs."),
        ((COUNTING,), (np.eye(5), "5x5xf32"), "It held 0 to 31, and holds 0 to 1."),
        ((COUNTING,), (0, "0xf32"), "holds nothing."),
    ],
)
def test_a_remark_says_where_and_by_how_much(before, after, words):
    (remark,) = remarks(tl.diff(constant(*before), constant(*after)))
    assert words in remark


def test_a_million_elements_are_compared_to_the_last():
    before = np.arange(1e6).reshape(1000, 1000)
    after = changed(before, {(2, 7): 0, (999, 7): 0})
    assert remarks(tl.diff(constant(before, "1000x1000xf32"), constant(after, "1000x1000xf32"))) == [
        "%c: 2 of 1,000,000 elements differ, all within [2:1000, 7]. The largest difference is 9.99e+05,"
        " at [999, 7]: 9.99e+05 → 0."
    ]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("memref.global @table : memref<32xi32> = dense<ELEMENTS>", "@table"),
        ('"demo.op"() {a = dense<SAME> : TYPE, b = [{c = dense<ELEMENTS> : TYPE}]} : () -> ()', "demo.op: b[0].c"),
        ("func.func private @f() attributes {demo.table = dense<ELEMENTS> : TYPE}", "@f"),
    ],
)
def test_a_constant_is_found_in_any_attribute(text, name):
    text = text.replace("SAME", str([*range(32)])).replace("TYPE", "tensor<32xi32>")
    before, after = (tl.parse(text.replace("ELEMENTS", str([*range(31), last]))) for last in (31, 40))
    assert remarks(tl.diff(before, after)) == [
        f"{name}: 1 of 32 elements differs. The largest difference is 9, at [31]: 31 → 40."
    ]


def test_constants_that_can_be_read_whole_get_no_remark():
    assert not remarks(tl.diff(constant([1, 2], "2xf32"), constant([1, 3], "2xf32")))


def test_a_rewrite_compares_its_constants():
    text = str(constant(COUNTING)).replace("return %c", "%d = arith.negf %c : tensor<32xf32>\nreturn %d")
    trace = tl.trace(tl.parse(text), "canonicalize")
    assert "is 62, at [31]: 31 → -31." in remarks(trace)[0]
    assert "..." not in trace.steps[0].rewrites[0]._repr_mimebundle_()["text/plain"]
