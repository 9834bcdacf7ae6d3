"""Programs for the canonical rules that `rule.check()` cannot make fire, or only after a long search."""

NAMES = {
    "affine": """simplify_maps variables_are_dimensions dominated_results trivial_map decided_if empty_else
        loop_without_iterations loop_that_changes_nothing parallel_without_iterations""",
    "arith": "drop_unused_high_part",
    "cf": "assertion_that_holds constant_branch constant_switch branch_to_one_place needless_blocks",
    "func": "known_callee",
    "linalg": "dim_of_result unused_input identity_generic identity_transpose transpose_chain",
    "memref": "through_casts constant_sizes memory_that_is_only_freed",
    "scf": """constant_if constant_switch negated_if empty_else unused_results if_to_select inline_single_block
        loop_without_iterations loop_between_equal_bounds loop_with_one_iteration unchanged_carries unused_carries
        while_that_never_repeats parallel_with_few_iterations""",
    "shape": """shape.max shape.min poison_spreads plain_and_back forgetful_casts known_extent needless_operands
        merge_constants broadcastable_holds implied_constraints assuming_true unused_results""",
    "stablehlo": "known_dimension constant_sizes window_of_constant_size assertion_holds constant_result_shapes "
    "constant_case constant_if modernise",
    "tensor": """constant_sizes reshape_chain identity_reshape generated_element whole_slice whole_insertion
        slice_just_inserted identity_collapse identity_expansion regrouped_and_back nothing_to_pad""",
    "toy": "member_of_constant",
}
"""A rule that is a string goes by its first op."""

UNPROVED = {
    "arith": "arith.bitcast lossless_float_round_trip extremum_with_limit compare_constant_last put_constant_last",
    "complex": "complex.re complex.im complex.create complex.neg complex.conj",
    "memref": "known_dim known_rank identity_cast cast_chain copy_onto_itself",
    "shape": "extents_and_back shape_of_reshape equality_holds requirement_holds fewer_witnesses",
    "tensor": "known_dim constant_splat",
}
"""The others that `rule.prove()` cannot decide, or only slowly. The manual marks all the rest as proved."""

PROVED_TYPES = "i1", "i8", "i64", "index", "f16"


def is_listed(table, dialect, rule):
    return rule.name.partition("(")[0] in table.get(dialect, "").split()


def is_proved(dialect, rule):
    return not is_listed(NAMES, dialect, rule) and not is_listed(UNPROVED, dialect, rule)


PROGRAMS = {}

PROGRAMS["affine"] = """
func.func @main(%a: memref<4xi32>, %small: i8, %x: i32) -> (index, index, i32, i32) {
  %n = arith.index_cast %small : i8 to index
  %two = arith.constant 2 : index
  %same = affine.apply affine_map<(d)[s] -> (d + s - 2)>(%n)[%two]
  %least = affine.min affine_map<(d) -> (d + 1, d - 1, 3)>(%n)
  affine.for %i = 0 to 3 {
    %value = arith.index_cast %i : index to i32
    affine.if affine_set<(d) : (d - 1 >= 0)>(%i) {
      affine.store %value, %a[%i] : memref<4xi32>
    } else {
    }
  }
  affine.if affine_set<(d) : (d - 3 >= 0)>(%two) {
    affine.store %x, %a[0] : memref<4xi32>
  } else {
    affine.store %x, %a[3] : memref<4xi32>
  }
  %never = affine.for %i = 4 to 4 iter_args(%c = %x) -> (i32) {
    %next = arith.muli %c, %c : i32
    affine.yield %next : i32
  }
  %idle = affine.for %i = 0 to 3 iter_args(%c = %x) -> (i32) {
    affine.yield %c : i32
  }
  affine.parallel (%i) = (2) to (2) {
    affine.store %x, %a[%i] : memref<4xi32>
  }
  return %same, %least, %never, %idle : index, index, i32, i32
}"""

PROGRAMS["affine symbols"] = """
func.func @main(%a: memref<3xindex>) {
  %zero = arith.constant 0 : index
  affine.for %i = 0 to 3 {
    %j = arith.addi %i, %zero : index
    %k = affine.apply affine_map<()[s] -> (s + 1)>()[%j]
    affine.store %k, %a[%i] : memref<3xindex>
  }
  return
}"""

