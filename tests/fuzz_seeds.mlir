module {
  func.func @main(%x: tensor<2x2xf32>, %n: index) -> memref<2x2xf32> {
    %c0 = arith.constant 0 : index
    %vec = tile.memory : memref<256xi8, "vec">
    %first = tile.alloc %vec at 32 : !tile.memref<4x4xf32, vec>
    %moved = tile.offset %first[%n] : !tile.memref<4x4xf32, vec>
    %a = tile.load %x[%c0, %c0] valid [%n, 2] : !tile.tile<4x4xf32, left>
    %flipped = tile.transpose %a dims [1, 0] : !tile.tile<4x4xf32, left>
    %b = tile.copy %flipped : !tile.tile<4x4xf32, right>
    %ones = tile.full(1.000000e+00 : f32) valid [2, 2] : !tile.tile<4x4xf32, acc>
    %c = tile.matmul %a, %b plus %ones : !tile.tile<4x4xf32, acc>
    tile.copy %c into %moved
    %least = tile.reduce min %moved axes [1] : !tile.tile<4xf32, vec>
    %column = tile.reshape %least : !tile.tile<4x1xf32, vec>
    %spread = tile.broadcast %column dims [0, 1] valid [2, %n] : !tile.tile<4x4xf32, vec>
    tile.map arith.subf(%moved, %spread) into %moved
    %y = memref.alloc() : memref<2x2xf32>
    tile.store %moved, %y[%c0, %c0] : memref<2x2xf32>
    return %y : memref<2x2xf32>
  }
}
// -----
module {
  func.func @main(%n: index) -> index {
    %c0 = arith.constant 0 : index
    %down = arith.constant -1 : index
    %result = flow.scope -> (index) {
      %sum = flow.for %i = %n to %c0 step %down iter_args(%s = %c0) -> (index) {
        %odd = arith.index_cast %i : index to i1
        flow.if %odd {
          flow.continue %s : index
        }
        %more = arith.addi %s, %i : index
        flow.yield %more : index
      }
      %again = flow.loop iter_args(%t = %sum) -> (index) {
        flow.break %t : index
      }
      flow.return %again : index
    }
    return %result : index
  }
}
// -----
module {
  func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) {
    check.expect_eq %x, %y : tensor<3xf32>
    check.expect_eq_const %x, dense<1.000000e+00> : tensor<3xf32>
    check.expect_almost_eq %x, %y, tolerance = 1.000000e-01 : tensor<3xf32>
    check.expect_almost_eq_const %x, dense<1.000000e+00> : tensor<3xf32>
    check.expect_close %x, %y, max_ulp_difference = 2 : tensor<3xf32>, tensor<3xf32>
    return
  }
}
// -----
module {
  func.func @main(%i: index, %n: index) -> (index, i1) {
    %c = arith.cmpi slt, %i, %n : index
    loop.assume %c
    %hidden = loop.unbound %c
    %at = loop.wrap %i, %n
    return %at, %hidden : index, i1
  }
}
// -----
module {
  sdy.mesh @m = <["a"=8, "b"=2, "c"=2, "d"=2]>
  sdy.mesh @one = <[], device_ids=[3]>
  func.func @main(%x: tensor<8x4xf32> {sdy.sharding = #sdy.sharding<@m, [{"b", "c"}, {?}]>}) -> tensor<8x4xf32> {
    %0 = sdy.sharding_constraint %x <@m, [{"a":(2)4, ?}p1, {}], replicated={"b"}> : tensor<8x4xf32>
    %1 = sdy.reshard %0 <@m, [{}, {"c"}]> : tensor<8x4xf32>
    sdy.sharding_group %1 group_id=2 : tensor<8x4xf32>
    return %1 : tensor<8x4xf32>
  }
}
// -----
module {
  func.func @main(%x: tensor<2x3xf32>, %v: tensor<3xf32>, %c: tensor<2x1xf32>) -> (tensor<2x3xf32>, tensor<2x2xi32>) {
    %d = chlo.broadcast_subtract %x, %v {broadcast_dimensions = array<i64: 1>} : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %less = chlo.broadcast_compare %c, %v {comparison_direction = #chlo<comparison_direction LT>} : (tensor<2x1xf32>, tensor<3xf32>) -> tensor<2x3xi1>
    %k = "chlo.constant_like"(%v) <{value = 2.000000e+00 : f32}> : (tensor<3xf32>) -> tensor<3xf32>
    %r = chlo.broadcast_select %less, %k, %d : (tensor<2x3xi1>, tensor<3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %top:2 = chlo.top_k(%r, k = 2) : tensor<2x3xf32> -> (tensor<2x2xf32>, tensor<2x2xi32>)
    return %r, %top#1 : tensor<2x3xf32>, tensor<2x2xi32>
  }
}
// -----
module {
  func.func private @twice(%x: index) -> index attributes {flow.kind = "helper"} {
    %y = arith.addi %x, %x : index
    return %y : index
  }
  func.func @main(%n: index, %x: f32) -> (index, index, index, index, index, i1, f32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> (index) {
      %more = arith.addi %s, %i : index
      scf.yield %more : index
    }
    %power = scf.while (%p = %c1) : (index) -> index {
      %small = arith.cmpi slt, %p, %n : index
      scf.condition(%small) %p : index
    } do {
    ^bb0(%q: index):
      %next = func.call @twice(%q) : (index) -> index
      scf.yield %next : index
    }
    %modulo = affine.apply affine_map<()[s0] -> ((-s0) mod 3)>()[%n]
    %large = affine.if affine_set<()[s0] : (s0 - 4 >= 0)>()[%n] -> (index) {
      affine.yield %c1 : index
    } else {
      affine.yield %c0 : index
    }
    %pair = flow.tuple(%sum, %x) : index, f32
    %first = flow.section vector -> (index) {
      %item = flow.item %pair[0] : tuple<index, f32>
      flow.yield %item : index
    }
    %same = arith.cmpf oeq, %x, %x : f32
    cf.assert %same, "a number"
    loop.assume %same
    %hidden = loop.unbound %same
    %picked = scf.if %hidden -> (index) {
      scf.yield %n : index
    } else {
      scf.yield %c0 : index
    }
    %start = flow.token
    %cube, %done = flow.ordered after(%start : !flow.token) -> (f32, !flow.write_token) {
      loop.eval "note(%)"(%x) : (f32) -> ()
      %y = loop.intrinsic "cube(%)"(%x) : (f32) -> f32
      flow.yield %y : f32
    }
    return %first, %power, %modulo, %large, %picked, %hidden, %cube : index, index, index, index, index, i1, f32
  }
}
// -----
module {
  func.func @k(%x: memref<4xf64> {tensorlab.readonly}, %y: memref<4xf64>) {
    loop.custom_grad {
      %v = loop.mark_version %x : memref<4xf64>
      %0 = arith.constant 0 : index
      %1 = arith.constant 4 : index
      %2 = arith.constant 1 : index
      scf.for %i = %0 to %1 step %2 {
        %3 = memref.load %x[%i] : memref<4xf64>
        %4 = memref.load %x[%i] : memref<4xf64>
        %5 = arith.mulf %3, %4 : f64
        memref.store %5, %y[%i] : memref<4xf64>
      }
      loop.backward {
        %dx = loop.gradient %x : memref<4xf64>
        %dy = loop.gradient %y : memref<4xf64>
        %6 = arith.constant 0 : index
        %7 = arith.constant 4 : index
        %8 = arith.constant 1 : index
        scf.for %i = %6 to %7 step %8 {
          %9 = memref.load %dx[%i] : memref<4xf64>
          %10 = memref.load %dy[%i] : memref<4xf64>
          %11 = loop.load_version %v[%i] : memref<4xf64>
          %12 = arith.mulf %10, %11 : f64
          %13 = arith.addf %9, %12 : f64
          memref.store %13, %dx[%i] : memref<4xf64>
        }
      }
    }
    return
  }
}
// -----
module {
  func.func @main(%m: memref<3x4xi32>, %i: index) {
    %t = loop.read_slice %m[%i, 3] [1, 2] [1, -2] : memref<3x4xi32> to tensor<2xi32>
    loop.write_slice %t into %m[%i, 0] [2, 1] [1, 1] : tensor<2xi32> into memref<3x4xi32>
    return
  }
}
// -----
module {
  func.func @main(%a: memref<2x2xf32>, %b: memref<2x2xf32>, %c: memref<2x2xf32>) {
    loop.matmul %a, %b into %c : memref<2x2xf32>, memref<2x2xf32>, memref<2x2xf32> {
      affine.for %i = 0 to 2 {
        loop.no_deps %c : memref<2x2xf32>
        affine.for %j = 0 to 2 {
          affine.for %k = 0 to 2 {
            %x = affine.load %a[%i, %k] : memref<2x2xf32>
            %y = affine.load %b[%k, %j] : memref<2x2xf32>
            %p = arith.mulf %x, %y : f32
            loop.reduce add %p into %c[%i, %j] : memref<2x2xf32>
          } {loop.unroll}
        } {loop.label = "columns", loop.vectorize}
      } {loop.parallel}
    }
    return
  }
}
// -----
module {
  func.func @main(%m: tensor<2x3xf32>, %c: tensor<2xf32>) -> tensor<2xf32> {
    %r:2 = chlo.scan(%m) inits (%c) dimension=1 attributes {is_reverse = true} {
    ^bb0(%row: tensor<2xf32>, %carry: tensor<2xf32>):
      %sum = chlo.erf %row : tensor<2xf32> -> tensor<2xf32>
      stablehlo.return %carry, %sum : tensor<2xf32>, tensor<2xf32>
    } : (tensor<2x3xf32>, tensor<2xf32>) -> (tensor<2x3xf32>, tensor<2xf32>)
    return %r#1 : tensor<2xf32>
  }
}
// -----
module {
  func.func @main(%arg0: tensor<6xi32>) -> tensor<3xi32> {
    %0 = nn.slice %arg0 {ranges = [:20:2]} : tensor<3xi32>
    return %0 : tensor<3xi32>
  }
}
// -----
module {
  sdy.mesh @mesh = <["i"=8]>
  func.func @main(%x: tensor<8x4xf32>) -> tensor<8x4xf32> {
    %0 = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"i"}, {}]>] out_shardings=[<@mesh, [{"i"}, {}]>] manual_axes={"i"} (%a: tensor<1x4xf32>) {
      %r = "stablehlo.collective_broadcast"(%a) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[3, 1], [6, 7]]> : tensor<2x2xi64>}> : (tensor<1x4xf32>) -> tensor<1x4xf32>
      sdy.return %r : tensor<1x4xf32>
    } : (tensor<8x4xf32>) -> tensor<8x4xf32>
    return %0 : tensor<8x4xf32>
  }
}
// -----
module {
  func.func @main(%x: tensor<1x3xf32>) -> tensor<1x3xf32> {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    %y = scf.for %i = %zero to %two step %one iter_args(%h = %x) -> (tensor<1x3xf32>) {
      %a = nn.silu %h : tensor<1x3xf32>
      %b = nn.silu %a : tensor<1x3xf32>
      %q = nn.quantize %b : !nn.quantized<tensor<1x3xf32>, "q8s", tensor<1xf32>>
      nn.drop %b
      %c = nn.dequantize %q : tensor<1x3xf32>
      nn.drop %q
      scf.yield %c : tensor<1x3xf32>
    }
    return %y : tensor<1x3xf32>
  }
}
// -----
module {
  func.func @main(%arg0: tensor<3x2x6xf32>, %arg1: tensor<1x2x1xf32>, %arg2: tensor<1xf32>) -> tensor<3x1x3xf32> {
    %0 = nn.conv %arg0, %arg1, %arg2 {stride = [2], padding = [0], dilation = [1]} : tensor<3x1x3xf32>
    return %0 : tensor<3x1x3xf32>
  }
}
// -----
module {
  func.func @main(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) {
    %0:3 = nn.layer_norm %arg0, %arg1 {eps = 0.1} : tensor<4xf32>, tensor<1xf32>, tensor<1xf32>
    return %0#0, %0#1, %0#2 : tensor<4xf32>, tensor<1xf32>, tensor<1xf32>
  }
}
// -----
module {
  func.func @main(%x: tensor<4x4xf32>, %y: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
    %0 = nn.permute %y {axes = [1, 0]} : tensor<4x4xf32>
    %1 = nn.matmul %y, %0 : tensor<4x4xf32>
    %2 = nn.mul %1, 0.25 : tensor<4x4xf32>
    %3:2 = nn.fused elementwise {
      %4 = nn.add %x, %x : tensor<4x4xf32>
      %5 = nn.gt %4, 0 : tensor<4x4xi1>
      %6 = nn.where %4, %5, 0.5 : tensor<4x4xf32>
      %7 = nn.add %6, %4 : tensor<4x4xf32>
      nn.yield %6, %7 : tensor<4x4xf32>, tensor<4x4xf32>
    } : tensor<4x4xf32>, tensor<4x4xf32>
    return %3#1, %3#0 : tensor<4x4xf32>, tensor<4x4xf32>
  }
}
// -----
func.func @structured(%a: tensor<2x3xf32>, %b: tensor<3x2xf32>, %c: tensor<2x2xf32>, %v: tensor<2xf32>, %x: f32) -> tensor<2xf32> {
  %0 = linalg.fill ins(%x : f32) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%b : tensor<3x2xf32>) permutation = [1, 0]
  %2 = linalg.matmul ins(%a, %1 : tensor<2x3xf32>, tensor<3x2xf32>) outs(%0 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = linalg.elementwise kind=#linalg.elementwise_kind<exp> ins(%2 : tensor<2x2xf32>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %4 = linalg.reduce { arith.addf } ins(%3 : tensor<2x2xf32>) outs(%v : tensor<2xf32>) dimensions = [1]
  %5 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]} ins(%b : tensor<3x2xf32>) outs(%4 : tensor<2xf32>) {
  ^bb0(%e: f32, %o: f32):
    %s = arith.maximumf %e, %o : f32
    linalg.yield %s : f32
  } -> tensor<2xf32>
  return %5 : tensor<2xf32>
}
// -----
func.func @windows(%x: tensor<1x7x2xf32>, %k: tensor<2x2x3xf32>, %y: tensor<1x3x3xf32>, %p: tensor<1x3x2x2xf32>, %z: f32) -> tensor<1x3x2x2xf32> {
  %0 = linalg.conv_1d_nwc_wcf {dilations = dense<2> : tensor<1xi64>, strides = dense<2> : tensor<1xi64>} ins(%x, %k : tensor<1x7x2xf32>, tensor<2x2x3xf32>) outs(%y : tensor<1x3x3xf32>) -> tensor<1x3x3xf32>
  %1 = linalg.softmax dimension(2) ins(%0 : tensor<1x3x3xf32>) outs(%y : tensor<1x3x3xf32>) -> tensor<1x3x3xf32>
  %2 = linalg.pack %1 padding_value(%z : f32) inner_dims_pos = [2] inner_tiles = [2] into %p : tensor<1x3x3xf32> -> tensor<1x3x2x2xf32>
  return %2 : tensor<1x3x2x2xf32>
}
// -----
func.func @vectors(%m: memref<?x4xf32>, %i: index, %x: f32) -> f32 {
  %mask = vector.create_mask %i, %i : vector<2x4xi1>
  %0 = vector.mask %mask { vector.transfer_read %m[%i, %i], %x {in_bounds = [false, true]} : memref<?x4xf32>, vector<2x4xf32> } : vector<2x4xi1> -> vector<2x4xf32>
  %1 = vector.extract %0[1] : vector<4xf32> from vector<2x4xf32>
  %2 = vector.shuffle %1, %1 [0, 7] : vector<4xf32>, vector<4xf32>
  %3 = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"], kind = #vector.kind<add>} %0, %1, %2 : vector<2x4xf32>, vector<4xf32> into vector<2xf32>
  %4 = vector.insert_strided_slice %3, %1 {offsets = [1], strides = [1]} : vector<2xf32> into vector<4xf32>
  vector.store %4, %m[%i, %i] : memref<?x4xf32>, vector<4xf32>
  %5 = vector.reduction <mul>, %4, %x : vector<4xf32> into f32
  return %5 : f32
}
// -----
func.func @views(%t: tensor<6xf32>, %i: index, %x: f32) -> tensor<8xf32> {
  %m = bufferization.to_buffer %t read_only : tensor<6xf32> to memref<6xf32>
  %0 = bufferization.clone %m : memref<6xf32> to memref<6xf32>
  %1 = memref.expand_shape %0 [[0, 1]] output_shape [2, 3] : memref<6xf32> into memref<2x3xf32>
  %2 = memref.subview %1[1, %i] [1, 2] [1, 1] : memref<2x3xf32> to memref<2xf32, strided<[1], offset: ?>>
  %old = memref.atomic_rmw addf %x, %2[%i] : (f32, memref<2xf32, strided<[1], offset: ?>>) -> f32
  %3 = bufferization.to_tensor %0 restrict writable : memref<6xf32> to tensor<6xf32>
  %4 = tensor.pad %3 low[1] high[1] {
  ^bb0(%j: index):
    tensor.yield %old : f32
  } : tensor<6xf32> to tensor<8xf32>
  %5 = scf.forall (%j) in (3) shared_outs(%s = %4) -> (tensor<8xf32>) {
    %part = tensor.extract_slice %t[%j] [1] [1] : tensor<6xf32> to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %s[%j] [1] [1] : tensor<1xf32> into tensor<8xf32>
    }
  }
  return %5 : tensor<8xf32>
}
// -----
func.func @scalars(%i: index, %x: f32) -> f32 {
  %two = index.constant 2
  %0:2 = affine.delinearize_index %i into (2, 3) : index, index
  %1 = index.ceildivs %0#1, %two
  %less = index.cmp ult(%1, %two)
  %flag = index.casts %1 : index to i32
  %z = complex.constant [0.5 : f32, -1.0 : f32] : complex<f32>
  %w = complex.mul %z, %z fastmath<nnan> : complex<f32>
  %y = complex.abs %w : complex<f32>
  cf.switch %flag : i32, [default: ^done(%x : f32), 7: ^done(%y : f32)]
^done(%result: f32):
  return %result : f32
}
// -----
acme.kernel @foreign(%p: !acme.ptr<f32> {acme.align = 16 : i32}, %n: i32) attributes {inline = false} {
  %w = arith.constant dense_resource<weights> : tensor<2xf32>
  %x, %ok = acme.load %p[%n] {cache = 1 : i32} : tensor<2xf32>, i1
  %y = acme.if %ok (%a = %x) -> tensor<2xf32> {
    %sum = arith.addf %x, %w : tensor<2xf32>
    acme.yield %sum : tensor<2xf32>
  }
  acme.br ^next(%y : tensor<2xf32>)
^next(%z: tensor<2xf32>):
  acme.call @foreign(%p, %n) : (!acme.ptr<f32>, i32) -> ()
  acme.return
}
{-# dialect_resources: {builtin: {weights: "0x040000000000803F00000040"}} #-}
