// The results in nn.jsonl are PyTorch's, or follow the definition where it has no such op.

func.func @init() -> tensor<3x5xf32> {
  %0 = nn.init {data = dense<[[-1.0535138e+00, 1.5313644e+00, 1.4327095e+00, 1.2417053e+00, -1.553133e+00], [-3.8521788e-01, 2.0360917e-02, 1.3651452e+00, 1.3615731e+00, 2.2040153e-01], [-1.4135009e+00, -2.8608707e-01, 2.2295508e-01, -1.2292771e+00, -1.0380297e+00]]> : tensor<3x5xf32>} : tensor<3x5xf32>
  return %0 : tensor<3x5xf32>
}

func.func @full() -> tensor<3x5xf32> {
  %0 = nn.full -4.69003501899185 {shape = [3, 5], dtype = f32} : tensor<3x5xf32>
  return %0 : tensor<3x5xf32>
}

func.func @custom(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>) {
  %0:2 = nn.custom %arg0, %arg1 {id = "product and summed difference"} : tensor<2x2xf32>, tensor<2xf32>
  return %0#0, %0#1 : tensor<2x2xf32>, tensor<2xf32>
}

func.func @log(%arg0: tensor<1x2x4xf32>) -> tensor<1x2x4xf32> {
  %0 = nn.log %arg0 : tensor<1x2x4xf32>
  return %0 : tensor<1x2x4xf32>
}