PROGRAMS["arith"] = """
func.func @main(%x: i8, %y: i8) -> (i8, i8, i8) {
  %sum, %carry = arith.addui_extended %x, %y : i8, i1
  %signed:2 = arith.mulsi_extended %x, %y : i8
  %unsigned:2 = arith.mului_extended %x, %y : i8
  return %sum, %signed#0, %unsigned#0 : i8, i8, i8
}"""

PROGRAMS["cf"] = """
func.func @main(%c: i1, %x: i32, %y: i32) -> i32 {
  %false = arith.constant false
  %true = arith.constant true
  cf.assert %true, "holds"
  cf.cond_br %false, ^next(%x : i32), ^next(%y : i32)
^next(%a: i32):
  %b = arith.subi %a, %x : i32
  %two = arith.constant 2 : i32
  cf.switch %two : i32, [default: ^end(%x : i32), 1: ^end(%y : i32), 2: ^last]
^last:
  cf.cond_br %c, ^end(%b : i32), ^end(%b : i32)
^end(%r: i32):
  return %r : i32
}"""

PROGRAMS["func"] = """
func.func private @double(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func @main(%x: i32) -> i32 {
  %f = constant @double : (i32) -> i32
  %y = call_indirect %f(%x) : (i32) -> i32
  return %y : i32
}"""

PROGRAMS["memref"] = """
func.func @main(%x: f32, %out: memref<3xf32>) -> f32 {
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %unused = memref.alloc() : memref<2xf32>
  memref.dealloc %unused : memref<2xf32>
  %a = memref.alloc(%three) : memref<?xf32>
  memref.copy %out, %a : memref<3xf32> to memref<?xf32>
  %cast = memref.cast %out : memref<3xf32> to memref<?xf32>
  memref.store %x, %cast[%one] : memref<?xf32>
  %old = memref.load %a[%one] : memref<?xf32>
  memref.dealloc %a : memref<?xf32>
  return %old : f32
}"""

PROGRAMS["scf branches"] = """
func.func @main(%c: i1, %x: i32, %y: i32, %out: memref<i32>) -> (i32, i32, i32, i32, i32) {
  %true = arith.constant true
  %key = arith.constant 5 : index
  %known = scf.if %true -> i32 { scf.yield %x : i32 } else { scf.yield %y : i32 }
  %case = scf.index_switch %key -> i32
    case 2 { scf.yield %x : i32 }
    case 5 { scf.yield %y : i32 }
    default { scf.yield %x : i32 }
  %not = arith.xori %c, %true : i1
  %r:3 = scf.if %not -> (i32, i32, i32) {
    %square = arith.muli %x, %x : i32
    scf.yield %y, %square, %x : i32, i32, i32
  } else {
    scf.yield %x, %y, %y : i32, i32, i32
  }
  scf.if %c { memref.store %x, %out[] : memref<i32> } else { }
  %inner = scf.execute_region -> i32 {
    %difference = arith.subi %x, %y : i32
    scf.yield %difference : i32
  }
  return %known, %case, %r#1, %r#2, %inner : i32, i32, i32, i32, i32
}"""

PROGRAMS["scf loops"] = """
func.func @main(%n: index, %x: index) -> (index, index, index, index, index, index, index) {
  %false = arith.constant false
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %four = arith.constant 4 : index
  %none = scf.for %i = %four to %two step %one iter_args(%a = %x) -> index { scf.yield %i : index }
  %equal = scf.for %i = %n to %n step %one iter_args(%a = %x) -> index { scf.yield %i : index }
  %once = scf.for %i = %two to %four step %two iter_args(%a = %x) -> index {
    %next = arith.subi %a, %i : index
    scf.yield %next : index
  }
  %r:3 = scf.for %i = %one to %four step %one iter_args(%a = %x, %b = %n, %c = %x) -> (index, index, index) {
    %unused = arith.muli %a, %c : index
    %next = arith.addi %c, %b : index
    scf.yield %unused, %b, %next : index, index, index
  }
  %while = scf.while (%a = %x) : (index) -> index {
    %next = arith.addi %a, %n : index
    scf.condition(%false) %next : index
  } do {
  ^body(%b: index):
    scf.yield %b : index
  }
  %parallel = scf.parallel (%i) = (%two) to (%four) step (%two) init (%x) -> index {
    scf.reduce(%i : index) {
    ^combine(%a: index, %b: index):
      %product = arith.muli %a, %b : index
      scf.reduce.return %product : index
    }
  }
  return %none, %equal, %once, %r#1, %r#2, %while, %parallel : index, index, index, index, index, index, index
}"""

