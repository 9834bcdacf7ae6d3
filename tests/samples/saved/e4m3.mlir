module attributes {tensorlab.saved = {call = "{'parameters': ('inputs',), 'arguments': ({'x': 0},), 'results': {'y': [0]}, 'dtypes': {}}", format = 1 : i64, stamp = "2edd3bf0", weights = "e4m3.mlir.safetensors"}} {
  func.func @main(%arg0: tensor<1x16xf32>) -> tensor<1x32xf32> {
    %0 = stablehlo.constant dense_resource<fc.weight.values> : tensor<16x32xf8E4M3FN> loc("fc/linear"("saved/model.mlir":4:10))
    %1 = nn.init {data = dense_resource<fc.weight.scales> : tensor<1xf32>} : tensor<1xf32> loc("fc/linear"("saved/model.mlir":4:10))
    %2 = nn.dequantize %0, %1 : tensor<16x32xf32> loc("fc/linear"("saved/model.mlir":4:10))
    %3 = nn.linear %arg0, %2 : tensor<1x32xf32> loc("fc/linear")
    return %3 : tensor<1x32xf32> loc("fc/linear")
  } loc("fc/linear")
} loc("fc/linear")
