"builtin.module"() ({
  "func.func"() <{function_type = (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>, sym_name = "native"}> ({
  ^bb0(%x: tensor<1x2xf32>, %w: tensor<2x2xf32>):
    %y = "stablehlo.composite"(%x, %w) <{decomposition = @product_0, name = "tensorlab.native"}> : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
    "func.return"(%y) : (tensor<1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>, sym_name = "product_0", sym_visibility = "private"}> ({
  ^bb0(%x: tensor<1x2xf32>, %w: tensor<2x2xf32>):
    %p = "stablehlo.dot_general"(%x, %w) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]}> : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
    %y = "stablehlo.negate"(%p) : (tensor<1x2xf32>) -> tensor<1x2xf32>
    "func.return"(%y) : (tensor<1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3xf32>, tensor<2x1xi32>) -> tensor<2xf32>, sym_name = "promised"}> ({
  ^bb0(%x: tensor<3xf32>, %i: tensor<2x1xi32>):
    %y = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}> {tensorlab.promise_in_bounds} : (tensor<3xf32>, tensor<2x1xi32>) -> tensor<2xf32>
    "func.return"(%y) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<f32>) -> tensor<f32>, sym_name = "stopped"}> ({
  ^bb0(%x: tensor<f32>):
    %same = "stablehlo.composite"(%x) <{decomposition = @stop_gradient_0, name = "jax.lax.stop_gradient"}> : (tensor<f32>) -> tensor<f32>
    %y = "stablehlo.multiply"(%x, %same) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "func.return"(%y) : (tensor<f32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<f32>) -> tensor<f32>, sym_name = "stop_gradient_0", sym_visibility = "private"}> ({
  ^bb0(%x: tensor<f32>):
    "func.return"(%x) : (tensor<f32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2xf32>, sym_name = "named_loops"}> ({
  ^bb0(%x: tensor<2x3xf32>, %start: tensor<2xf32>):
    %sums = "linalg.generic"(%x, %start) <{indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<reduction>], operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%in: f32, %out: f32):
      %sum = "arith.addf"(%out, %in) : (f32, f32) -> f32
      "linalg.yield"(%sum) : (f32) -> ()
    }) {loop.names = ["row", "column"]} : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2xf32>
    "func.return"(%sums) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2xi8>, tensor<2x1xf32>) -> tensor<2x2xf32>, sym_name = "scaled"}> ({
  ^bb0(%values: tensor<2x2xi8>, %scales: tensor<2x1xf32>):
    %y = "nn.dequantize"(%values, %scales) : (tensor<2x2xi8>, tensor<2x1xf32>) -> tensor<2x2xf32>
    "func.return"(%y) : (tensor<2x2xf32>) -> ()
  }) : () -> ()
}) : () -> ()