PROGRAMS["shape"] = """
func.func @main(%x: tensor<?x3xf32>, %y: tensor<?xf32>) -> (index, index, index, tensor<?xindex>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %sx = shape.shape_of %x : tensor<?x3xf32> -> tensor<2xindex>
  %listed = tensor.from_elements %one, %one : tensor<2xindex>
  %hidden = tensor.cast %listed : tensor<2xindex> to tensor<?xindex>
  %columns = shape.get_extent %sx, %one : tensor<2xindex>, index -> index
  %length = tensor.dim %y, %zero : tensor<?xf32>
  %plain = shape.shape_of %y : tensor<?xf32> -> !shape.shape
  %extents = shape.to_extent_tensor %plain : !shape.shape -> tensor<1xindex>
  %back = shape.from_extent_tensor %extents : tensor<1xindex>
  %size = shape.num_elements %back : !shape.shape -> !shape.size
  %most = shape.max %size, %size : !shape.size, !shape.size -> !shape.size
  %least = shape.min %most, %most : !shape.size, !shape.size -> !shape.size
  %count = shape.size_to_index %least : !shape.size
  %a = shape.const_shape [2, 1, 1] : tensor<3xindex>
  %b = shape.const_shape [3] : tensor<1xindex>
  %all = shape.broadcast %hidden, %sx, %a, %a, %b
    : tensor<?xindex>, tensor<2xindex>, tensor<3xindex>, tensor<3xindex>, tensor<1xindex> -> tensor<?xindex>
  return %columns, %length, %count, %all : index, index, index, tensor<?xindex>
}"""

PROGRAMS["shape constraints"] = """
func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>, %z: tensor<?xf32>) -> tensor<?xf32> {
  %sx = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
  %sy = shape.shape_of %y : tensor<?xf32> -> tensor<1xindex>
  %sz = shape.shape_of %z : tensor<?xf32> -> tensor<1xindex>
  %holds = shape.cstr_broadcastable %sx, %sx : tensor<1xindex>, tensor<1xindex>
  %weak = shape.cstr_eq %sx, %sy : tensor<1xindex>, tensor<1xindex>
  %strong = shape.cstr_eq %sx, %sy, %sz : tensor<1xindex>, tensor<1xindex>, tensor<1xindex>
  %negated = shape.assuming %holds -> tensor<?xf32> {
    %n = arith.negf %x : tensor<?xf32>
    shape.assuming_yield %n : tensor<?xf32>
  }
  %r:2 = shape.assuming %strong -> (tensor<?xf32>, tensor<?xf32>) {
    %sum = arith.addf %negated, %y : tensor<?xf32>
    shape.assuming_yield %z, %sum : tensor<?xf32>, tensor<?xf32>
  }
  return %r#1 : tensor<?xf32>
}"""

PROGRAMS["shape poison"] = """
func.func @main(%c: i1, %x: index) -> index {
  %poison = ub.poison : index
  %sum = shape.add %x, %poison : index, index -> index
  %r = arith.select %c, %x, %sum : index
  return %r : index
}"""

PROGRAMS["stablehlo"] = """
func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %false = stablehlo.constant dense<false> : tensor<i1>
  %outside = stablehlo.constant dense<-2> : tensor<i32>
  %rows = stablehlo.broadcast %y, sizes = [2] : (tensor<2xf32>) -> tensor<2x2xf32>
  %z = stablehlo.dot %x, %rows : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
  %a = "stablehlo.if"(%false) ({ stablehlo.return %x : tensor<2xf32> }, { stablehlo.return %z : tensor<2xf32> })
    : (tensor<i1>) -> tensor<2xf32>
  %b = "stablehlo.case"(%outside) ({ stablehlo.return %x : tensor<2xf32> }, { stablehlo.return %y : tensor<2xf32> })
    : (tensor<i32>) -> tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}"""

PROGRAMS["stablehlo sizes"] = """
func.func @main(%x: tensor<4xf32>, %at: tensor<1xi32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<4xf32>) -> tensor<i32>
  %holds = stablehlo.compare EQ, %size, %size : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%holds) {error_message = "No.", has_side_effect = true} : (tensor<i1>) -> ()
  %shape = stablehlo.reshape %size : (tensor<i32>) -> tensor<1xi32>
  %a = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %start = stablehlo.and %at, %one : tensor<1xi32>
  %limit = stablehlo.add %start, %one : tensor<1xi32>
  %b = stablehlo.real_dynamic_slice %x, %start, %limit, %one
    : (tensor<4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf32>
  %c = stablehlo.custom_call @mhlo.erf(%x, %shape) {indices_of_shape_operands = dense<1> : tensor<1xi64>}
    : (tensor<4xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %a, %b, %c : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}"""

