import random

import jax
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, mlir_opt, op_names

import tensorlab as tl


def main(signature, body):
    """The body starts on line 2, and `%c0` to `%c3` are indices."""
    constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(4))
    return tl.parse(f"func.func @main{signature} {{ {constants}\n{body.strip()}\n}}")


EVERY_OP = main(
    "(%t: tensor<?x3xindex>, %i: index) -> (tensor<?x3xindex>, tensor<?x?xindex>, tensor<3x?xindex>, tensor<?xindex>)",
    """
    %any = tensor.cast %t : tensor<?x3xindex> to tensor<*xindex>
    %rank = tensor.rank %any : tensor<*xindex>
    %n = tensor.dim %any, %c0 : tensor<*xindex>
    %put = tensor.insert %rank into %t[%c0, %i] : tensor<?x3xindex>
    %fill = tensor.splat %i[%c1] : tensor<?x3xindex>
    %joined = tensor.concat dim(0) %put, %fill : (tensor<?x3xindex>, tensor<?x3xindex>) -> tensor<?x3xindex>
    %shape = tensor.from_elements %c3, %n : tensor<2xindex>
    %reshaped = tensor.reshape %any(%shape) : (tensor<*xindex>, tensor<2xindex>) -> tensor<?x?xindex>
    %transposed = tensor.generate %n {
    ^bb0(%column: index, %row: index):
      %x = tensor.extract %t[%row, %column] : tensor<?x3xindex>
      tensor.yield %x : index
    } : tensor<3x?xindex>
    %empty = tensor.empty(%n) : tensor<?xindex>
    %size = tensor.dim %empty, %c0 : tensor<?xindex>
    %part = tensor.extract_slice %t[0, %i] [%size, 1] [1, 1] : tensor<?x3xindex> to tensor<?xindex>
    %column = tensor.insert_slice %part into %empty[0] [%n] [1] : tensor<?xindex> into tensor<?xindex>
    return %joined, %reshaped, %transposed, %column
      : tensor<?x3xindex>, tensor<?x?xindex>, tensor<3x?xindex>, tensor<?xindex>""",
)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rows", [2, 9])
def test_each_op_does_what_numpy_does(backend, rows):
    t = np.arange(10, 10 + 3 * rows).reshape(rows, 3)
    joined = np.vstack([t, [1, 1, 1]])
    joined[0, 1] = 2
    got = tl.run(EVERY_OP, t, 1, backend=backend)
    assert [x.tolist() for x in got] == [x.tolist() for x in (joined, t.reshape(3, rows), t.T, t[:, 1])]


def test_canonicalize_keeps_the_meaning_of_each_op():
    assert_same_results(EVERY_OP, tl.apply(EVERY_OP, "canonicalize"), np.arange(6).reshape(2, 3), 2)


@pytest.mark.tool
def test_mlir_reads_both_forms_as_the_same_program():
    assert_round_trips(EVERY_OP)
    assert mlir_opt(str(EVERY_OP)) == mlir_opt(EVERY_OP.text(generic=True))
    assert tl.structural_equal(tl.parse(mlir_opt(str(EVERY_OP))), EVERY_OP)


SLICES = main(
    "(%t: tensor<9x4xf32>, %at: index, %by: index) -> (tensor<3xf32>, tensor<9x4xf32>)",
    """
    %part = tensor.extract_slice %t[%at, 1] [3, 1] [%by, 1] : tensor<9x4xf32> to tensor<3xf32>
    %whole = tensor.insert_slice %part into %t[%at, 3] [3, 1] [%by, 1] : tensor<3xf32> into tensor<9x4xf32>
    return %part, %whole : tensor<3xf32>, tensor<9x4xf32>""",
)


@pytest.mark.parametrize("backend", BACKENDS)
def test_slices_take_any_offset_and_stride_that_stay_in_bounds(backend):
    rng, t = random.Random(0), np.arange(36, dtype=np.float32).reshape(9, 4)
    for at, by in ((rng.randrange(9), rng.choice([-3, -1, 1, 2, 4])) for _ in range(40)):
        rows = [at, at + by, at + 2 * by]
        if 0 <= rows[-1] < 9:
            part, whole = tl.run(SLICES, t, at, by, backend=backend)
            wanted = t.copy()
            wanted[rows, 3] = t[rows, 1]
            assert (part.tolist(), whole.tolist()) == (t[rows, 1].tolist(), wanted.tolist())


