"builtin.module"() ({
  "func.func"() <{arg_attrs = [{tensorlab.readonly}, {tensorlab.readonly}, {}, {}], function_type = (memref<4xf32>, memref<4xi32>, memref<6xf32>, memref<2xi32>) -> (), sym_name = "reductions"}> ({
  ^bb0(%x: memref<4xf32>, %n: memref<4xi32>, %floats: memref<6xf32>, %bits: memref<2xi32>):
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (4)>}> ({
    ^bb0(%i: index):
      %v = "affine.load"(%x, %i) <{map = affine_map<(d0) -> (d0)>}> : (memref<4xf32>, index) -> f32
      "loop.reduce"(%v, %floats) <{atomic, kind = 0 : i64, map = affine_map<() -> (0)>}> : (f32, memref<6xf32>) -> ()
      "loop.reduce"(%v, %floats) <{kind = 1 : i64, map = affine_map<() -> (1)>}> : (f32, memref<6xf32>) -> ()
      "loop.reduce"(%v, %floats) <{kind = 2 : i64, map = affine_map<() -> (2)>}> : (f32, memref<6xf32>) -> ()
      "loop.reduce"(%v, %floats) <{kind = 3 : i64, map = affine_map<() -> (3)>}> : (f32, memref<6xf32>) -> ()
      "loop.reduce"(%v, %floats) <{kind = 4 : i64, map = affine_map<() -> (4)>}> : (f32, memref<6xf32>) -> ()
      "loop.reduce"(%v, %floats) <{kind = 5 : i64, map = affine_map<() -> (5)>}> : (f32, memref<6xf32>) -> ()
      %k = "affine.load"(%n, %i) <{map = affine_map<(d0) -> (d0)>}> : (memref<4xi32>, index) -> i32
      "loop.reduce"(%k, %bits) <{kind = 6 : i64, map = affine_map<() -> (0)>}> : (i32, memref<2xi32>) -> ()
      "loop.reduce"(%k, %bits) <{kind = 7 : i64, map = affine_map<() -> (1)>}> : (i32, memref<2xi32>) -> ()
      "affine.yield"() : () -> ()
    }) {loop.label = "elements"} : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<2x2xf32>, memref<2x2xf32>, memref<2x2xf32>) -> (), sym_name = "product"}> ({
  ^bb0(%a: memref<2x2xf32>, %b: memref<2x2xf32>, %c: memref<2x2xf32>):
    "loop.matmul"(%a, %b, %c) ({
      "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
      ^bb0(%i: index):
        "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
        ^bb0(%k: index):
          "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (2)>}> ({
          ^bb0(%j: index):
            %left = "affine.load"(%a, %i, %k) <{map = affine_map<(d0, d1) -> (d0, d1)>}> : (memref<2x2xf32>, index, index) -> f32
            %right = "affine.load"(%b, %k, %j) <{map = affine_map<(d0, d1) -> (d0, d1)>}> : (memref<2x2xf32>, index, index) -> f32
            %term = "arith.mulf"(%left, %right) : (f32, f32) -> f32
            "loop.reduce"(%term, %c, %i, %j) <{kind = 0 : i64, map = affine_map<(d0, d1) -> (d0, d1)>}> : (f32, memref<2x2xf32>, index, index) -> ()
            "affine.yield"() : () -> ()
          }) {loop.vectorize} : () -> ()
          "affine.yield"() : () -> ()
        }) {loop.unroll} : () -> ()
        "affine.yield"() : () -> ()
      }) {loop.parallel} : () -> ()
    }) : (memref<2x2xf32>, memref<2x2xf32>, memref<2x2xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<3xf32>, index, f32) -> (), sym_name = "facts"}> ({
  ^bb0(%x: memref<3xf32>, %at: index, %v: f32):
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %c3 = "arith.constant"() <{value = 3 : index}> : () -> index
    %is_negative = "arith.cmpi"(%at, %c0) <{predicate = 2 : i64}> : (index, index) -> i1
    "loop.assume"(%is_negative) : (i1) -> ()
    %hidden = "loop.unbound"(%is_negative) : (i1) -> i1
    "affine.for"() <{lowerBoundMap = affine_map<() -> (0)>, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = affine_map<() -> (1)>}> ({
    ^bb0(%i: index):
      "loop.no_deps"(%x) : (memref<3xf32>) -> ()
      "scf.if"(%hidden) ({
        %wrapped = "loop.wrap"(%at, %c3) : (index, index) -> index
        "memref.store"(%v, %x, %wrapped) : (f32, memref<3xf32>, index) -> ()
        "scf.yield"() : () -> ()
      }, {
      }) : (i1) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<3x4xi32>, index) -> (), sym_name = "slices"}> ({
  ^bb0(%m: memref<3x4xi32>, %i: index):
    %t = "loop.read_slice"(%m, %i) <{operandSegmentSizes = array<i32: 1, 1, 0, 0>, static_offsets = array<i64: -9223372036854775808, 3>, static_sizes = array<i64: 1, 2>, static_strides = array<i64: 1, -2>}> : (memref<3x4xi32>, index) -> tensor<2xi32>
    "loop.write_slice"(%t, %m, %i) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, static_offsets = array<i64: -9223372036854775808, 0>, static_sizes = array<i64: 2, 1>, static_strides = array<i64: 1, 1>}> : (tensor<2xi32>, memref<3x4xi32>, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (f32, f32) -> f32, sym_name = "intrinsics"}> ({
  ^bb0(%x: f32, %y: f32):
    %norm = "loop.intrinsic"(%x, %y) <{template = "sample_hypot(%, %)"}> : (f32, f32) -> f32
    "loop.eval"(%norm) <{template = "sample_print(%)"}> : (f32) -> ()
    "func.return"(%norm) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{tensorlab.readonly}], function_type = (memref<f32>) -> f32, sym_name = "custom"}> ({
  ^bb0(%x: memref<f32>):
    %y = "memref.alloca"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<f32>
    "loop.custom_grad"() ({
      %before = "loop.mark_version"(%x) : (memref<f32>) -> memref<f32>
      %v = "affine.load"(%x) <{map = affine_map<() -> ()>}> : (memref<f32>) -> f32
      %square = "arith.mulf"(%v, %v) : (f32, f32) -> f32
      "affine.store"(%square, %y) <{map = affine_map<() -> ()>}> : (f32, memref<f32>) -> ()
      "loop.backward"() ({
        %dx = "loop.gradient"(%x) : (memref<f32>) -> memref<f32>
        %dy = "loop.gradient"(%y) : (memref<f32>) -> memref<f32>
        %old = "loop.load_version"(%before) : (memref<f32>) -> f32
        %g = "affine.load"(%dy) <{map = affine_map<() -> ()>}> : (memref<f32>) -> f32
        %part = "arith.mulf"(%g, %old) : (f32, f32) -> f32
        "loop.reduce"(%part, %dx) <{kind = 0 : i64, map = affine_map<() -> ()>}> : (f32, memref<f32>) -> ()
        "flow.yield"() : () -> ()
      }) : () -> ()
      "flow.yield"() : () -> ()
    }) : () -> ()
    %result = "affine.load"(%y) <{map = affine_map<() -> ()>}> : (memref<f32>) -> f32
    "func.return"(%result) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<f32>, sym_name = "narrowed"}> ({
  ^bb0(%a: tensor<2xf32>):
    %b = "stablehlo.convert"(%a) : (tensor<2xf32>) -> tensor<2xbf16>
    %y = "stablehlo.dot_general"(%b, %b) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>}> {tensorlab.narrowed} : (tensor<2xbf16>, tensor<2xbf16>) -> tensor<f32>
    "func.return"(%y) : (tensor<f32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<5xi32>, memref<5xi32>) -> (), sym_name = "library"}> ({
  ^bb0(%keys: memref<5xi32>, %values: memref<5xi32>):
    "loop.routine"() <{name = "by_keys"}> ({
      "loop.sort"(%keys, %values) : (memref<5xi32>, memref<5xi32>) -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