PROGRAMS["tensor"] = """
func.func @main(%x: tensor<6xi32>, %y: tensor<6xi32>, %part: tensor<2xi32>, %e: i32)
    -> (tensor<?xi32>, tensor<6xi32>, i32, tensor<6xi32>, tensor<6xi32>, tensor<2xi32>) {
  %two = arith.constant 2 : index
  %filled = tensor.splat %e[%two] : tensor<?xi32>
  %grid = arith.constant dense<[2, 3]> : tensor<2xindex>
  %row = arith.constant dense<6> : tensor<1xindex>
  %folded = tensor.reshape %x(%grid) : (tensor<6xi32>, tensor<2xindex>) -> tensor<2x3xi32>
  %flat = tensor.reshape %folded(%row) : (tensor<2x3xi32>, tensor<1xindex>) -> tensor<6xi32>
  %made = tensor.generate {
  ^element(%i: index):
    %position = arith.index_cast %i : index to i32
    %value = arith.subi %e, %position : i32
    tensor.yield %value : i32
  } : tensor<4xi32>
  %element = tensor.extract %made[%two] : tensor<4xi32>
  %whole = tensor.extract_slice %x[0] [6] [1] : tensor<6xi32> to tensor<6xi32>
  %covered = tensor.insert_slice %x into %y[0] [6] [1] : tensor<6xi32> into tensor<6xi32>
  %patched = tensor.insert_slice %part into %y[1] [2] [2] : tensor<2xi32> into tensor<6xi32>
  %patch = tensor.extract_slice %patched[1] [2] [2] : tensor<6xi32> to tensor<2xi32>
  return %filled, %flat, %element, %whole, %covered, %patch
    : tensor<?xi32>, tensor<6xi32>, i32, tensor<6xi32>, tensor<6xi32>, tensor<2xi32>
}"""

PROGRAMS["tensor regrouping"] = """
func.func @main(%x: tensor<6xi32>, %e: i32) -> tensor<6xi32> {
  %a = tensor.collapse_shape %x [[0]] : tensor<6xi32> into tensor<6xi32>
  %b = tensor.expand_shape %a [[0]] output_shape [6] : tensor<6xi32> into tensor<6xi32>
  %c = tensor.expand_shape %b [[0, 1]] output_shape [2, 3] : tensor<6xi32> into tensor<2x3xi32>
  %d = tensor.collapse_shape %c [[0, 1]] : tensor<2x3xi32> into tensor<6xi32>
  %padded = tensor.pad %d low[0] high[0] {
  ^element(%i: index):
    tensor.yield %e : i32
  } : tensor<6xi32> to tensor<6xi32>
  return %padded : tensor<6xi32>
}"""

PROGRAMS["linalg"] = """
#each = affine_map<(i, j, k) -> (i, j, k)>
!cube = tensor<2x2x2xi32>
func.func @main(%x: !cube, %y: !cube, %row: tensor<?xi32>, %e: i32) -> (!cube, index) {
  %same = linalg.transpose ins(%x : !cube) outs(%y : !cube) permutation = [0, 1, 2]
  %copy = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%y, %same : !cube, !cube) outs(%y : !cube) {
  ^element(%unused: i32, %value: i32, %old: i32):
    linalg.yield %value : i32
  } -> !cube
  %once = linalg.transpose ins(%copy : !cube) outs(%y : !cube) permutation = [1, 0, 2]
  %twice = linalg.transpose ins(%once : !cube) outs(%y : !cube) permutation = [0, 2, 1]
  %filled = linalg.fill ins(%e : i32) outs(%row : tensor<?xi32>) -> tensor<?xi32>
  %zero = arith.constant 0 : index
  %size = tensor.dim %filled, %zero : tensor<?xi32>
  return %twice, %size : !cube, index
}"""

TOY = """
struct Pair { var first; var second; }
def main() {
  Pair p = {[1, 2], [[3, 4], [5, 6]]};
  print(p.second);
  print(p.first);
}"""
