"builtin.module"() ({
  "func.func"() <{function_type = (memref<2x3xf32>, memref<2x3xf32>, memref<2x2xf32>) -> (), sym_name = "product"}> ({
  ^bb0(%a: memref<2x3xf32>, %b: memref<2x3xf32>, %c: memref<2x2xf32>):
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %left = "tile.load"(%a, %c0, %c0) <{operandSegmentSizes = array<i32: 1, 2, 0, 0>, static_valid = array<i64: 2, 3>}> : (memref<2x3xf32>, index, index) -> !tile.tile<4x4xf32, left>
    %loaded = "tile.load"(%b, %c0, %c0) <{operandSegmentSizes = array<i32: 1, 2, 0, 0>, static_valid = array<i64: 2, 3>}> : (memref<2x3xf32>, index, index) -> !tile.tile<4x4xf32, vec>
    %turned = "tile.transpose"(%loaded) <{dims = array<i64: 1, 0>}> : (!tile.tile<4x4xf32, vec>) -> !tile.tile<4x4xf32, vec>
    %right = "tile.copy"(%turned) : (!tile.tile<4x4xf32, vec>) -> !tile.tile<4x4xf32, right>
    %ones = "tile.full"() <{operandSegmentSizes = array<i32: 0, 0>, static_valid = array<i64: 2, 2>, value = 1.000000e+00 : f32}> : () -> !tile.tile<4x4xf32, acc>
    %sum = "tile.matmul"(%left, %right, %ones) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> : (!tile.tile<4x4xf32, left>, !tile.tile<4x4xf32, right>, !tile.tile<4x4xf32, acc>) -> !tile.tile<4x4xf32, acc>
    "tile.store"(%sum, %c, %c0, %c0) : (!tile.tile<4x4xf32, acc>, memref<2x2xf32>, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<3x2xi32>, index, memref<3x2xi1>) -> (), sym_name = "rows"}> ({
  ^bb0(%m: memref<3x2xi32>, %n: index, %is_top: memref<3x2xi1>):
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %t = "tile.load"(%m, %c0, %c0, %n) <{operandSegmentSizes = array<i32: 1, 2, 1, 0>, static_valid = array<i64: -9223372036854775808, 2>}> : (memref<3x2xi32>, index, index, index) -> !tile.tile<4x2xi32, vec>
    %top = "tile.reduce"(%t) <{axes = array<i64: 1>, kind = 2 : i64}> : (!tile.tile<4x2xi32, vec>) -> !tile.tile<4xi32, vec>
    %wide = "tile.broadcast"(%top, %n) <{dims = array<i64: 0>, operandSegmentSizes = array<i32: 1, 1, 0>, static_valid = array<i64: -9223372036854775808, 2>}> : (!tile.tile<4xi32, vec>, index) -> !tile.tile<4x2xi32, vec>
    %less = "tile.map"(%t, %wide) <{function = "arith.subi", operandSegmentSizes = array<i32: 2, 0>}> : (!tile.tile<4x2xi32, vec>, !tile.tile<4x2xi32, vec>) -> !tile.tile<4x2xi32, vec>
    %same = "tile.map"(%t, %wide) <{function = "arith.cmpi", operandSegmentSizes = array<i32: 2, 0>}> {predicate = 0 : i64} : (!tile.tile<4x2xi32, vec>, !tile.tile<4x2xi32, vec>) -> !tile.tile<4x2xi1, vec>
    "tile.store"(%less, %m, %c0, %c0) : (!tile.tile<4x2xi32, vec>, memref<3x2xi32>, index, index) -> ()
    "tile.store"(%same, %is_top, %c0, %c0) : (!tile.tile<4x2xi1, vec>, memref<3x2xi1>, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<4xi32>, memref<1x2xi32>) -> (), sym_name = "storage"}> ({
  ^bb0(%x: memref<4xi32>, %y: memref<1x2xi32>):
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %c2 = "arith.constant"() <{value = 2 : index}> : () -> index
    %vec = "tile.memory"() : () -> memref<32xi8, "vec">
    %a = "tile.alloc"(%vec) <{address = 8 : i64}> : (memref<32xi8, "vec">) -> !tile.memref<2xi32, vec>
    %b = "tile.offset"(%a, %c2) : (!tile.memref<2xi32, vec>, index) -> !tile.memref<2xi32, vec>
    %own = "tile.alloc"() : () -> !tile.memref<1x2xi32, vec>
    "tile.load"(%x, %c0, %a) <{operandSegmentSizes = array<i32: 1, 1, 0, 1>}> : (memref<4xi32>, index, !tile.memref<2xi32, vec>) -> ()
    "tile.load"(%x, %c2, %b) <{operandSegmentSizes = array<i32: 1, 1, 0, 1>}> : (memref<4xi32>, index, !tile.memref<2xi32, vec>) -> ()
    "tile.reshape"(%b, %own) : (!tile.memref<2xi32, vec>, !tile.memref<1x2xi32, vec>) -> ()
    "tile.store"(%a, %x, %c2) : (!tile.memref<2xi32, vec>, memref<4xi32>, index) -> ()
    "tile.store"(%b, %x, %c0) : (!tile.memref<2xi32, vec>, memref<4xi32>, index) -> ()
    "tile.store"(%own, %y, %c0, %c0) : (!tile.memref<1x2xi32, vec>, memref<1x2xi32>, index, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
