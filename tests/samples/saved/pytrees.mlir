module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32, tensorlab.saved = {call = "{'parameters': ('pair', 'rest', 'key'), 'arguments': ({None: ('__main__', 'Pair', None), 'first': 0, 'second': 0}, {1: {None: ('collections', 'OrderedDict', ('b', 'a')), 'b': 0, 'a': ()}, 3: {None: ('__main__', 'State', ('in',)), 'value': 0}}, 0), 'results': {None: ('tensorlab.frontends.networks.outputs', 'Outputs', ('total', 'state', 'parts', 'key')), 'total': 0, 'state': {None: ('__main__', 'State', ('out',)), 'value': 0}, 'parts': [None, (0,)], 'key': 0}, 'dtypes': {3: 'key<fry>'}}", format = 1 : i64}} {
  func.func public @main(%first: tensor<2xf32>, %second: tensor<2xf32>, %rest_1_b: tensor<2xf32>, %rest_3_value: tensor<2xf32>, %key: tensor<2xui32>) -> (tensor<2xf32> {jax.result_info = "result['total']"}, tensor<2xf32> {jax.result_info = "result['state'].value"}, tensor<2xf32> {jax.result_info = "result['parts'][1][0]"}, tensor<2xui32> {jax.result_info = "result['key']"}) {
    %0 = stablehlo.add %first, %second : tensor<2xf32> loc("jit(f)/add"("model.py":24:25 to :47))
    %cst = stablehlo.constant dense<2.000000e+00> : tensor<f32> loc(unknown)
    %1 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2xf32> loc("jit(f)/mul"("model.py":24:61 to :76))
    %2 = stablehlo.multiply %1, %rest_3_value : tensor<2xf32> loc("jit(f)/mul"("model.py":24:61 to :76))
    return %0, %2, %rest_1_b, %key : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xui32> loc("jit(f)"("model.py":26:5 to :101))
  } loc(unknown)
} loc(unknown)
