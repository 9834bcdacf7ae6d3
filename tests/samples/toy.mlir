toy.func private @square_first(%pair: !toy.struct<tensor<*xf64>, tensor<*xf64>> {sample.note}) -> (tensor<*xf64> {sample.note}) {
  %first = toy.struct_access %pair[0] : !toy.struct<tensor<*xf64>, tensor<*xf64>> -> tensor<*xf64>
  %square = toy.mul %first, %first : tensor<*xf64>
  toy.return %square : tensor<*xf64>
}

toy.func @main() {
  %pair = toy.struct_constant [dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf64>, dense<0.0> : tensor<f64>] : !toy.struct<tensor<*xf64>, tensor<*xf64>>
  %square = toy.generic_call @square_first(%pair) {arg_attrs = [{sample.note}], res_attrs = [{sample.note}]} : (!toy.struct<tensor<*xf64>, tensor<*xf64>>) -> tensor<*xf64>
  %known = toy.cast %square : tensor<*xf64> to tensor<2x2xf64>
  %flat = toy.constant dense<[10.0, 20.0, 30.0, 40.0]> : tensor<4xf64>
  %rows = toy.reshape(%flat : tensor<4xf64>) to tensor<2x2xf64>
  %columns = toy.transpose(%rows : tensor<2x2xf64>) to tensor<2x2xf64>
  %sum = toy.add %known, %columns : tensor<2x2xf64>
  toy.print %sum : tensor<2x2xf64>
  toy.return
}
