module attributes {tensorlab.saved = {call = "{'parameters': ('inputs',), 'arguments': ({'x': 0},), 'results': {'y': [0]}, 'dtypes': {}}", format = 1 : i64, stamp = "d4041aee", weights = "model.mlir.safetensors"}} {
  func.func @main(%arg0: tensor<1x16xf32>) -> tensor<1x32xf32> {
    %0 = nn.init {data = dense_resource<fc.weight> : tensor<16x32xf32>} : tensor<16x32xf32> loc("fc/linear")
    %1 = nn.linear %arg0, %0 : tensor<1x32xf32> loc("fc/linear")
    return %1 : tensor<1x32xf32> loc("fc/linear")
  } loc("fc/linear")
} loc("fc/linear")
