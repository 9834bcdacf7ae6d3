"builtin.module"() ({
  "toy.func"() <{arg_attrs = [{sample.note}], function_type = (!toy.struct<tensor<*xf64>, tensor<*xf64>>) -> tensor<*xf64>, res_attrs = [{sample.note}], sym_name = "square_first", sym_visibility = "private"}> ({
  ^bb0(%pair: !toy.struct<tensor<*xf64>, tensor<*xf64>>):
    %first = "toy.struct_access"(%pair) <{index = 0 : i64}> : (!toy.struct<tensor<*xf64>, tensor<*xf64>>) -> tensor<*xf64>
    %square = "toy.mul"(%first, %first) : (tensor<*xf64>, tensor<*xf64>) -> tensor<*xf64>
    "toy.return"(%square) : (tensor<*xf64>) -> ()
  }) : () -> ()
  "toy.func"() <{function_type = () -> (), sym_name = "main"}> ({
    %pair = "toy.struct_constant"() <{value = [dense<[[1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00]]> : tensor<2x2xf64>, dense<0.000000e+00> : tensor<f64>]}> : () -> !toy.struct<tensor<*xf64>, tensor<*xf64>>
    %square = "toy.generic_call"(%pair) <{arg_attrs = [{sample.note}], callee = @square_first, res_attrs = [{sample.note}]}> : (!toy.struct<tensor<*xf64>, tensor<*xf64>>) -> tensor<*xf64>
    %known = "toy.cast"(%square) : (tensor<*xf64>) -> tensor<2x2xf64>
    %flat = "toy.constant"() <{value = dense<[1.000000e+01, 2.000000e+01, 3.000000e+01, 4.000000e+01]> : tensor<4xf64>}> : () -> tensor<4xf64>
    %rows = "toy.reshape"(%flat) : (tensor<4xf64>) -> tensor<2x2xf64>
    %columns = "toy.transpose"(%rows) : (tensor<2x2xf64>) -> tensor<2x2xf64>
    %sum = "toy.add"(%known, %columns) : (tensor<2x2xf64>, tensor<2x2xf64>) -> tensor<2x2xf64>
    "toy.print"(%sum) : (tensor<2x2xf64>) -> ()
    "toy.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