func.func @log1p(%arg0: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.log1p %arg0 : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

func.func @sqrt(%arg0: tensor<1x4x2xf32>) -> tensor<1x4x2xf32> {
  %0 = nn.sqrt %arg0 : tensor<1x4x2xf32>
  return %0 : tensor<1x4x2xf32>
}

func.func @rsqrt(%arg0: tensor<1x2x4xf32>) -> tensor<1x2x4xf32> {
  %0 = nn.rsqrt %arg0 : tensor<1x2x4xf32>
  return %0 : tensor<1x2x4xf32>
}

func.func @recip(%arg0: tensor<2x1x3xf32>) -> tensor<2x1x3xf32> {
  %0 = nn.recip %arg0 : tensor<2x1x3xf32>
  return %0 : tensor<2x1x3xf32>
}

func.func @asin(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = nn.asin %arg0 : tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @acos(%arg0: tensor<5xf32>) -> tensor<5xf32> {
  %0 = nn.acos %arg0 : tensor<5xf32>
  return %0 : tensor<5xf32>
}

func.func @atanh(%arg0: tensor<2x1x4xf32>) -> tensor<2x1x4xf32> {
  %0 = nn.atanh %arg0 : tensor<2x1x4xf32>
  return %0 : tensor<2x1x4xf32>
}

func.func @tan(%arg0: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = nn.tan %arg0 : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func @exp(%arg0: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = nn.exp %arg0 : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func @erf(%arg0: tensor<4x1x2xf32>) -> tensor<4x1x2xf32> {
  %0 = nn.erf %arg0 : tensor<4x1x2xf32>
  return %0 : tensor<4x1x2xf32>
}

func.func @sin(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = nn.sin %arg0 : tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @cos(%arg0: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
  %0 = nn.cos %arg0 : tensor<1x2x3xf32>
  return %0 : tensor<1x2x3xf32>
}

func.func @sinh(%arg0: tensor<2x1x3xf32>) -> tensor<2x1x3xf32> {
  %0 = nn.sinh %arg0 : tensor<2x1x3xf32>
  return %0 : tensor<2x1x3xf32>
}

func.func @cosh(%arg0: tensor<1x3x2xf32>) -> tensor<1x3x2xf32> {
  %0 = nn.cosh %arg0 : tensor<1x3x2xf32>
  return %0 : tensor<1x3x2xf32>
}

func.func @tanh(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = nn.tanh %arg0 : tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

func.func @atan(%arg0: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.atan %arg0 : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

func.func @asinh(%arg0: tensor<5xf32>) -> tensor<5xf32> {
  %0 = nn.asinh %arg0 : tensor<5xf32>
  return %0 : tensor<5xf32>
}

func.func @acosh(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = nn.acosh %arg0 : tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @round(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = nn.round %arg0 : tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

func.func @floor(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = nn.floor %arg0 : tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

func.func @ceil(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = nn.ceil %arg0 : tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

func.func @trunc(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = nn.trunc %arg0 : tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

func.func @is_nan(%arg0: tensor<3x3xf32>) -> tensor<3x3xi1> {
  %0 = nn.is_nan %arg0 : tensor<3x3xi1>
  return %0 : tensor<3x3xi1>
}

func.func @is_inf(%arg0: tensor<3x3xf32>) -> tensor<3x3xi1> {
  %0 = nn.is_inf %arg0 : tensor<3x3xi1>
  return %0 : tensor<3x3xi1>
}

func.func @abs(%arg0: tensor<3x1x2xi32>) -> tensor<3x1x2xi32> {
  %0 = nn.abs %arg0 : tensor<3x1x2xi32>
  return %0 : tensor<3x1x2xi32>
}

func.func @not(%arg0: tensor<4x2xi1>) -> tensor<4x2xi1> {
  %0 = nn.not %arg0 : tensor<4x2xi1>
  return %0 : tensor<4x2xi1>
}

func.func @bit_not(%arg0: tensor<2x3x1xi32>) -> tensor<2x3x1xi32> {
  %0 = nn.bit_not %arg0 : tensor<2x3x1xi32>
  return %0 : tensor<2x3x1xi32>
}

func.func @add(%arg0: tensor<3x1x2xi32>) -> tensor<3x1x2xi32> {
  %0 = nn.add %arg0, -6 : tensor<3x1x2xi32>
  return %0 : tensor<3x1x2xi32>
}

func.func @sub(%arg0: tensor<3x2xi32>) -> tensor<3x2xi32> {
  %0 = nn.sub %arg0, 1 : tensor<3x2xi32>
  return %0 : tensor<3x2xi32>
}

func.func @mul(%arg0: tensor<5x1xi32>) -> tensor<5x1xi32> {
  %0 = nn.mul %arg0, 7 : tensor<5x1xi32>
  return %0 : tensor<5x1xi32>
}

func.func @div(%arg0: tensor<5xf32>) -> tensor<5xf32> {
  %0 = nn.div %arg0, -1.7536888122558594 : tensor<5xf32>
  return %0 : tensor<5xf32>
}

func.func @rem(%arg0: tensor<1x3x2xi32>) -> tensor<1x3x2xi32> {
  %0 = nn.rem %arg0, -7 : tensor<1x3x2xi32>
  return %0 : tensor<1x3x2xi32>
}

func.func @pow(%arg0: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.pow %arg0, 1.7963708639144897 : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

func.func @eq(%arg0: tensor<3x2xi32>) -> tensor<3x2xi1> {
  %0 = nn.eq %arg0, 1 : tensor<3x2xi1>
  return %0 : tensor<3x2xi1>
}

func.func @gt(%arg0: tensor<5xi32>) -> tensor<5xi1> {
  %0 = nn.gt %arg0, 0 : tensor<5xi1>
  return %0 : tensor<5xi1>
}

func.func @ge(%arg0: tensor<2x3x1xi32>) -> tensor<2x3x1xi1> {
  %0 = nn.ge %arg0, 1 : tensor<2x3x1xi1>
  return %0 : tensor<2x3x1xi1>
}

func.func @lt(%arg0: tensor<2x4xf32>) -> tensor<2x4xi1> {
  %0 = nn.lt %arg0, -1.0 : tensor<2x4xi1>
  return %0 : tensor<2x4xi1>
}

func.func @le(%arg0: tensor<2x1x3xf32>) -> tensor<2x1x3xi1> {
  %0 = nn.le %arg0, 0.0 : tensor<2x1x3xi1>
  return %0 : tensor<2x1x3xi1>
}

func.func @atan2(%arg0: tensor<1x1x5xf32>) -> tensor<1x1x5xf32> {
  %0 = nn.atan2 %arg0, -1.566232681274414 : tensor<1x1x5xf32>
  return %0 : tensor<1x1x5xf32>
}

func.func @and(%arg0: tensor<5x1xi1>) -> tensor<5x1xi1> {
  %0 = nn.and %arg0, true : tensor<5x1xi1>
  return %0 : tensor<5x1xi1>
}

func.func @or(%arg0: tensor<5x1xi1>) -> tensor<5x1xi1> {
  %0 = nn.or %arg0, true : tensor<5x1xi1>
  return %0 : tensor<5x1xi1>
}

func.func @bit_and(%arg0: tensor<5x1xi32>) -> tensor<5x1xi32> {
  %0 = nn.bit_and %arg0, 3 : tensor<5x1xi32>
  return %0 : tensor<5x1xi32>
}

func.func @bit_or(%arg0: tensor<2x4xi32>) -> tensor<2x4xi32> {
  %0 = nn.bit_or %arg0, 3 : tensor<2x4xi32>
  return %0 : tensor<2x4xi32>
}

func.func @bit_xor(%arg0: tensor<2x1x4xi32>) -> tensor<2x1x4xi32> {
  %0 = nn.bit_xor %arg0, 9 : tensor<2x1x4xi32>
  return %0 : tensor<2x1x4xi32>
}

func.func @shl(%arg0: tensor<3x3xi32>) -> tensor<3x3xi32> {
  %0 = nn.shl %arg0, 0 : tensor<3x3xi32>
  return %0 : tensor<3x3xi32>
}

func.func @shr(%arg0: tensor<5x1xi32>) -> tensor<5x1xi32> {
  %0 = nn.shr %arg0, 3 : tensor<5x1xi32>
  return %0 : tensor<5x1xi32>
}

func.func @clamp(%arg0: tensor<3x2xi32>) -> tensor<3x2xi32> {
  %0 = nn.clamp %arg0, -2, 5 : tensor<3x2xi32>
  return %0 : tensor<3x2xi32>
}

func.func @where(%arg0: tensor<3x2xf32>, %arg1: tensor<1x2xi1>) -> tensor<3x2xf32> {
  %0 = nn.where %arg0, %arg1, 3 : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

func.func @cast(%arg0: tensor<2x3xi32>) -> tensor<2x3xf32> {
  %0 = nn.cast %arg0 {dtype = f32} : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func @reshape(%arg0: tensor<3x2x1xf32>) -> tensor<6xf32> {
  %0 = nn.reshape %arg0 {shape = [-1]} : tensor<6xf32>
  return %0 : tensor<6xf32>
}

func.func @expand(%arg0: tensor<5x1x1xi32>) -> tensor<5x2x1xi32> {
  %0 = nn.expand %arg0 {shape = [5, 2, 1]} : tensor<5x2x1xi32>
  return %0 : tensor<5x2x1xi32>
}

func.func @permute(%arg0: tensor<3x1x2xf32>) -> tensor<2x1x3xf32> {
  %0 = nn.permute %arg0 {axes = [2, 1, 0]} : tensor<2x1x3xf32>
  return %0 : tensor<2x1x3xf32>
}

func.func @flip(%arg0: tensor<1x3x2xi32>) -> tensor<1x3x2xi32> {
  %0 = nn.flip %arg0 {axes = [2, 1, 0]} : tensor<1x3x2xi32>
  return %0 : tensor<1x3x2xi32>
}

func.func @unfold(%arg0: tensor<7xi32>) -> tensor<3x2xi32> {
  %0 = nn.unfold %arg0 {dim = -1, size = 2, step = 2} : tensor<3x2xi32>
  return %0 : tensor<3x2xi32>
}

func.func @slice(%arg0: tensor<8xf32>) -> tensor<8xf32> {
  %0 = nn.slice %arg0 {ranges = [:]} : tensor<8xf32>
  return %0 : tensor<8xf32>
}

func.func @slice_assign(%arg0: tensor<6xi32>, %arg1: tensor<1xi32>) -> tensor<6xi32> {
  %0 = nn.slice_assign %arg0, %arg1 {ranges = [-4:3:-3]} : tensor<6xi32>
  return %0 : tensor<6xi32>
}

func.func @repeat(%arg0: tensor<5xf32>) -> tensor<10xf32> {
  %0 = nn.repeat %arg0 {dim = 0, times = 2} : tensor<10xf32>
  return %0 : tensor<10xf32>
}

func.func @cat(%arg0: tensor<5xf32>, %arg1: tensor<2xf32>) -> tensor<7xf32> {
  %0 = nn.cat %arg0, %arg1 {dim = 0} : tensor<7xf32>
  return %0 : tensor<7xf32>
}

func.func @select(%arg0: tensor<1xf32>, %arg1: tensor<6xi32>) -> tensor<6xf32> {
  %0 = nn.select %arg0, %arg1 {dim = -1} : tensor<6xf32>
  return %0 : tensor<6xf32>
}

func.func @select_assign(%arg0: tensor<2x1xf32>, %arg1: tensor<4xi32>, %arg2: tensor<4x1xf32>) -> tensor<2x1xf32> {
  %0 = nn.select_assign %arg0, %arg1, %arg2 {dim = -2} : tensor<2x1xf32>
  return %0 : tensor<2x1xf32>
}

func.func @gather(%arg0: tensor<5x1xf32>, %arg1: tensor<4x1xi32>) -> tensor<4x1xf32> {
  %0 = nn.gather %arg0, %arg1 {dim = 0} : tensor<4x1xf32>
  return %0 : tensor<4x1xf32>
}

func.func @scatter(%arg0: tensor<2xf32>, %arg1: tensor<5xi32>, %arg2: tensor<5xf32>) -> tensor<2xf32> {
  %0 = nn.scatter %arg0, %arg1, %arg2 {dim = -1} : tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @gather_nd(%arg0: tensor<1x1x2xf32>, %arg1: tensor<4x1xi32>) -> tensor<4x1x2xf32> {
  %0 = nn.gather_nd %arg0, %arg1 : tensor<4x1x2xf32>
  return %0 : tensor<4x1x2xf32>
}

func.func @scatter_nd(%arg0: tensor<2x2x2xi32>, %arg1: tensor<2x1xi32>, %arg2: tensor<2x2x2xi32>) -> tensor<2x2x2xi32> {
  %0 = nn.scatter_nd %arg0, %arg1, %arg2 {update = max} : tensor<2x2x2xi32>
  return %0 : tensor<2x2x2xi32>
}

func.func @scatter_nd_2(%arg0: tensor<2x3x2xi32>, %arg1: tensor<2x3xi32>, %arg2: tensor<2xi32>) -> tensor<2x3x2xi32> {
  %0 = nn.scatter_nd %arg0, %arg1, %arg2 {update = mul} : tensor<2x3x2xi32>
  return %0 : tensor<2x3x2xi32>
}

func.func @scatter_nd_3(%arg0: tensor<3x3x2xi32>, %arg1: tensor<2x3xi32>, %arg2: tensor<2xi32>) -> tensor<3x3x2xi32> {
  %0 = nn.scatter_nd %arg0, %arg1, %arg2 {update = min} : tensor<3x3x2xi32>
  return %0 : tensor<3x3x2xi32>
}

func.func @scatter_nd_4(%arg0: tensor<2x5x3xi32>, %arg1: tensor<6x2xi32>, %arg2: tensor<6x3xi32>) -> tensor<2x5x3xi32> {
  %0 = nn.scatter_nd %arg0, %arg1, %arg2 {update = add} : tensor<2x5x3xi32>
  return %0 : tensor<2x5x3xi32>
}

func.func @embedding(%arg0: tensor<2x4xf32>, %arg1: tensor<1x1xi32>) -> tensor<1x1x4xf32> {
  %0 = nn.embedding %arg0, %arg1 : tensor<1x1x4xf32>
  return %0 : tensor<1x1x4xf32>
}

func.func @sum(%arg0: tensor<4x2xf32>) -> tensor<4x1xf32> {
  %0 = nn.sum %arg0 {dim = 1} : tensor<4x1xf32>
  return %0 : tensor<4x1xf32>
}

func.func @mean(%arg0: tensor<3x4x1xi32>) -> tensor<3x1x1xi32> {
  %0 = nn.mean %arg0 {dim = -2} : tensor<3x1x1xi32>
  return %0 : tensor<3x1x1xi32>
}

func.func @prod(%arg0: tensor<2x3x1xi32>) -> tensor<2x3x1xi32> {
  %0 = nn.prod %arg0 {dim = -1} : tensor<2x3x1xi32>
  return %0 : tensor<2x3x1xi32>
}

func.func @max(%arg0: tensor<4x3xf32>) -> tensor<1x3xf32> {
  %0 = nn.max %arg0 {dim = 0} : tensor<1x3xf32>
  return %0 : tensor<1x3xf32>
}

func.func @min(%arg0: tensor<3x4xi32>) -> tensor<3x1xi32> {
  %0 = nn.min %arg0 {dim = 1} : tensor<3x1xi32>
  return %0 : tensor<3x1xi32>
}

func.func @max_abs(%arg0: tensor<4x3xi32>) -> tensor<4x1xi32> {
  %0 = nn.max_abs %arg0 {dim = 1} : tensor<4x1xi32>
  return %0 : tensor<4x1xi32>
}

func.func @argmax(%arg0: tensor<4x3xf32>) -> tensor<1x3xi32> {
  %0 = nn.argmax %arg0 {dim = -2} : tensor<1x3xi32>
  return %0 : tensor<1x3xi32>
}

func.func @argmin(%arg0: tensor<1x7x1xi32>) -> tensor<1x7x1xi32> {
  %0 = nn.argmin %arg0 {dim = 2} : tensor<1x7x1xi32>
  return %0 : tensor<1x7x1xi32>
}

func.func @max_with_indices(%arg0: tensor<5x1xi32>) -> (tensor<5x1xi32>, tensor<5x1xi32>) {
  %0:2 = nn.max_with_indices %arg0 {dim = -1} : tensor<5x1xi32>, tensor<5x1xi32>
  return %0#0, %0#1 : tensor<5x1xi32>, tensor<5x1xi32>
}

func.func @min_with_indices(%arg0: tensor<2x4x1xf32>) -> (tensor<1x4x1xf32>, tensor<1x4x1xi32>) {
  %0:2 = nn.min_with_indices %arg0 {dim = 0} : tensor<1x4x1xf32>, tensor<1x4x1xi32>
  return %0#0, %0#1 : tensor<1x4x1xf32>, tensor<1x4x1xi32>
}

func.func @topk(%arg0: tensor<7xi32>) -> tensor<7xi32> {
  %0 = nn.topk %arg0 {dim = -1, k = 7} : tensor<7xi32>
  return %0 : tensor<7xi32>
}

func.func @argtopk(%arg0: tensor<1x7x1xf32>) -> tensor<1x7x1xi32> {
  %0 = nn.argtopk %arg0 {dim = -1, k = 1} : tensor<1x7x1xi32>
  return %0 : tensor<1x7x1xi32>
}

func.func @cumsum(%arg0: tensor<2x2x2xf32>) -> tensor<2x2x2xf32> {
  %0 = nn.cumsum %arg0 {dim = -3} : tensor<2x2x2xf32>
  return %0 : tensor<2x2x2xf32>
}

func.func @cumprod(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = nn.cumprod %arg0 {dim = 1} : tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @cummin(%arg0: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
  %0 = nn.cummin %arg0 {dim = 0} : tensor<1x2x3xf32>
  return %0 : tensor<1x2x3xf32>
}

func.func @cummax(%arg0: tensor<2x4x1xi32>) -> tensor<2x4x1xi32> {
  %0 = nn.cummax %arg0 {dim = -2} : tensor<2x4x1xi32>
  return %0 : tensor<2x4x1xi32>
}

func.func @matmul(%arg0: tensor<2x1xi32>, %arg1: tensor<1x4xi32>) -> tensor<2x4xi32> {
  %0 = nn.matmul %arg0, %arg1 : tensor<2x4xi32>
  return %0 : tensor<2x4xi32>
}

func.func @cross(%arg0: tensor<3x1xf32>, %arg1: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.cross %arg0, %arg1 {dim = -2} : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

func.func @linear(%arg0: tensor<1xf32>, %arg1: tensor<1x4xf32>, %arg2: tensor<4xf32>) -> tensor<4xf32> {
  %0 = nn.linear %arg0, %arg1, %arg2 : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func @conv(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1x3x2xf32>, %arg2: tensor<1xf32>) -> tensor<1x1x8xf32> {
  %0 = nn.conv %arg0, %arg1, %arg2 {stride = [1], padding = [2], dilation = [1]} : tensor<1x1x8xf32>
  return %0 : tensor<1x1x8xf32>
}

func.func @conv_2(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<2xf32>) -> tensor<1x2x3xf32> {
  %0 = nn.conv %arg0, %arg1, %arg2 {stride = [2], padding = [0], dilation = [2], groups = 2} : tensor<1x2x3xf32>
  return %0 : tensor<1x2x3xf32>
}

func.func @conv_transpose(%arg0: tensor<3x2x5xf32>, %arg1: tensor<2x1x2xf32>) -> tensor<3x1x3xf32> {
  %0 = nn.conv_transpose %arg0, %arg1 {stride = [1], padding = [2], dilation = [2], padding_out = [0]} : tensor<3x1x3xf32>
  return %0 : tensor<3x1x3xf32>
}

func.func @conv_transpose_2(%arg0: tensor<2x2x7xf32>, %arg1: tensor<2x1x2xf32>) -> tensor<2x2x7xf32> {
  %0 = nn.conv_transpose %arg0, %arg1 {stride = [1], padding = [1], dilation = [2], groups = 2, padding_out = [0]} : tensor<2x2x7xf32>
  return %0 : tensor<2x2x7xf32>
}

func.func @deform_conv(%arg0: tensor<1x4x6x5xf32>, %arg1: tensor<1x24x3x1xf32>, %arg2: tensor<2x2x2x3xf32>) -> tensor<1x2x3x1xf32> {
  %0 = nn.deform_conv %arg0, %arg1, %arg2 {stride = [2, 3], padding = [0, 0], dilation = [1, 1], weight_groups = 2, offset_groups = 2} : tensor<1x2x3x1xf32>
  return %0 : tensor<1x2x3x1xf32>
}

func.func @attention(%arg0: tensor<1x1x1x1xf32>, %arg1: tensor<1x1x1x1xf32>, %arg2: tensor<1x1x1x4xf32>, %arg3: tensor<1x1x1x1xi1>) -> tensor<1x1x1x4xf32> {
  %0 = nn.attention %arg0, %arg1, %arg2, %arg3 {scale = 1.0887253055449, softcap = 1.926271650601418} : tensor<1x1x1x4xf32>
  return %0 : tensor<1x1x1x4xf32>
}

func.func @attention_2(%arg0: tensor<1x1x1x3xf32>, %arg1: tensor<1x1x5x3xf32>, %arg2: tensor<1x1x5x2xf32>) -> tensor<1x1x1x2xf32> {
  %0 = nn.attention %arg0, %arg1, %arg2 {softcap = 2.395803337814595, causal} : tensor<1x1x1x2xf32>
  return %0 : tensor<1x1x1x2xf32>
}

func.func @avg_pool(%arg0: tensor<1x2x5xf32>) -> tensor<1x2x3xf32> {
  %0 = nn.avg_pool %arg0 {kernel = [1], stride = [2], padding = [0], ceil_mode} : tensor<1x2x3xf32>
  return %0 : tensor<1x2x3xf32>
}

func.func @avg_pool_2(%arg0: tensor<2x1x6xf32>) -> tensor<2x1x3xf32> {
  %0 = nn.avg_pool %arg0 {kernel = [2], stride = [2], padding = [0], count_include_pad = false} : tensor<2x1x3xf32>
  return %0 : tensor<2x1x3xf32>
}

func.func @max_pool(%arg0: tensor<1x1x7xf32>) -> (tensor<1x1x3xf32>, tensor<1x1x3xi32>) {
  %0:2 = nn.max_pool %arg0 {kernel = [1], stride = [3], padding = [0], dilation = [1], with_indices} : tensor<1x1x3xf32>, tensor<1x1x3xi32>
  return %0#0, %0#1 : tensor<1x1x3xf32>, tensor<1x1x3xi32>
}

func.func @max_pool_2(%arg0: tensor<1x2x5xf32>) -> tensor<1x2x5xf32> {
  %0 = nn.max_pool %arg0 {kernel = [3], stride = [1], padding = [1], ceil_mode, dilation = [1]} : tensor<1x2x5xf32>
  return %0 : tensor<1x2x5xf32>
}

func.func @adaptive_avg_pool(%arg0: tensor<1x2x1x6xf32>) -> tensor<1x2x1x2xf32> {
  %0 = nn.adaptive_avg_pool %arg0 {output_size = [1, 2]} : tensor<1x2x1x2xf32>
  return %0 : tensor<1x2x1x2xf32>
}

func.func @interpolate(%arg0: tensor<2x1x2xf32>) -> tensor<2x1x5xf32> {
  %0 = nn.interpolate %arg0 {size = [5], mode = lanczos3, align_corners = false} : tensor<2x1x5xf32>
  return %0 : tensor<2x1x5xf32>
}

func.func @interpolate_2(%arg0: tensor<1x1x3xf32>) -> tensor<1x1x6xf32> {
  %0 = nn.interpolate %arg0 {size = [6], mode = linear} : tensor<1x1x6xf32>
  return %0 : tensor<1x1x6xf32>
}

func.func @interpolate_3(%arg0: tensor<1x2x2xf32>) -> tensor<1x2x8xf32> {
  %0 = nn.interpolate %arg0 {size = [8], mode = cubic} : tensor<1x2x8xf32>
  return %0 : tensor<1x2x8xf32>
}

func.func @grid_sample(%arg0: tensor<1x1x3x3xf32>, %arg1: tensor<1x1x1x2xf32>) -> tensor<1x1x1x1xf32> {
  %0 = nn.grid_sample %arg0, %arg1 {mode = nearest, padding_mode = border} : tensor<1x1x1x1xf32>
  return %0 : tensor<1x1x1x1xf32>
}

func.func @grid_sample_2(%arg0: tensor<1x5x2x1xf32>, %arg1: tensor<1x1x3x2xf32>) -> tensor<1x5x1x3xf32> {
  %0 = nn.grid_sample %arg0, %arg1 {padding_mode = border, align_corners} : tensor<1x5x1x3xf32>
  return %0 : tensor<1x5x1x3xf32>
}

func.func @grid_sample_3(%arg0: tensor<1x4x1x3xf32>, %arg1: tensor<1x1x5x2xf32>) -> tensor<1x4x1x5xf32> {
  %0 = nn.grid_sample %arg0, %arg1 {mode = bicubic, padding_mode = border} : tensor<1x4x1x5xf32>
  return %0 : tensor<1x4x1x5xf32>
}

func.func @grid_sample_4(%arg0: tensor<3x1x1x1xf32>, %arg1: tensor<3x4x2x2xf32>) -> tensor<3x1x4x2xf32> {
  %0 = nn.grid_sample %arg0, %arg1 {padding_mode = reflection, align_corners} : tensor<3x1x4x2xf32>
  return %0 : tensor<3x1x4x2xf32>
}

func.func @softmax(%arg0: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %0:2 = nn.softmax %arg0 {dim = 0, log} : tensor<5xf32>, tensor<5xf32>
  return %0#0, %0#1 : tensor<5xf32>, tensor<5xf32>
}

func.func @layer_norm(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) {
  %0:3 = nn.layer_norm %arg0, %arg1 {eps = 0.1} : tensor<4xf32>, tensor<1xf32>, tensor<1xf32>
  return %0#0, %0#1, %0#2 : tensor<4xf32>, tensor<1xf32>, tensor<1xf32>
}

func.func @rms_norm(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>) {
  %0:2 = nn.rms_norm %arg0, %arg1 {eps = 0.1} : tensor<4xf32>, tensor<1xf32>
  return %0#0, %0#1 : tensor<4xf32>, tensor<1xf32>
}

func.func @group_norm(%arg0: tensor<1x3x3xf32>) -> (tensor<1x3x3xf32>, tensor<1x1xf32>, tensor<1x1xf32>) {
  %0:3 = nn.group_norm %arg0 {groups = 1, eps = 0.1} : tensor<1x3x3xf32>, tensor<1x1xf32>, tensor<1x1xf32>
  return %0#0, %0#1, %0#2 : tensor<1x3x3xf32>, tensor<1x1xf32>, tensor<1x1xf32>
}

func.func @gelu(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = nn.gelu %arg0 {approximate} : tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @silu(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = nn.silu %arg0 : tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @leaky_relu(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = nn.leaky_relu %arg0, 0.0 : tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @elu(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = nn.elu %arg0, 1.7552178360441748 {continuous} : tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

func.func @prelu(%arg0: tensor<1x1x5xf32>, %arg1: tensor<1xf32>) -> tensor<1x1x5xf32> {
  %0 = nn.prelu %arg0, %arg1 : tensor<1x1x5xf32>
  return %0 : tensor<1x1x5xf32>
}

func.func @ctc_loss(%arg0: tensor<5x2x3xf32>, %arg1: tensor<2x1xi32>, %arg2: tensor<2xi32>, %arg3: tensor<2xi32>) -> tensor<2xf32> {
  %0 = nn.ctc_loss %arg0, %arg1, %arg2, %arg3 {blank = 2} : tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @rfft(%arg0: tensor<3xf32>) -> (tensor<6xf32>, tensor<6xf32>) {
  %0:2 = nn.rfft %arg0 {dim = 0, n = 11} : tensor<6xf32>, tensor<6xf32>
  return %0#0, %0#1 : tensor<6xf32>, tensor<6xf32>
}

func.func @irfft(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = nn.irfft %arg0, %arg1 {dim = 0, n = 4} : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func @dequantize(%arg0: tensor<1x6xf32>) -> tensor<1x6xf32> {
  %0 = nn.quantize %arg0 {scheme = q2s, block = [1, 3]} : !nn.quantized<tensor<1x6xf32>, "q2s", tensor<1x2xf32>>
  %1 = nn.dequantize %0 : tensor<1x6xf32>
  return %1 : tensor<1x6xf32>
}

func.func @dequantize_2(%arg0: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.quantize %arg0 {scheme = e5m2, block = [1, 2]} : !nn.quantized<tensor<3x2xf32>, "e5m2", tensor<3x1xf32>>
  %1 = nn.dequantize %0 : tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

func.func @dequantize_3(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = nn.quantize %arg0 {scheme = q4s} : !nn.quantized<tensor<3x3xf32>, "q4s", tensor<1xf32>>
  %1 = nn.dequantize %0 : tensor<3x3xf32>
  return %1 : tensor<3x3xf32>
}

func.func @dequantize_4(%arg0: tensor<3x2xf32>, %arg1: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.quantize %arg0, %arg1 {scheme = e4m3, block = [1, 1]} : !nn.quantized<tensor<3x2xf32>, "e4m3", tensor<3x2xf32>>
  %1 = nn.dequantize %0 : tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

func.func @dequantize_5(%arg0: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = nn.quantize %arg0 {scheme = e2m1} : !nn.quantized<tensor<3x3xf32>, "e2m1", tensor<1xf32>>
  %1 = nn.dequantize %0 : tensor<3x3xf32>
  return %1 : tensor<3x3xf32>
}

func.func @dequantize_6(%arg0: tensor<2x1xf32>, %arg1: tensor<2x1xf32>) -> tensor<2x1xf32> {
  %0 = nn.quantize %arg0, %arg1 {scheme = q2f, block = [1, 1]} : !nn.quantized<tensor<2x1xf32>, "q2f", tensor<2x1xf32>>
  %1 = nn.dequantize %0 : tensor<2x1xf32>
  return %1 : tensor<2x1xf32>
}

func.func @dequantize_7(%arg0: tensor<1x2xf32>, %arg1: tensor<1x1xf32>) -> tensor<1x2xf32> {
  %0 = nn.quantize %arg0, %arg1 {scheme = q8f, block = [1, 2]} : !nn.quantized<tensor<1x2xf32>, "q8f", tensor<1x1xf32>>
  %1 = nn.dequantize %0 : tensor<1x2xf32>
  return %1 : tensor<1x2xf32>
}

func.func @dequantize_8(%arg0: tensor<4x6xf32>, %arg1: tensor<2x2xf32>) -> tensor<4x6xf32> {
  %0 = nn.quantize %arg0, %arg1 {scheme = q4f, block = [2, 3]} : !nn.quantized<tensor<4x6xf32>, "q4f", tensor<2x2xf32>>
  %1 = nn.dequantize %0 : tensor<4x6xf32>
  return %1 : tensor<4x6xf32>
}

func.func @linear_backward_x(%arg0: tensor<1x5xf32>, %arg1: tensor<5xf32>) -> tensor<1xf32> {
  %0 = nn.linear_backward_x %arg0, %arg1 : tensor<1xf32>
  return %0 : tensor<1xf32>
}

func.func @linear_backward_weight(%arg0: tensor<1xf32>, %arg1: tensor<5xf32>) -> tensor<1x5xf32> {
  %0 = nn.linear_backward_weight %arg0, %arg1 : tensor<1x5xf32>
  return %0 : tensor<1x5xf32>
}

func.func @linear_backward_bias(%arg0: tensor<1x4x3xf32>) -> tensor<3xf32> {
  %0 = nn.linear_backward_bias %arg0 : tensor<3xf32>
  return %0 : tensor<3xf32>
}

func.func @conv_backward_x(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1x3x2xf32>, %arg2: tensor<1x1x8xf32>) -> tensor<1x3x5xf32> {
  %0 = nn.conv_backward_x %arg0, %arg1, %arg2 {stride = [1], padding = [2], dilation = [1]} : tensor<1x3x5xf32>
  return %0 : tensor<1x3x5xf32>
}

func.func @conv_backward_x_2(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<1x2x3xf32>) -> tensor<1x4x7xf32> {
  %0 = nn.conv_backward_x %arg0, %arg1, %arg2 {stride = [2], padding = [0], dilation = [2], groups = 2} : tensor<1x4x7xf32>
  return %0 : tensor<1x4x7xf32>
}

func.func @conv_backward_weight(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1x3x2xf32>, %arg2: tensor<1x1x8xf32>) -> tensor<1x3x2xf32> {
  %0 = nn.conv_backward_weight %arg0, %arg1, %arg2 {stride = [1], padding = [2], dilation = [1]} : tensor<1x3x2xf32>
  return %0 : tensor<1x3x2xf32>
}

func.func @conv_backward_weight_2(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<1x2x3xf32>) -> tensor<2x2x2xf32> {
  %0 = nn.conv_backward_weight %arg0, %arg1, %arg2 {stride = [2], padding = [0], dilation = [2], groups = 2} : tensor<2x2x2xf32>
  return %0 : tensor<2x2x2xf32>
}

func.func @conv_backward_bias(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1xf32>, %arg2: tensor<1x1x8xf32>) -> tensor<1xf32> {
  %0 = nn.conv_backward_bias %arg0, %arg1, %arg2 {stride = [1], padding = [2], dilation = [1]} : tensor<1xf32>
  return %0 : tensor<1xf32>
}

func.func @conv_backward_bias_2(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2xf32>, %arg2: tensor<1x2x3xf32>) -> tensor<2xf32> {
  %0 = nn.conv_backward_bias %arg0, %arg1, %arg2 {stride = [2], padding = [0], dilation = [2], groups = 2} : tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @deform_conv_backward(%arg0: tensor<1x4x6x5xf32>, %arg1: tensor<1x24x3x1xf32>, %arg2: tensor<2x2x2x3xf32>, %arg3: tensor<1x2x3x1xf32>) -> (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>) {
  %0:3 = nn.deform_conv_backward %arg0, %arg1, %arg2, %arg3 {stride = [2, 3], padding = [0, 0], dilation = [1, 1], weight_groups = 2, offset_groups = 2} : tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>
  return %0#0, %0#1, %0#2 : tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>
}

func.func @embedding_backward(%arg0: tensor<1x3xf32>, %arg1: tensor<1x2x3xf32>, %arg2: tensor<1x2xi32>) -> tensor<1x3xf32> {
  %0 = nn.embedding_backward %arg0, %arg1, %arg2 : tensor<1x3xf32>
  return %0 : tensor<1x3xf32>
}

func.func @max_pool_backward(%arg0: tensor<1x1x6xf32>, %arg1: tensor<1x1x2xf32>, %arg2: tensor<1x1x2xi32>) -> tensor<1x1x6xf32> {
  %0 = nn.max_pool_backward %arg0, %arg1, %arg2 {kernel = [3], stride = [1], padding = [0], dilation = [2], with_indices} : tensor<1x1x6xf32>
  return %0 : tensor<1x1x6xf32>
}

func.func @max_pool_backward_2(%arg0: tensor<1x2x5xf32>, %arg1: tensor<1x2x5xf32>, %arg2: tensor<1x2x5xi32>) -> tensor<1x2x5xf32> {
  %0 = nn.max_pool_backward %arg0, %arg1, %arg2 {kernel = [3], stride = [1], padding = [1], ceil_mode, dilation = [1]} : tensor<1x2x5xf32>
  return %0 : tensor<1x2x5xf32>
}

func.func @softmax_backward(%arg0: tensor<5xf32>, %arg1: tensor<5xf32>) -> tensor<5xf32> {
  %0 = nn.softmax_backward %arg0, %arg1 {dim = 0, log} : tensor<5xf32>
  return %0 : tensor<5xf32>
}

func.func @layer_norm_backward(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>, %arg3: tensor<1xf32>, %arg4: tensor<1xf32>) -> tensor<3xf32> {
  %0 = nn.layer_norm_backward %arg0, %arg1, %arg2, %arg3, %arg4 {wanted = [true, false, false]} : tensor<3xf32>
  return %0 : tensor<3xf32>
}

func.func @rms_norm_backward(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>, %arg3: tensor<1xf32>) -> tensor<3xf32> {
  %0 = nn.rms_norm_backward %arg0, %arg1, %arg2, %arg3 {wanted = [false, true]} : tensor<3xf32>
  return %0 : tensor<3xf32>
}

func.func @group_norm_backward(%arg0: tensor<2x3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<2x3xf32>, %arg3: tensor<2x1xf32>, %arg4: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %0 = nn.group_norm_backward %arg0, %arg1, %arg2, %arg3, %arg4 {groups = 1, wanted = [true, false, false]} : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func @prelu_backward(%arg0: tensor<1x1x4xf32>, %arg1: tensor<1x1x4xf32>, %arg2: tensor<1xf32>) -> (tensor<1x1x4xf32>, tensor<1xf32>) {
  %0:2 = nn.prelu_backward %arg0, %arg1, %arg2 {wanted = [true, true]} : tensor<1x1x4xf32>, tensor<1xf32>
  return %0#0, %0#1 : tensor<1x1x4xf32>, tensor<1xf32>
}

func.func @ctc_loss_backward(%arg0: tensor<3x4x2xf32>, %arg1: tensor<4x2xi32>, %arg2: tensor<4xi32>, %arg3: tensor<4xi32>, %arg4: tensor<4xf32>) -> tensor<3x4x2xf32> {
  %0 = nn.ctc_loss_backward %arg0, %arg1, %arg2, %arg3, %arg4 {blank = 1} : tensor<3x4x2xf32>
  return %0 : tensor<3x4x2xf32>
}

func.func @avg_pool_backward(%arg0: tensor<1x1x5xf32>, %arg1: tensor<1x1x5xf32>) -> tensor<1x1x5xf32> {
  %0 = nn.avg_pool_backward %arg0, %arg1 {kernel = [3], stride = [1], padding = [1], ceil_mode} : tensor<1x1x5xf32>
  return %0 : tensor<1x1x5xf32>
}

func.func @avg_pool_backward_2(%arg0: tensor<2x1x6xf32>, %arg1: tensor<2x1x3xf32>) -> tensor<2x1x6xf32> {
  %0 = nn.avg_pool_backward %arg0, %arg1 {kernel = [2], stride = [2], padding = [0], count_include_pad = false} : tensor<2x1x6xf32>
  return %0 : tensor<2x1x6xf32>
}

func.func @adaptive_avg_pool_backward(%arg0: tensor<1x2x2xf32>, %arg1: tensor<1x2x2xf32>) -> tensor<1x2x2xf32> {
  %0 = nn.adaptive_avg_pool_backward %arg0, %arg1 {output_size = [2]} : tensor<1x2x2xf32>
  return %0 : tensor<1x2x2xf32>
}

func.func @interpolate_backward(%arg0: tensor<2x1x2xf32>, %arg1: tensor<2x1x5xf32>) -> tensor<2x1x2xf32> {
  %0 = nn.interpolate_backward %arg0, %arg1 {size = [5], mode = lanczos3, align_corners = false} : tensor<2x1x2xf32>
  return %0 : tensor<2x1x2xf32>
}

func.func @interpolate_backward_2(%arg0: tensor<1x1x3xf32>, %arg1: tensor<1x1x6xf32>) -> tensor<1x1x3xf32> {
  %0 = nn.interpolate_backward %arg0, %arg1 {size = [6], mode = linear} : tensor<1x1x3xf32>
  return %0 : tensor<1x1x3xf32>
}

func.func @interpolate_backward_3(%arg0: tensor<1x2x2xf32>, %arg1: tensor<1x2x8xf32>) -> tensor<1x2x2xf32> {
  %0 = nn.interpolate_backward %arg0, %arg1 {size = [8], mode = cubic} : tensor<1x2x2xf32>
  return %0 : tensor<1x2x2xf32>
}

func.func @gelu_backward(%arg0: tensor<3x2xf32>, %arg1: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.gelu_backward %arg0, %arg1 {approximate} : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

func.func @silu_backward(%arg0: tensor<2x3xf32>, %arg1: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = nn.silu_backward %arg0, %arg1 : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func @leaky_relu_backward(%arg0: tensor<2x3xf32>, %arg1: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = nn.leaky_relu_backward %arg0, %arg1, 1.6963464560751371 : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func @elu_backward(%arg0: tensor<3x2xf32>, %arg1: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.elu_backward %arg0, %arg1, 0.440532664995268 {continuous} : tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

func.func @fused(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = nn.fused elementwise {
    %square = nn.mul %x, %x : tensor<2xf32>
    %sum = nn.add %square, %x : tensor<2xf32>
    nn.yield %sum : tensor<2xf32>
  } : tensor<2xf32>
  nn.drop %x
  return %y : tensor<2xf32>
}

func.func @all_reduce(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = nn.all_reduce %x {kind = mean} : tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func private @all_reduce_along(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = nn.all_reduce %x {axis = "batch"} : tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @empty(%x: tensor<2xf32>) -> tensor<2xf32> {
  %space = nn.empty {shape = [2], dtype = f32} : tensor<2xf32>
  %y = nn.slice_assign %space, %x {ranges = [:]} : tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @quantize(%x: tensor<2xf32>) -> tensor<2xf32> {
  %q = nn.quantize %x {scale_dtype = f16} : !nn.quantized<tensor<2xf32>, "q8s", tensor<1xf16>>
  %y = nn.dequantize %q : tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @updates(%x: tensor<2xf32>, %at: tensor<2xi32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = nn.scatter %x, %at, %x {dim = 0, update = add} : tensor<2xf32>
  %b = nn.select_assign %x, %at, %x {dim = 0, update = add} : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// Which numbers a key gives is up to JAX, so these results only say that they lie in range.
func.func @random(%key: tensor<2xui32>) -> (tensor<2xi32>, tensor<2xf32>, tensor<2xi1>) {
  %a = nn.random %key {lo = 4, hi = 5, shape = [2], dtype = i32} : tensor<2xi32>
  %b = nn.random %key {distribution = normal, mean = 3.0, std = 0.0} : tensor<2xf32>
  %c = nn.random %key {distribution = bernoulli, p = 1.0} : tensor<2xi1>
  return %a, %b, %c : tensor<2xi32>, tensor<2xf32>, tensor<2xi1>
}
