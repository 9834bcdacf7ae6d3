module attributes {tensorlab.saved = {call = "{'parameters': ('inputs',), 'arguments': ({'x': 0},), 'results': {'y': [0]}, 'dtypes': {}}", format = 1 : i64, stamp = "66b2e458", weights = "q4s.mlir.safetensors"}} {
  func.func @main(%arg0: tensor<1x16xf32>) -> tensor<1x32xf32> {
    %0 = nn.init {data = dense_resource<fc.weight.values> : tensor<16x32xi8>} : tensor<16x32xi8> loc("fc/linear"("saved/model.mlir":4:10))
    %1 = nn.init {data = dense_resource<fc.weight.scales> : tensor<2x32xf32>} : tensor<2x32xf32> loc("fc/linear"("saved/model.mlir":4:10))
    %2 = nn.dequantize %0, %1 : tensor<16x32xf32> loc("fc/linear"("saved/model.mlir":4:10))
    %3 = nn.linear %arg0, %2 : tensor<1x32xf32> loc("fc/linear")
    return %3 : tensor<1x32xf32> loc("fc/linear")
  } loc("fc/linear")
} loc("fc/linear")
