// A layer for native code.
func.func @native(%x: tensor<1x2xf32>, %w: tensor<2x2xf32>) -> tensor<1x2xf32> {
  %y = stablehlo.composite "tensorlab.native" %x, %w {decomposition = @product_0} : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
func.func private @product_0(%x: tensor<1x2xf32>, %w: tensor<2x2xf32>) -> tensor<1x2xf32> {
  %p = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %y = stablehlo.negate %p : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// An index out of range is clamped, and gets no gradient.
func.func @promised(%x: tensor<3xf32>, %i: tensor<2x1xi32>) -> tensor<2xf32> {
  %y = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}> {tensorlab.promise_in_bounds} : (tensor<3xf32>, tensor<2x1xi32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// The composite's name gives it the derivative of JAX's function.
func.func @stopped(%x: tensor<f32>) -> tensor<f32> {
  %same = stablehlo.composite "jax.lax.stop_gradient" %x {decomposition = @stop_gradient_0} : (tensor<f32>) -> tensor<f32>
  %y = stablehlo.multiply %x, %same : tensor<f32>
  return %y : tensor<f32>
}
func.func private @stop_gradient_0(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}

func.func @named_loops(%x: tensor<2x3xf32>, %start: tensor<2xf32>) -> tensor<2xf32> {
  %sums = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>], iterator_types = ["parallel", "reduction"]} ins(%x : tensor<2x3xf32>) outs(%start : tensor<2xf32>) attrs = {loop.names = ["row", "column"]} {
  ^bb0(%in: f32, %out: f32):
    %sum = arith.addf %out, %in : f32
    linalg.yield %sum : f32
  } -> tensor<2xf32>
  return %sums : tensor<2xf32>
}

func.func @scaled(%values: tensor<2x2xi8>, %scales: tensor<2x1xf32>) -> tensor<2x2xf32> {
  %y = nn.dequantize %values, %scales : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
