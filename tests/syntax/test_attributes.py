import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_round_trips, mlir_opt

import tensorlab as tl
from tensorlab import ir

ATTRIBUTES = [
    "1 : i8",
    "-128 : si8",
    "255 : ui8",
    "9007199254740993",
    "123456789012345678901234567890 : i128",
    "0x7F : i32",
    "true",
    "-0.0 : f32",
    "0.33333333333333331",
    "0x7FC00001 : f32",
    "0xFF80 : bf16",
    "1.5 : f8E4M3FN",
    "2.5 : f128",
    r'"gr\C3\B6\C3\9Fe \"\\\n\FF"',
    "@a",
    '@"not bare"::@inner',
    "[1, [2.0, unit], {b, a = @x}]",
    "array<i64>",
    "array<i1: true, false>",
    "array<f32: 1.0, 0x7F800000>",
    "dense<> : tensor<0x3xf32>",
    "dense<0xFF800000> : tensor<f32>",
    "dense<[[1, -2], [3, 255]]> : tensor<2x2xi8>",
    "dense<[18446744073709551615, 0]> : tensor<2xui64>",
    "dense<[-4, 3]> : tensor<2xi3>",
    "dense<[true, false]> : tensor<2xi1>",
    "dense<[0x7FBFFFFF, -0.0, 1.00000012]> : tensor<3xf32>",
    "dense<[(1.0, -2.0), (0x7F800000, 0.0)]> : tensor<2xcomplex<f32>>",
    'dense<"0x0000803F00000040"> : tensor<2xf32>',
    'dense<"0x0100"> : tensor<5xi16>',
    "dense<1.5> : vector<4xbf16>",
    "tensor<*xf32>",
    'tensor<1 x ?x4xindex, "encoded">',
    "memref<2x?xcomplex<f64>, 3>",
    "tuple<i1, tuple<>>",
    "(i32, () -> ()) -> (() -> none)",
    "!other.type<tensor<4xf32>, (a) -> [b]>",
    '#other.attr<"}" {x = 1}> : i32',
    '#other<"anything">',
    "!other<pretty<1>>",
]


def holding(attribute):
    return f'"test_op.x"() {{a = {attribute}}} : () -> ()'


def read(attribute):
    return tl.parse(holding(attribute)).ops[0].attrs["a"]


@pytest.mark.parametrize("attribute", ATTRIBUTES)
def test_an_attribute_round_trips(attribute):
    assert_round_trips(tl.parse(holding(attribute)))


@pytest.mark.tool
def test_mlir_reads_what_we_print_as_it_reads_the_original():
    text = "\n".join(map(holding, ATTRIBUTES))
    module = tl.parse(text)
    assert mlir_opt(str(module)) == mlir_opt(text)
    assert tl.structural_equal(tl.parse(mlir_opt(text)), module)


def test_hexadecimal_gives_a_floats_bits():
    assert read("dense<0xFF800000> : tensor<f32>").value == -np.inf
    assert read("0x3F80 : bf16").value == 1


def test_booleans_in_hexadecimal_may_be_packed_or_not():
    expected = [True, False, True] + [False] * 6 + [True]
    assert read('dense<"0x0502"> : tensor<10xi1>').value.tolist() == expected
    assert read('dense<"0x01000100000000000001"> : tensor<10xi1>').value.tolist() == expected


DTYPES = [np.bool_, np.int8, np.uint16, np.int64, np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.complex64]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(DTYPES), st.lists(st.integers(0, 6), max_size=3), st.integers(0, 2**32))
def test_any_bits_survive_printing(dtype, shape, seed):
    raw = np.random.default_rng(seed).integers(0, 2 if dtype is np.bool_ else 256, np.prod(shape, dtype=int) * 8)
    array = raw.astype(np.uint8).view(dtype)[: np.prod(shape, dtype=int)].reshape(shape)
    attr = ir.as_attribute(array)
    assert read(str(attr)) is attr
    assert attr.value.tobytes() == array.tobytes()


def test_a_huge_splat_stays_one_element():
    text = "dense<1.500000e+00> : tensor<1000000x1000000xf32>"
    assert str(read(text)) == text


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ("256 : i8", "does not fit in i8"),
        ("-1 : ui8", "does not fit in ui8"),
        ("1 : f32", r"write 1\.0"),
        ("1.0 : i32", "expected an integer"),
        ("0x1FFFF : f16", "more bits"),
        ("1.0 : tensor<2xf32>", "is written dense"),
        ("dense<[1, 2]> : tensor<3xi32>", "has 3 elements, but this constant has 2"),
        ("dense<[[1, 2], [3], [4]]> : tensor<2x2xi32>", "do not give the shape"),
        ("dense<[1 2,]> : tensor<2xi32>", "do not give the shape"),
        ("dense<[1, 300]> : tensor<2xi8>", "300 does not fit"),
        ("dense<[1.0, 2]> : tensor<2xf32>", r"write 2\.0"),
        ("dense<[1.0, nan]> : tensor<2xf32>", "written as bits"),
        ("dense<[1, 2]> : tensor<1000000x1000000xi32>", "this constant has 2"),
        ("dense<1> : tensor<?xi32>", "static shape"),
        ('dense<"0x010"> : tensor<2xi8>', "whole bytes"),
        ('dense<"0x010203"> : tensor<2xi8>', "3 bytes"),
        ("{x, x}", "given twice"),
        ("tensor<4xf31>", "Did you mean 'f32'"),
        ("tensor<*x4xf32>", "stands for all the dimensions"),
        ("tensor<tensor<f32>>", "elements of a tensor"),
        (r'"\q"', "unknown escape"),
        ("#nowhere", "not defined"),
        ("#arith.fastmath<quick>", "one of none"),
        ("9" * 5000, "expected an integer"),
        ("[" * 5000 + "]" * 5000, "nested more than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_attribute_is_explained(attribute, message):
    with pytest.raises(tl.ParseError, match=message) as caught:
        read(attribute)
    assert caught.value.location.line == 1


def test_aliases_name_types_and_attributes():
    module = tl.parse("!t = tensor<2xi32>\n#c = dense<3> : !t\n" + holding("[#c, !t]"))
    assert str(module.ops[0].attrs["a"]) == "[dense<3> : tensor<2xi32>, tensor<2xi32>]"


@pytest.mark.parametrize(
    "aliases",
    [
        "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60)),
        "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(5000)),
        "#a = [#b]\n#b = [#a]\n",
    ],
    ids=["doubling", "deep", "circular"],
)
def test_aliases_cannot_blow_up(aliases):
    with pytest.raises(tl.ParseError, match="more than"):
        tl.parse(aliases)
