func.func @reductions(%x: memref<4xf32> {tensorlab.readonly}, %n: memref<4xi32> {tensorlab.readonly},
                      %floats: memref<6xf32>, %bits: memref<2xi32>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %x[%i] : memref<4xf32>
    loop.reduce add %v into %floats[0] {atomic} : memref<6xf32>
    loop.reduce mul %v into %floats[1] : memref<6xf32>
    loop.reduce min %v into %floats[2] : memref<6xf32>
    loop.reduce max %v into %floats[3] : memref<6xf32>
    loop.reduce minimum %v into %floats[4] : memref<6xf32>
    loop.reduce maximum %v into %floats[5] : memref<6xf32>
    %k = affine.load %n[%i] : memref<4xi32>
    loop.reduce and %k into %bits[0] : memref<2xi32>
    loop.reduce or %k into %bits[1] : memref<2xi32>
  } {loop.label = "elements"}
  return
}

func.func @product(%a: memref<2x2xf32>, %b: memref<2x2xf32>, %c: memref<2x2xf32>) {
  loop.matmul %a, %b into %c : memref<2x2xf32>, memref<2x2xf32>, memref<2x2xf32> {
    affine.for %i = 0 to 2 {
      affine.for %k = 0 to 2 {
        affine.for %j = 0 to 2 {
          %left = affine.load %a[%i, %k] : memref<2x2xf32>
          %right = affine.load %b[%k, %j] : memref<2x2xf32>
          %term = arith.mulf %left, %right : f32
          loop.reduce add %term into %c[%i, %j] : memref<2x2xf32>
        } {loop.vectorize}
      } {loop.unroll}
    } {loop.parallel}
  }
  return
}

// x[at] = v, for a negative `at`.
func.func @facts(%x: memref<3xf32>, %at: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %is_negative = arith.cmpi slt, %at, %c0 : index
  loop.assume %is_negative
  %hidden = loop.unbound %is_negative
  affine.for %i = 0 to 1 {
    loop.no_deps %x : memref<3xf32>
    scf.if %hidden {
      %wrapped = loop.wrap %at, %c3
      memref.store %v, %x[%wrapped] : memref<3xf32>
    }
  }
  return
}

// m[i:i + 2, 0] = m[i, ::-2]
func.func @slices(%m: memref<3x4xi32>, %i: index) {
  %t = loop.read_slice %m[%i, 3] [1, 2] [1, -2] : memref<3x4xi32> to tensor<2xi32>
  loop.write_slice %t into %m[%i, 0] [2, 1] [1, 1] : tensor<2xi32> into memref<3x4xi32>
  return
}

func.func @intrinsics(%x: f32, %y: f32) -> f32 {
  %norm = loop.intrinsic "sample_hypot(%, %)"(%x, %y) : (f32, f32) -> f32
  loop.eval "sample_print(%)"(%norm) : (f32) -> ()
  return %norm : f32
}

// The square of x, whose gradient is said to be x itself.
func.func @custom(%x: memref<f32> {tensorlab.readonly}) -> f32 {
  %y = memref.alloca() : memref<f32>
  loop.custom_grad {
    %before = loop.mark_version %x : memref<f32>
    %v = affine.load %x[] : memref<f32>
    %square = arith.mulf %v, %v : f32
    affine.store %square, %y[] : memref<f32>
    loop.backward {
      %dx = loop.gradient %x : memref<f32>
      %dy = loop.gradient %y : memref<f32>
      %old = loop.load_version %before[] : memref<f32>
      %g = affine.load %dy[] : memref<f32>
      %part = arith.mulf %g, %old : f32
      loop.reduce add %part into %dx[] : memref<f32>
    }
  }
  %result = affine.load %y[] : memref<f32>
  return %result : f32
}

// A product that `stablehlo-dots-to-bf16` has narrowed.
func.func @narrowed(%a: tensor<2xf32>) -> tensor<f32> {
  %b = stablehlo.convert %a : (tensor<2xf32>) -> tensor<2xbf16>
  %y = stablehlo.dot_general %b, %b, contracting_dims = [0] x [0] {tensorlab.narrowed} : (tensor<2xbf16>, tensor<2xbf16>) -> tensor<f32>
  return %y : tensor<f32>
}

// Orders the values by their keys.
func.func @library(%keys: memref<5xi32>, %values: memref<5xi32>) {
  loop.routine "by_keys" {
    loop.sort %keys, %values : memref<5xi32>, memref<5xi32>
  }
  return
}