def test_slices_and_elements_can_be_differentiated():
    module = main(
        "(%t: tensor<4xf32>) -> f32",
        """
        %part = tensor.extract_slice %t[1] [2] [1] : tensor<4xf32> to tensor<2xf32>
        %x = tensor.extract %part[%c1] : tensor<2xf32>
        return %x : f32""",
    )
    assert jax.grad(tl.to_jax(module))(np.ones(4, np.float32)).tolist() == [0, 0, 1, 0]


def test_only_the_elements_of_an_empty_tensor_that_were_never_set_are_poison():
    module = main(
        "(%i: index) -> index",
        """
        %empty = tensor.empty() : tensor<2xindex>
        %half = tensor.insert %c3 into %empty[%c1] : tensor<2xindex>
        %twice = tensor.concat dim(0) %half, %half : (tensor<2xindex>, tensor<2xindex>) -> tensor<4xindex>
        %x = tensor.extract %twice[%i] : tensor<4xindex>
        return %x : index""",
    )
    assert [tl.run(module, i, backend="reference") for i in (1, 3)] == [3, 3]
    with pytest.raises(tl.RunError, match="never set") as caught:
        tl.run(module, 2, backend="reference")
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("op", "n", "message"),
    [
        ("tensor.extract %t[%n] : tensor<?xindex>", -1, "out of bounds"),
        ("tensor.insert %n into %t[%n] : tensor<?xindex>", 3, "out of bounds"),
        ("tensor.extract_slice %t[1] [3] [%n] : tensor<?xindex> to tensor<3xindex>", 1, "out of bounds"),
        ("tensor.extract_slice %t[1] [3] [%n] : tensor<?xindex> to tensor<3xindex>", -(2**63), "out of bounds"),
        ("tensor.insert_slice %t into %t[0] [%n] [1] : tensor<?xindex> into tensor<?xindex>", 2, "into a slice"),
        ("tensor.cast %t : tensor<?xindex> to tensor<2xindex>", 0, "casts a value"),
        ("tensor.dim %t, %n : tensor<?xindex>", 1, "dimension 1"),
        ("tensor.empty(%n) : tensor<?xf32>", -2, "negative size"),
        ("tensor.splat %n[%n, %n] : tensor<?x?xindex>", 2**40, "the limit is"),
        ("tensor.reshape %t(%t) : (tensor<?xindex>, tensor<?xindex>) -> tensor<*xindex>", 0, "cannot give"),
        ("tensor.concat dim(0) %t, %t : (tensor<?xindex>, tensor<?xindex>) -> tensor<5xindex>", 0, "is not a"),
    ],
)
def test_the_reference_backend_reports_a_fault_at_its_line(op, n, message):
    with pytest.raises(tl.RunError, match=message) as caught:
        tl.run(main("(%t: tensor<?xindex>, %n: index)", f"{op}\nreturn"), [1, 2, 3], n, backend="reference")
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("tensor.from_elements %c0 : tensor<2xindex>", "2 elements"),
        ("tensor.splat %c0 : tensor<2xf32>", "not an element"),
        ("tensor.extract_slice %t[1] [2] [2] : tensor<3xindex> to tensor<2xindex>", "reaches 3"),
        ("tensor.extract_slice %t[0] [2] [1] : tensor<3xindex> to tensor<?xindex>", "has a slice of"),
        ("tensor.concat dim(0) %t : (tensor<3xindex>) -> tensor<4xindex>", "is written as giving"),
        ("tensor.reshape %t(%t) : (tensor<3xindex>, tensor<3xindex>) -> tensor<3xindex>", "1 dimension"),
    ],
)
def test_the_verifier_refuses(op, message):
    with pytest.raises(tl.VerifyError, match=message):
        main("(%t: tensor<3xindex>)", f"{op}\nreturn")


EXTRACT = "%r = tensor.extract %a[%c1] : tensor<?xindex>"
FORGET = "%a = tensor.cast %b : tensor<2xindex> to tensor<?xindex>"
GENERATE = "%a = tensor.generate %n { ^bb0(%i: index): %x = arith.muli %i, %n : index tensor.yield %x : index }"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"%b = tensor.from_elements %c0, %n : tensor<2xindex> {FORGET} {EXTRACT}", []),
        (f"%b = tensor.from_elements %c0, %c3 : tensor<2xindex> {FORGET} {EXTRACT}", ["arith.constant"]),
        (f"%b = arith.constant dense<[5, 6]> : tensor<2xindex> {FORGET} {EXTRACT}", ["arith.constant"]),
        (f"%a = tensor.splat %n[%n] : tensor<?xindex> {EXTRACT}", []),
        (f"%a = tensor.splat %c3[%c2] : tensor<?xindex> {EXTRACT}", ["arith.constant"]),
        (
            f"""%flat = tensor.from_elements %c3 : tensor<1xindex>
            %row = tensor.from_elements %c1, %c3 : tensor<2xindex>
            %b = tensor.reshape %t(%row) : (tensor<?xindex>, tensor<2xindex>) -> tensor<?x?xindex>
            %a = tensor.reshape %b(%flat) : (tensor<?x?xindex>, tensor<1xindex>) -> tensor<?xindex> {EXTRACT}""",
            ["arith.constant", "tensor.extract"],
        ),
        (f"{GENERATE} : tensor<?xindex> {EXTRACT}", []),
        (f"%a = tensor.insert %n into %t[%c1] : tensor<?xindex> {EXTRACT}", []),
        ("%a = tensor.empty(%n) : tensor<2x?xf32> %r = tensor.dim %a, %c1 : tensor<2x?xf32>", []),
        ("%a = tensor.empty(%c3) : tensor<?xf32> %r = tensor.dim %a, %c0 : tensor<?xf32>", ["arith.constant"]),
        (
            "%a = tensor.cast %t : tensor<?xindex> to tensor<*xindex> %r = tensor.rank %a : tensor<*xindex>",
            ["arith.constant"],
        ),
        (
            """%b = tensor.from_elements %c0, %n : tensor<2xindex>
            %c = tensor.insert_slice %b into %t[1] [2] [1] : tensor<2xindex> into tensor<?xindex>
            %d = tensor.extract_slice %c[1] [2] [1] : tensor<?xindex> to tensor<2xindex>
            %e = tensor.extract_slice %d[0] [2] [1] : tensor<2xindex> to tensor<2xindex>
            %r = tensor.extract %e[%c1] : tensor<2xindex>""",
            [],
        ),
    ],
)
def test_canonicalize_finds_elements_and_sizes_where_they_were_made(body, left):
    module = main("(%t: tensor<?xindex>, %n: index) -> index", f"{body}\nreturn %r : index")
    result = tl.apply(module, "canonicalize")
    assert op_names(result) == left
    assert_same_results(module, result, [7, 8, 9], 4)


@pytest.mark.parametrize(
    ("first", "middle", "last", "casts"),
    [("2x?", "2x3", "?x3", 1), ("2x?", "*", "?x3", 1), ("2", "?", "2", 0), ("?", "2", "?", 2), ("2", "?", "3", 2)],
)
def test_a_chain_of_casts_becomes_one_if_the_middle_type_claims_nothing_more(first, middle, last, casts):
    module = main(
        f"(%t: tensor<{first}xf32>) -> tensor<{last}xf32>",
        f"""
        %a = tensor.cast %t : tensor<{first}xf32> to tensor<{middle}xf32>
        %b = tensor.cast %a : tensor<{middle}xf32> to tensor<{last}xf32>
        return %b : tensor<{last}xf32>""",
    )
    assert op_names(tl.apply(module, "canonicalize")) == ["tensor.cast"] * casts


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_insertion_into_a_huge_splat_neither_folds_nor_runs(backend):
    huge = "tensor<1000000x1000000xindex>"
    module = main(
        f"() -> {huge}",
        f"%a = arith.constant dense<5> : {huge} %b = tensor.insert %c2 into %a[%c1, %c1] : {huge} return %b : {huge}",
    )
    assert "tensor.insert" in op_names(tl.apply(module, "canonicalize"))
    with pytest.raises(tl.RunError, match="the limit is"):
        tl.run(module, backend=backend)
