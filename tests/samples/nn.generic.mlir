"builtin.module"() ({
  "func.func"() <{function_type = () -> tensor<3x5xf32>, sym_name = "init"}> ({
    %0 = "nn.init"() <{data = dense<[[-1.0535138e+00, 1.5313644e+00, 1.4327095e+00, 1.2417053e+00, -1.553133e+00], [-3.8521788e-01, 2.0360917e-02, 1.3651452e+00, 1.3615731e+00, 2.2040153e-01], [-1.4135009e+00, -2.8608707e-01, 2.2295508e-01, -1.2292771e+00, -1.0380297e+00]]> : tensor<3x5xf32>}> : () -> tensor<3x5xf32>
    "func.return"(%0) : (tensor<3x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> tensor<3x5xf32>, sym_name = "full"}> ({
    %0 = "nn.full"() <{dtype = f32, shape = [3 : i64, 5 : i64], value = -4.69003501899185e+00 : f64}> : () -> tensor<3x5xf32>
    "func.return"(%0) : (tensor<3x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>), sym_name = "custom"}> ({
  ^bb0(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>):
    %0:2 = "nn.custom"(%arg0, %arg1) <{id = "product and summed difference"}> : (tensor<2x2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
    "func.return"(%0#0, %0#1) : (tensor<2x2xf32>, tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>, sym_name = "log"}> ({
  ^bb0(%arg0: tensor<1x2x4xf32>):
    %0 = "nn.log"(%arg0) : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
    "func.return"(%0) : (tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "log1p"}> ({
  ^bb0(%arg0: tensor<3x2xf32>):
    %0 = "nn.log1p"(%arg0) : (tensor<3x2xf32>) -> tensor<3x2xf32>
    "func.return"(%0) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x2xf32>) -> tensor<1x4x2xf32>, sym_name = "sqrt"}> ({
  ^bb0(%arg0: tensor<1x4x2xf32>):
    %0 = "nn.sqrt"(%arg0) : (tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
    "func.return"(%0) : (tensor<1x4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>, sym_name = "rsqrt"}> ({
  ^bb0(%arg0: tensor<1x2x4xf32>):
    %0 = "nn.rsqrt"(%arg0) : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
    "func.return"(%0) : (tensor<1x2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x3xf32>) -> tensor<2x1x3xf32>, sym_name = "recip"}> ({
  ^bb0(%arg0: tensor<2x1x3xf32>):
    %0 = "nn.recip"(%arg0) : (tensor<2x1x3xf32>) -> tensor<2x1x3xf32>
    "func.return"(%0) : (tensor<2x1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x2xf32>, sym_name = "asin"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.asin"(%arg0) : (tensor<4x2xf32>) -> tensor<4x2xf32>
    "func.return"(%0) : (tensor<4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xf32>) -> tensor<5xf32>, sym_name = "acos"}> ({
  ^bb0(%arg0: tensor<5xf32>):
    %0 = "nn.acos"(%arg0) : (tensor<5xf32>) -> tensor<5xf32>
    "func.return"(%0) : (tensor<5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x4xf32>) -> tensor<2x1x4xf32>, sym_name = "atanh"}> ({
  ^bb0(%arg0: tensor<2x1x4xf32>):
    %0 = "nn.atanh"(%arg0) : (tensor<2x1x4xf32>) -> tensor<2x1x4xf32>
    "func.return"(%0) : (tensor<2x1x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>) -> tensor<2x3xf32>, sym_name = "tan"}> ({
  ^bb0(%arg0: tensor<2x3xf32>):
    %0 = "nn.tan"(%arg0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
    "func.return"(%0) : (tensor<2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>) -> tensor<2x3xf32>, sym_name = "exp"}> ({
  ^bb0(%arg0: tensor<2x3xf32>):
    %0 = "nn.exp"(%arg0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
    "func.return"(%0) : (tensor<2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x1x2xf32>) -> tensor<4x1x2xf32>, sym_name = "erf"}> ({
  ^bb0(%arg0: tensor<4x1x2xf32>):
    %0 = "nn.erf"(%arg0) : (tensor<4x1x2xf32>) -> tensor<4x1x2xf32>
    "func.return"(%0) : (tensor<4x1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x2xf32>, sym_name = "sin"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.sin"(%arg0) : (tensor<4x2xf32>) -> tensor<4x2xf32>
    "func.return"(%0) : (tensor<4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>, sym_name = "cos"}> ({
  ^bb0(%arg0: tensor<1x2x3xf32>):
    %0 = "nn.cos"(%arg0) : (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
    "func.return"(%0) : (tensor<1x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x3xf32>) -> tensor<2x1x3xf32>, sym_name = "sinh"}> ({
  ^bb0(%arg0: tensor<2x1x3xf32>):
    %0 = "nn.sinh"(%arg0) : (tensor<2x1x3xf32>) -> tensor<2x1x3xf32>
    "func.return"(%0) : (tensor<2x1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x2xf32>) -> tensor<1x3x2xf32>, sym_name = "cosh"}> ({
  ^bb0(%arg0: tensor<1x3x2xf32>):
    %0 = "nn.cosh"(%arg0) : (tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
    "func.return"(%0) : (tensor<1x3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x4xf32>) -> tensor<2x4xf32>, sym_name = "tanh"}> ({
  ^bb0(%arg0: tensor<2x4xf32>):
    %0 = "nn.tanh"(%arg0) : (tensor<2x4xf32>) -> tensor<2x4xf32>
    "func.return"(%0) : (tensor<2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "atan"}> ({
  ^bb0(%arg0: tensor<3x2xf32>):
    %0 = "nn.atan"(%arg0) : (tensor<3x2xf32>) -> tensor<3x2xf32>
    "func.return"(%0) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xf32>) -> tensor<5xf32>, sym_name = "asinh"}> ({
  ^bb0(%arg0: tensor<5xf32>):
    %0 = "nn.asinh"(%arg0) : (tensor<5xf32>) -> tensor<5xf32>
    "func.return"(%0) : (tensor<5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x2xf32>, sym_name = "acosh"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.acosh"(%arg0) : (tensor<4x2xf32>) -> tensor<4x2xf32>
    "func.return"(%0) : (tensor<4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xf32>, sym_name = "round"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.round"(%arg0) : (tensor<3x3xf32>) -> tensor<3x3xf32>
    "func.return"(%0) : (tensor<3x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xf32>, sym_name = "floor"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.floor"(%arg0) : (tensor<3x3xf32>) -> tensor<3x3xf32>
    "func.return"(%0) : (tensor<3x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xf32>, sym_name = "ceil"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.ceil"(%arg0) : (tensor<3x3xf32>) -> tensor<3x3xf32>
    "func.return"(%0) : (tensor<3x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xf32>, sym_name = "trunc"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.trunc"(%arg0) : (tensor<3x3xf32>) -> tensor<3x3xf32>
    "func.return"(%0) : (tensor<3x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xi1>, sym_name = "is_nan"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.is_nan"(%arg0) : (tensor<3x3xf32>) -> tensor<3x3xi1>
    "func.return"(%0) : (tensor<3x3xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xi1>, sym_name = "is_inf"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.is_inf"(%arg0) : (tensor<3x3xf32>) -> tensor<3x3xi1>
    "func.return"(%0) : (tensor<3x3xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x1x2xi32>) -> tensor<3x1x2xi32>, sym_name = "abs"}> ({
  ^bb0(%arg0: tensor<3x1x2xi32>):
    %0 = "nn.abs"(%arg0) : (tensor<3x1x2xi32>) -> tensor<3x1x2xi32>
    "func.return"(%0) : (tensor<3x1x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xi1>) -> tensor<4x2xi1>, sym_name = "not"}> ({
  ^bb0(%arg0: tensor<4x2xi1>):
    %0 = "nn.not"(%arg0) : (tensor<4x2xi1>) -> tensor<4x2xi1>
    "func.return"(%0) : (tensor<4x2xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x1xi32>) -> tensor<2x3x1xi32>, sym_name = "bit_not"}> ({
  ^bb0(%arg0: tensor<2x3x1xi32>):
    %0 = "nn.bit_not"(%arg0) : (tensor<2x3x1xi32>) -> tensor<2x3x1xi32>
    "func.return"(%0) : (tensor<2x3x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x1x2xi32>) -> tensor<3x1x2xi32>, sym_name = "add"}> ({
  ^bb0(%arg0: tensor<3x1x2xi32>):
    %0 = "nn.add"(%arg0) <{scalar = -6 : i64}> : (tensor<3x1x2xi32>) -> tensor<3x1x2xi32>
    "func.return"(%0) : (tensor<3x1x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xi32>) -> tensor<3x2xi32>, sym_name = "sub"}> ({
  ^bb0(%arg0: tensor<3x2xi32>):
    %0 = "nn.sub"(%arg0) <{scalar = 1 : i64}> : (tensor<3x2xi32>) -> tensor<3x2xi32>
    "func.return"(%0) : (tensor<3x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1xi32>) -> tensor<5x1xi32>, sym_name = "mul"}> ({
  ^bb0(%arg0: tensor<5x1xi32>):
    %0 = "nn.mul"(%arg0) <{scalar = 7 : i64}> : (tensor<5x1xi32>) -> tensor<5x1xi32>
    "func.return"(%0) : (tensor<5x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xf32>) -> tensor<5xf32>, sym_name = "div"}> ({
  ^bb0(%arg0: tensor<5xf32>):
    %0 = "nn.div"(%arg0) <{scalar = -1.7536888122558594e+00 : f64}> : (tensor<5xf32>) -> tensor<5xf32>
    "func.return"(%0) : (tensor<5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x2xi32>) -> tensor<1x3x2xi32>, sym_name = "rem"}> ({
  ^bb0(%arg0: tensor<1x3x2xi32>):
    %0 = "nn.rem"(%arg0) <{scalar = -7 : i64}> : (tensor<1x3x2xi32>) -> tensor<1x3x2xi32>
    "func.return"(%0) : (tensor<1x3x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "pow"}> ({
  ^bb0(%arg0: tensor<3x2xf32>):
    %0 = "nn.pow"(%arg0) <{scalar = 1.7963708639144897e+00 : f64}> : (tensor<3x2xf32>) -> tensor<3x2xf32>
    "func.return"(%0) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xi32>) -> tensor<3x2xi1>, sym_name = "eq"}> ({
  ^bb0(%arg0: tensor<3x2xi32>):
    %0 = "nn.eq"(%arg0) <{scalar = 1 : i64}> : (tensor<3x2xi32>) -> tensor<3x2xi1>
    "func.return"(%0) : (tensor<3x2xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xi32>) -> tensor<5xi1>, sym_name = "gt"}> ({
  ^bb0(%arg0: tensor<5xi32>):
    %0 = "nn.gt"(%arg0) <{scalar = 0 : i64}> : (tensor<5xi32>) -> tensor<5xi1>
    "func.return"(%0) : (tensor<5xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x1xi32>) -> tensor<2x3x1xi1>, sym_name = "ge"}> ({
  ^bb0(%arg0: tensor<2x3x1xi32>):
    %0 = "nn.ge"(%arg0) <{scalar = 1 : i64}> : (tensor<2x3x1xi32>) -> tensor<2x3x1xi1>
    "func.return"(%0) : (tensor<2x3x1xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x4xf32>) -> tensor<2x4xi1>, sym_name = "lt"}> ({
  ^bb0(%arg0: tensor<2x4xf32>):
    %0 = "nn.lt"(%arg0) <{scalar = -1.000000e+00 : f64}> : (tensor<2x4xf32>) -> tensor<2x4xi1>
    "func.return"(%0) : (tensor<2x4xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x3xf32>) -> tensor<2x1x3xi1>, sym_name = "le"}> ({
  ^bb0(%arg0: tensor<2x1x3xf32>):
    %0 = "nn.le"(%arg0) <{scalar = 0.000000e+00 : f64}> : (tensor<2x1x3xf32>) -> tensor<2x1x3xi1>
    "func.return"(%0) : (tensor<2x1x3xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x5xf32>) -> tensor<1x1x5xf32>, sym_name = "atan2"}> ({
  ^bb0(%arg0: tensor<1x1x5xf32>):
    %0 = "nn.atan2"(%arg0) <{scalar = -1.566232681274414e+00 : f64}> : (tensor<1x1x5xf32>) -> tensor<1x1x5xf32>
    "func.return"(%0) : (tensor<1x1x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1xi1>) -> tensor<5x1xi1>, sym_name = "and"}> ({
  ^bb0(%arg0: tensor<5x1xi1>):
    %0 = "nn.and"(%arg0) <{scalar = true}> : (tensor<5x1xi1>) -> tensor<5x1xi1>
    "func.return"(%0) : (tensor<5x1xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1xi1>) -> tensor<5x1xi1>, sym_name = "or"}> ({
  ^bb0(%arg0: tensor<5x1xi1>):
    %0 = "nn.or"(%arg0) <{scalar = true}> : (tensor<5x1xi1>) -> tensor<5x1xi1>
    "func.return"(%0) : (tensor<5x1xi1>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1xi32>) -> tensor<5x1xi32>, sym_name = "bit_and"}> ({
  ^bb0(%arg0: tensor<5x1xi32>):
    %0 = "nn.bit_and"(%arg0) <{scalar = 3 : i64}> : (tensor<5x1xi32>) -> tensor<5x1xi32>
    "func.return"(%0) : (tensor<5x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x4xi32>) -> tensor<2x4xi32>, sym_name = "bit_or"}> ({
  ^bb0(%arg0: tensor<2x4xi32>):
    %0 = "nn.bit_or"(%arg0) <{scalar = 3 : i64}> : (tensor<2x4xi32>) -> tensor<2x4xi32>
    "func.return"(%0) : (tensor<2x4xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x4xi32>) -> tensor<2x1x4xi32>, sym_name = "bit_xor"}> ({
  ^bb0(%arg0: tensor<2x1x4xi32>):
    %0 = "nn.bit_xor"(%arg0) <{scalar = 9 : i64}> : (tensor<2x1x4xi32>) -> tensor<2x1x4xi32>
    "func.return"(%0) : (tensor<2x1x4xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xi32>) -> tensor<3x3xi32>, sym_name = "shl"}> ({
  ^bb0(%arg0: tensor<3x3xi32>):
    %0 = "nn.shl"(%arg0) <{scalar = 0 : i64}> : (tensor<3x3xi32>) -> tensor<3x3xi32>
    "func.return"(%0) : (tensor<3x3xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1xi32>) -> tensor<5x1xi32>, sym_name = "shr"}> ({
  ^bb0(%arg0: tensor<5x1xi32>):
    %0 = "nn.shr"(%arg0) <{scalar = 3 : i64}> : (tensor<5x1xi32>) -> tensor<5x1xi32>
    "func.return"(%0) : (tensor<5x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xi32>) -> tensor<3x2xi32>, sym_name = "clamp"}> ({
  ^bb0(%arg0: tensor<3x2xi32>):
    %0 = "nn.clamp"(%arg0) <{max = 5 : i64, min = -2 : i64}> : (tensor<3x2xi32>) -> tensor<3x2xi32>
    "func.return"(%0) : (tensor<3x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>, tensor<1x2xi1>) -> tensor<3x2xf32>, sym_name = "where"}> ({
  ^bb0(%arg0: tensor<3x2xf32>, %arg1: tensor<1x2xi1>):
    %0 = "nn.where"(%arg0, %arg1) <{scalar = 3 : i64}> : (tensor<3x2xf32>, tensor<1x2xi1>) -> tensor<3x2xf32>
    "func.return"(%0) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xi32>) -> tensor<2x3xf32>, sym_name = "cast"}> ({
  ^bb0(%arg0: tensor<2x3xi32>):
    %0 = "nn.cast"(%arg0) <{dtype = f32}> : (tensor<2x3xi32>) -> tensor<2x3xf32>
    "func.return"(%0) : (tensor<2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2x1xf32>) -> tensor<6xf32>, sym_name = "reshape"}> ({
  ^bb0(%arg0: tensor<3x2x1xf32>):
    %0 = "nn.reshape"(%arg0) <{shape = [-1 : i64]}> : (tensor<3x2x1xf32>) -> tensor<6xf32>
    "func.return"(%0) : (tensor<6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1x1xi32>) -> tensor<5x2x1xi32>, sym_name = "expand"}> ({
  ^bb0(%arg0: tensor<5x1x1xi32>):
    %0 = "nn.expand"(%arg0) <{shape = [5 : i64, 2 : i64, 1 : i64]}> : (tensor<5x1x1xi32>) -> tensor<5x2x1xi32>
    "func.return"(%0) : (tensor<5x2x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x1x2xf32>) -> tensor<2x1x3xf32>, sym_name = "permute"}> ({
  ^bb0(%arg0: tensor<3x1x2xf32>):
    %0 = "nn.permute"(%arg0) <{axes = [2 : i64, 1 : i64, 0 : i64]}> : (tensor<3x1x2xf32>) -> tensor<2x1x3xf32>
    "func.return"(%0) : (tensor<2x1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x2xi32>) -> tensor<1x3x2xi32>, sym_name = "flip"}> ({
  ^bb0(%arg0: tensor<1x3x2xi32>):
    %0 = "nn.flip"(%arg0) <{axes = [2 : i64, 1 : i64, 0 : i64]}> : (tensor<1x3x2xi32>) -> tensor<1x3x2xi32>
    "func.return"(%0) : (tensor<1x3x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<7xi32>) -> tensor<3x2xi32>, sym_name = "unfold"}> ({
  ^bb0(%arg0: tensor<7xi32>):
    %0 = "nn.unfold"(%arg0) <{dim = -1 : i64, size = 2 : i64, step = 2 : i64}> : (tensor<7xi32>) -> tensor<3x2xi32>
    "func.return"(%0) : (tensor<3x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<8xf32>) -> tensor<8xf32>, sym_name = "slice"}> ({
  ^bb0(%arg0: tensor<8xf32>):
    %0 = "nn.slice"(%arg0) <{ranges = [[0 : i64, unit, 1 : i64]]}> : (tensor<8xf32>) -> tensor<8xf32>
    "func.return"(%0) : (tensor<8xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<6xi32>, tensor<1xi32>) -> tensor<6xi32>, sym_name = "slice_assign"}> ({
  ^bb0(%arg0: tensor<6xi32>, %arg1: tensor<1xi32>):
    %0 = "nn.slice_assign"(%arg0, %arg1) <{ranges = [[-4 : i64, 3 : i64, -3 : i64]]}> : (tensor<6xi32>, tensor<1xi32>) -> tensor<6xi32>
    "func.return"(%0) : (tensor<6xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xf32>) -> tensor<10xf32>, sym_name = "repeat"}> ({
  ^bb0(%arg0: tensor<5xf32>):
    %0 = "nn.repeat"(%arg0) <{dim = 0 : i64, times = 2 : i64}> : (tensor<5xf32>) -> tensor<10xf32>
    "func.return"(%0) : (tensor<10xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xf32>, tensor<2xf32>) -> tensor<7xf32>, sym_name = "cat"}> ({
  ^bb0(%arg0: tensor<5xf32>, %arg1: tensor<2xf32>):
    %0 = "nn.cat"(%arg0, %arg1) <{dim = 0 : i64}> : (tensor<5xf32>, tensor<2xf32>) -> tensor<7xf32>
    "func.return"(%0) : (tensor<7xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1xf32>, tensor<6xi32>) -> tensor<6xf32>, sym_name = "select"}> ({
  ^bb0(%arg0: tensor<1xf32>, %arg1: tensor<6xi32>):
    %0 = "nn.select"(%arg0, %arg1) <{dim = -1 : i64}> : (tensor<1xf32>, tensor<6xi32>) -> tensor<6xf32>
    "func.return"(%0) : (tensor<6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1xf32>, tensor<4xi32>, tensor<4x1xf32>) -> tensor<2x1xf32>, sym_name = "select_assign"}> ({
  ^bb0(%arg0: tensor<2x1xf32>, %arg1: tensor<4xi32>, %arg2: tensor<4x1xf32>):
    %0 = "nn.select_assign"(%arg0, %arg1, %arg2) <{dim = -2 : i64}> : (tensor<2x1xf32>, tensor<4xi32>, tensor<4x1xf32>) -> tensor<2x1xf32>
    "func.return"(%0) : (tensor<2x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1xf32>, tensor<4x1xi32>) -> tensor<4x1xf32>, sym_name = "gather"}> ({
  ^bb0(%arg0: tensor<5x1xf32>, %arg1: tensor<4x1xi32>):
    %0 = "nn.gather"(%arg0, %arg1) <{dim = 0 : i64}> : (tensor<5x1xf32>, tensor<4x1xi32>) -> tensor<4x1xf32>
    "func.return"(%0) : (tensor<4x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>, tensor<5xi32>, tensor<5xf32>) -> tensor<2xf32>, sym_name = "scatter"}> ({
  ^bb0(%arg0: tensor<2xf32>, %arg1: tensor<5xi32>, %arg2: tensor<5xf32>):
    %0 = "nn.scatter"(%arg0, %arg1, %arg2) <{dim = -1 : i64}> : (tensor<2xf32>, tensor<5xi32>, tensor<5xf32>) -> tensor<2xf32>
    "func.return"(%0) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x2xf32>, tensor<4x1xi32>) -> tensor<4x1x2xf32>, sym_name = "gather_nd"}> ({
  ^bb0(%arg0: tensor<1x1x2xf32>, %arg1: tensor<4x1xi32>):
    %0 = "nn.gather_nd"(%arg0, %arg1) : (tensor<1x1x2xf32>, tensor<4x1xi32>) -> tensor<4x1x2xf32>
    "func.return"(%0) : (tensor<4x1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2x2xi32>, tensor<2x1xi32>, tensor<2x2x2xi32>) -> tensor<2x2x2xi32>, sym_name = "scatter_nd"}> ({
  ^bb0(%arg0: tensor<2x2x2xi32>, %arg1: tensor<2x1xi32>, %arg2: tensor<2x2x2xi32>):
    %0 = "nn.scatter_nd"(%arg0, %arg1, %arg2) <{update = "max"}> : (tensor<2x2x2xi32>, tensor<2x1xi32>, tensor<2x2x2xi32>) -> tensor<2x2x2xi32>
    "func.return"(%0) : (tensor<2x2x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x2xi32>, tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3x2xi32>, sym_name = "scatter_nd_2"}> ({
  ^bb0(%arg0: tensor<2x3x2xi32>, %arg1: tensor<2x3xi32>, %arg2: tensor<2xi32>):
    %0 = "nn.scatter_nd"(%arg0, %arg1, %arg2) <{update = "mul"}> : (tensor<2x3x2xi32>, tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3x2xi32>
    "func.return"(%0) : (tensor<2x3x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3x2xi32>, tensor<2x3xi32>, tensor<2xi32>) -> tensor<3x3x2xi32>, sym_name = "scatter_nd_3"}> ({
  ^bb0(%arg0: tensor<3x3x2xi32>, %arg1: tensor<2x3xi32>, %arg2: tensor<2xi32>):
    %0 = "nn.scatter_nd"(%arg0, %arg1, %arg2) <{update = "min"}> : (tensor<3x3x2xi32>, tensor<2x3xi32>, tensor<2xi32>) -> tensor<3x3x2xi32>
    "func.return"(%0) : (tensor<3x3x2xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x5x3xi32>, tensor<6x2xi32>, tensor<6x3xi32>) -> tensor<2x5x3xi32>, sym_name = "scatter_nd_4"}> ({
  ^bb0(%arg0: tensor<2x5x3xi32>, %arg1: tensor<6x2xi32>, %arg2: tensor<6x3xi32>):
    %0 = "nn.scatter_nd"(%arg0, %arg1, %arg2) <{update = "add"}> : (tensor<2x5x3xi32>, tensor<6x2xi32>, tensor<6x3xi32>) -> tensor<2x5x3xi32>
    "func.return"(%0) : (tensor<2x5x3xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x4xf32>, tensor<1x1xi32>) -> tensor<1x1x4xf32>, sym_name = "embedding"}> ({
  ^bb0(%arg0: tensor<2x4xf32>, %arg1: tensor<1x1xi32>):
    %0 = "nn.embedding"(%arg0, %arg1) : (tensor<2x4xf32>, tensor<1x1xi32>) -> tensor<1x1x4xf32>
    "func.return"(%0) : (tensor<1x1x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x1xf32>, sym_name = "sum"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.sum"(%arg0) <{dim = 1 : i64}> : (tensor<4x2xf32>) -> tensor<4x1xf32>
    "func.return"(%0) : (tensor<4x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x4x1xi32>) -> tensor<3x1x1xi32>, sym_name = "mean"}> ({
  ^bb0(%arg0: tensor<3x4x1xi32>):
    %0 = "nn.mean"(%arg0) <{dim = -2 : i64}> : (tensor<3x4x1xi32>) -> tensor<3x1x1xi32>
    "func.return"(%0) : (tensor<3x1x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x1xi32>) -> tensor<2x3x1xi32>, sym_name = "prod"}> ({
  ^bb0(%arg0: tensor<2x3x1xi32>):
    %0 = "nn.prod"(%arg0) <{dim = -1 : i64}> : (tensor<2x3x1xi32>) -> tensor<2x3x1xi32>
    "func.return"(%0) : (tensor<2x3x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x3xf32>) -> tensor<1x3xf32>, sym_name = "max"}> ({
  ^bb0(%arg0: tensor<4x3xf32>):
    %0 = "nn.max"(%arg0) <{dim = 0 : i64}> : (tensor<4x3xf32>) -> tensor<1x3xf32>
    "func.return"(%0) : (tensor<1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x4xi32>) -> tensor<3x1xi32>, sym_name = "min"}> ({
  ^bb0(%arg0: tensor<3x4xi32>):
    %0 = "nn.min"(%arg0) <{dim = 1 : i64}> : (tensor<3x4xi32>) -> tensor<3x1xi32>
    "func.return"(%0) : (tensor<3x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x3xi32>) -> tensor<4x1xi32>, sym_name = "max_abs"}> ({
  ^bb0(%arg0: tensor<4x3xi32>):
    %0 = "nn.max_abs"(%arg0) <{dim = 1 : i64}> : (tensor<4x3xi32>) -> tensor<4x1xi32>
    "func.return"(%0) : (tensor<4x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x3xf32>) -> tensor<1x3xi32>, sym_name = "argmax"}> ({
  ^bb0(%arg0: tensor<4x3xf32>):
    %0 = "nn.argmax"(%arg0) <{dim = -2 : i64}> : (tensor<4x3xf32>) -> tensor<1x3xi32>
    "func.return"(%0) : (tensor<1x3xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x7x1xi32>) -> tensor<1x7x1xi32>, sym_name = "argmin"}> ({
  ^bb0(%arg0: tensor<1x7x1xi32>):
    %0 = "nn.argmin"(%arg0) <{dim = 2 : i64}> : (tensor<1x7x1xi32>) -> tensor<1x7x1xi32>
    "func.return"(%0) : (tensor<1x7x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x1xi32>) -> (tensor<5x1xi32>, tensor<5x1xi32>), sym_name = "max_with_indices"}> ({
  ^bb0(%arg0: tensor<5x1xi32>):
    %0:2 = "nn.max_with_indices"(%arg0) <{dim = -1 : i64}> : (tensor<5x1xi32>) -> (tensor<5x1xi32>, tensor<5x1xi32>)
    "func.return"(%0#0, %0#1) : (tensor<5x1xi32>, tensor<5x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x4x1xf32>) -> (tensor<1x4x1xf32>, tensor<1x4x1xi32>), sym_name = "min_with_indices"}> ({
  ^bb0(%arg0: tensor<2x4x1xf32>):
    %0:2 = "nn.min_with_indices"(%arg0) <{dim = 0 : i64}> : (tensor<2x4x1xf32>) -> (tensor<1x4x1xf32>, tensor<1x4x1xi32>)
    "func.return"(%0#0, %0#1) : (tensor<1x4x1xf32>, tensor<1x4x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<7xi32>) -> tensor<7xi32>, sym_name = "topk"}> ({
  ^bb0(%arg0: tensor<7xi32>):
    %0 = "nn.topk"(%arg0) <{dim = -1 : i64, k = 7 : i64}> : (tensor<7xi32>) -> tensor<7xi32>
    "func.return"(%0) : (tensor<7xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x7x1xf32>) -> tensor<1x7x1xi32>, sym_name = "argtopk"}> ({
  ^bb0(%arg0: tensor<1x7x1xf32>):
    %0 = "nn.argtopk"(%arg0) <{dim = -1 : i64, k = 1 : i64}> : (tensor<1x7x1xf32>) -> tensor<1x7x1xi32>
    "func.return"(%0) : (tensor<1x7x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>, sym_name = "cumsum"}> ({
  ^bb0(%arg0: tensor<2x2x2xf32>):
    %0 = "nn.cumsum"(%arg0) <{dim = -3 : i64}> : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
    "func.return"(%0) : (tensor<2x2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x2xf32>, sym_name = "cumprod"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.cumprod"(%arg0) <{dim = 1 : i64}> : (tensor<4x2xf32>) -> tensor<4x2xf32>
    "func.return"(%0) : (tensor<4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>, sym_name = "cummin"}> ({
  ^bb0(%arg0: tensor<1x2x3xf32>):
    %0 = "nn.cummin"(%arg0) <{dim = 0 : i64}> : (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
    "func.return"(%0) : (tensor<1x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x4x1xi32>) -> tensor<2x4x1xi32>, sym_name = "cummax"}> ({
  ^bb0(%arg0: tensor<2x4x1xi32>):
    %0 = "nn.cummax"(%arg0) <{dim = -2 : i64}> : (tensor<2x4x1xi32>) -> tensor<2x4x1xi32>
    "func.return"(%0) : (tensor<2x4x1xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1xi32>, tensor<1x4xi32>) -> tensor<2x4xi32>, sym_name = "matmul"}> ({
  ^bb0(%arg0: tensor<2x1xi32>, %arg1: tensor<1x4xi32>):
    %0 = "nn.matmul"(%arg0, %arg1) : (tensor<2x1xi32>, tensor<1x4xi32>) -> tensor<2x4xi32>
    "func.return"(%0) : (tensor<2x4xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x1xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "cross"}> ({
  ^bb0(%arg0: tensor<3x1xf32>, %arg1: tensor<3x2xf32>):
    %0 = "nn.cross"(%arg0, %arg1) <{dim = -2 : i64}> : (tensor<3x1xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
    "func.return"(%0) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1xf32>, tensor<1x4xf32>, tensor<4xf32>) -> tensor<4xf32>, sym_name = "linear"}> ({
  ^bb0(%arg0: tensor<1xf32>, %arg1: tensor<1x4xf32>, %arg2: tensor<4xf32>):
    %0 = "nn.linear"(%arg0, %arg1, %arg2) : (tensor<1xf32>, tensor<1x4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "func.return"(%0) : (tensor<4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x5xf32>, tensor<1x3x2xf32>, tensor<1xf32>) -> tensor<1x1x8xf32>, sym_name = "conv"}> ({
  ^bb0(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1x3x2xf32>, %arg2: tensor<1xf32>):
    %0 = "nn.conv"(%arg0, %arg1, %arg2) <{dilation = [1 : i64], padding = [2 : i64], stride = [1 : i64]}> : (tensor<1x3x5xf32>, tensor<1x3x2xf32>, tensor<1xf32>) -> tensor<1x1x8xf32>
    "func.return"(%0) : (tensor<1x1x8xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x7xf32>, tensor<2x2x2xf32>, tensor<2xf32>) -> tensor<1x2x3xf32>, sym_name = "conv_2"}> ({
  ^bb0(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<2xf32>):
    %0 = "nn.conv"(%arg0, %arg1, %arg2) <{dilation = [2 : i64], groups = 2 : i64, padding = [0 : i64], stride = [2 : i64]}> : (tensor<1x4x7xf32>, tensor<2x2x2xf32>, tensor<2xf32>) -> tensor<1x2x3xf32>
    "func.return"(%0) : (tensor<1x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2x5xf32>, tensor<2x1x2xf32>) -> tensor<3x1x3xf32>, sym_name = "conv_transpose"}> ({
  ^bb0(%arg0: tensor<3x2x5xf32>, %arg1: tensor<2x1x2xf32>):
    %0 = "nn.conv_transpose"(%arg0, %arg1) <{dilation = [2 : i64], padding = [2 : i64], padding_out = [0 : i64], stride = [1 : i64]}> : (tensor<3x2x5xf32>, tensor<2x1x2xf32>) -> tensor<3x1x3xf32>
    "func.return"(%0) : (tensor<3x1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2x7xf32>, tensor<2x1x2xf32>) -> tensor<2x2x7xf32>, sym_name = "conv_transpose_2"}> ({
  ^bb0(%arg0: tensor<2x2x7xf32>, %arg1: tensor<2x1x2xf32>):
    %0 = "nn.conv_transpose"(%arg0, %arg1) <{dilation = [2 : i64], groups = 2 : i64, padding = [1 : i64], padding_out = [0 : i64], stride = [1 : i64]}> : (tensor<2x2x7xf32>, tensor<2x1x2xf32>) -> tensor<2x2x7xf32>
    "func.return"(%0) : (tensor<2x2x7xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>) -> tensor<1x2x3x1xf32>, sym_name = "deform_conv"}> ({
  ^bb0(%arg0: tensor<1x4x6x5xf32>, %arg1: tensor<1x24x3x1xf32>, %arg2: tensor<2x2x2x3xf32>):
    %0 = "nn.deform_conv"(%arg0, %arg1, %arg2) <{dilation = [1 : i64, 1 : i64], offset_groups = 2 : i64, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, padding = [0 : i64, 0 : i64], stride = [2 : i64, 3 : i64], weight_groups = 2 : i64}> : (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>) -> tensor<1x2x3x1xf32>
    "func.return"(%0) : (tensor<1x2x3x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>, tensor<1x1x1x4xf32>, tensor<1x1x1x1xi1>) -> tensor<1x1x1x4xf32>, sym_name = "attention"}> ({
  ^bb0(%arg0: tensor<1x1x1x1xf32>, %arg1: tensor<1x1x1x1xf32>, %arg2: tensor<1x1x1x4xf32>, %arg3: tensor<1x1x1x1xi1>):
    %0 = "nn.attention"(%arg0, %arg1, %arg2, %arg3) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>, scale = 1.0887253055449e+00 : f64, softcap = 1.926271650601418e+00 : f64}> : (tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>, tensor<1x1x1x4xf32>, tensor<1x1x1x1xi1>) -> tensor<1x1x1x4xf32>
    "func.return"(%0) : (tensor<1x1x1x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x1x3xf32>, tensor<1x1x5x3xf32>, tensor<1x1x5x2xf32>) -> tensor<1x1x1x2xf32>, sym_name = "attention_2"}> ({
  ^bb0(%arg0: tensor<1x1x1x3xf32>, %arg1: tensor<1x1x5x3xf32>, %arg2: tensor<1x1x5x2xf32>):
    %0 = "nn.attention"(%arg0, %arg1, %arg2) <{causal = true, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, softcap = 2.395803337814595e+00 : f64}> : (tensor<1x1x1x3xf32>, tensor<1x1x5x3xf32>, tensor<1x1x5x2xf32>) -> tensor<1x1x1x2xf32>
    "func.return"(%0) : (tensor<1x1x1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x5xf32>) -> tensor<1x2x3xf32>, sym_name = "avg_pool"}> ({
  ^bb0(%arg0: tensor<1x2x5xf32>):
    %0 = "nn.avg_pool"(%arg0) <{ceil_mode = true, kernel = [1 : i64], padding = [0 : i64], stride = [2 : i64]}> : (tensor<1x2x5xf32>) -> tensor<1x2x3xf32>
    "func.return"(%0) : (tensor<1x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x6xf32>) -> tensor<2x1x3xf32>, sym_name = "avg_pool_2"}> ({
  ^bb0(%arg0: tensor<2x1x6xf32>):
    %0 = "nn.avg_pool"(%arg0) <{count_include_pad = false, kernel = [2 : i64], padding = [0 : i64], stride = [2 : i64]}> : (tensor<2x1x6xf32>) -> tensor<2x1x3xf32>
    "func.return"(%0) : (tensor<2x1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x7xf32>) -> (tensor<1x1x3xf32>, tensor<1x1x3xi32>), sym_name = "max_pool"}> ({
  ^bb0(%arg0: tensor<1x1x7xf32>):
    %0:2 = "nn.max_pool"(%arg0) <{dilation = [1 : i64], kernel = [1 : i64], padding = [0 : i64], stride = [3 : i64], with_indices = true}> : (tensor<1x1x7xf32>) -> (tensor<1x1x3xf32>, tensor<1x1x3xi32>)
    "func.return"(%0#0, %0#1) : (tensor<1x1x3xf32>, tensor<1x1x3xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x5xf32>) -> tensor<1x2x5xf32>, sym_name = "max_pool_2"}> ({
  ^bb0(%arg0: tensor<1x2x5xf32>):
    %0 = "nn.max_pool"(%arg0) <{ceil_mode = true, dilation = [1 : i64], kernel = [3 : i64], padding = [1 : i64], stride = [1 : i64]}> : (tensor<1x2x5xf32>) -> tensor<1x2x5xf32>
    "func.return"(%0) : (tensor<1x2x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x1x6xf32>) -> tensor<1x2x1x2xf32>, sym_name = "adaptive_avg_pool"}> ({
  ^bb0(%arg0: tensor<1x2x1x6xf32>):
    %0 = "nn.adaptive_avg_pool"(%arg0) <{output_size = [1 : i64, 2 : i64]}> : (tensor<1x2x1x6xf32>) -> tensor<1x2x1x2xf32>
    "func.return"(%0) : (tensor<1x2x1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x2xf32>) -> tensor<2x1x5xf32>, sym_name = "interpolate"}> ({
  ^bb0(%arg0: tensor<2x1x2xf32>):
    %0 = "nn.interpolate"(%arg0) <{align_corners = false, mode = "lanczos3", size = [5 : i64]}> : (tensor<2x1x2xf32>) -> tensor<2x1x5xf32>
    "func.return"(%0) : (tensor<2x1x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x3xf32>) -> tensor<1x1x6xf32>, sym_name = "interpolate_2"}> ({
  ^bb0(%arg0: tensor<1x1x3xf32>):
    %0 = "nn.interpolate"(%arg0) <{mode = "linear", size = [6 : i64]}> : (tensor<1x1x3xf32>) -> tensor<1x1x6xf32>
    "func.return"(%0) : (tensor<1x1x6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x2xf32>) -> tensor<1x2x8xf32>, sym_name = "interpolate_3"}> ({
  ^bb0(%arg0: tensor<1x2x2xf32>):
    %0 = "nn.interpolate"(%arg0) <{mode = "cubic", size = [8 : i64]}> : (tensor<1x2x2xf32>) -> tensor<1x2x8xf32>
    "func.return"(%0) : (tensor<1x2x8xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x3x3xf32>, tensor<1x1x1x2xf32>) -> tensor<1x1x1x1xf32>, sym_name = "grid_sample"}> ({
  ^bb0(%arg0: tensor<1x1x3x3xf32>, %arg1: tensor<1x1x1x2xf32>):
    %0 = "nn.grid_sample"(%arg0, %arg1) <{mode = "nearest", padding_mode = "border"}> : (tensor<1x1x3x3xf32>, tensor<1x1x1x2xf32>) -> tensor<1x1x1x1xf32>
    "func.return"(%0) : (tensor<1x1x1x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x5x2x1xf32>, tensor<1x1x3x2xf32>) -> tensor<1x5x1x3xf32>, sym_name = "grid_sample_2"}> ({
  ^bb0(%arg0: tensor<1x5x2x1xf32>, %arg1: tensor<1x1x3x2xf32>):
    %0 = "nn.grid_sample"(%arg0, %arg1) <{align_corners = true, padding_mode = "border"}> : (tensor<1x5x2x1xf32>, tensor<1x1x3x2xf32>) -> tensor<1x5x1x3xf32>
    "func.return"(%0) : (tensor<1x5x1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x1x3xf32>, tensor<1x1x5x2xf32>) -> tensor<1x4x1x5xf32>, sym_name = "grid_sample_3"}> ({
  ^bb0(%arg0: tensor<1x4x1x3xf32>, %arg1: tensor<1x1x5x2xf32>):
    %0 = "nn.grid_sample"(%arg0, %arg1) <{mode = "bicubic", padding_mode = "border"}> : (tensor<1x4x1x3xf32>, tensor<1x1x5x2xf32>) -> tensor<1x4x1x5xf32>
    "func.return"(%0) : (tensor<1x4x1x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x1x1x1xf32>, tensor<3x4x2x2xf32>) -> tensor<3x1x4x2xf32>, sym_name = "grid_sample_4"}> ({
  ^bb0(%arg0: tensor<3x1x1x1xf32>, %arg1: tensor<3x4x2x2xf32>):
    %0 = "nn.grid_sample"(%arg0, %arg1) <{align_corners = true, padding_mode = "reflection"}> : (tensor<3x1x1x1xf32>, tensor<3x4x2x2xf32>) -> tensor<3x1x4x2xf32>
    "func.return"(%0) : (tensor<3x1x4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>), sym_name = "softmax"}> ({
  ^bb0(%arg0: tensor<5xf32>):
    %0:2 = "nn.softmax"(%arg0) <{dim = 0 : i64, log = true}> : (tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>)
    "func.return"(%0#0, %0#1) : (tensor<5xf32>, tensor<5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>, tensor<1xf32>), sym_name = "layer_norm"}> ({
  ^bb0(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>):
    %0:3 = "nn.layer_norm"(%arg0, %arg1) <{eps = 1.000000e-01 : f64}> : (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>, tensor<1xf32>)
    "func.return"(%0#0, %0#1, %0#2) : (tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>), sym_name = "rms_norm"}> ({
  ^bb0(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>):
    %0:2 = "nn.rms_norm"(%arg0, %arg1) <{eps = 1.000000e-01 : f64}> : (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>)
    "func.return"(%0#0, %0#1) : (tensor<4xf32>, tensor<1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x3xf32>) -> (tensor<1x3x3xf32>, tensor<1x1xf32>, tensor<1x1xf32>), sym_name = "group_norm"}> ({
  ^bb0(%arg0: tensor<1x3x3xf32>):
    %0:3 = "nn.group_norm"(%arg0) <{eps = 1.000000e-01 : f64, groups = 1 : i64, operandSegmentSizes = array<i32: 1, 0, 0>}> : (tensor<1x3x3xf32>) -> (tensor<1x3x3xf32>, tensor<1x1xf32>, tensor<1x1xf32>)
    "func.return"(%0#0, %0#1, %0#2) : (tensor<1x3x3xf32>, tensor<1x1xf32>, tensor<1x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x2xf32>, sym_name = "gelu"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.gelu"(%arg0) <{approximate = true}> : (tensor<4x2xf32>) -> tensor<4x2xf32>
    "func.return"(%0) : (tensor<4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x2xf32>, sym_name = "silu"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.silu"(%arg0) : (tensor<4x2xf32>) -> tensor<4x2xf32>
    "func.return"(%0) : (tensor<4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x2xf32>) -> tensor<4x2xf32>, sym_name = "leaky_relu"}> ({
  ^bb0(%arg0: tensor<4x2xf32>):
    %0 = "nn.leaky_relu"(%arg0) <{slope = 0.000000e+00 : f64}> : (tensor<4x2xf32>) -> tensor<4x2xf32>
    "func.return"(%0) : (tensor<4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x4xf32>) -> tensor<2x4xf32>, sym_name = "elu"}> ({
  ^bb0(%arg0: tensor<2x4xf32>):
    %0 = "nn.elu"(%arg0) <{alpha = 1.7552178360441748e+00 : f64, continuous = true}> : (tensor<2x4xf32>) -> tensor<2x4xf32>
    "func.return"(%0) : (tensor<2x4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x5xf32>, tensor<1xf32>) -> tensor<1x1x5xf32>, sym_name = "prelu"}> ({
  ^bb0(%arg0: tensor<1x1x5xf32>, %arg1: tensor<1xf32>):
    %0 = "nn.prelu"(%arg0, %arg1) : (tensor<1x1x5xf32>, tensor<1xf32>) -> tensor<1x1x5xf32>
    "func.return"(%0) : (tensor<1x1x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5x2x3xf32>, tensor<2x1xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2xf32>, sym_name = "ctc_loss"}> ({
  ^bb0(%arg0: tensor<5x2x3xf32>, %arg1: tensor<2x1xi32>, %arg2: tensor<2xi32>, %arg3: tensor<2xi32>):
    %0 = "nn.ctc_loss"(%arg0, %arg1, %arg2, %arg3) <{blank = 2 : i64}> : (tensor<5x2x3xf32>, tensor<2x1xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2xf32>
    "func.return"(%0) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3xf32>) -> (tensor<6xf32>, tensor<6xf32>), sym_name = "rfft"}> ({
  ^bb0(%arg0: tensor<3xf32>):
    %0:2 = "nn.rfft"(%arg0) <{dim = 0 : i64, n = 11 : i64}> : (tensor<3xf32>) -> (tensor<6xf32>, tensor<6xf32>)
    "func.return"(%0#0, %0#1) : (tensor<6xf32>, tensor<6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>, sym_name = "irfft"}> ({
  ^bb0(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>):
    %0 = "nn.irfft"(%arg0, %arg1) <{dim = 0 : i64, n = 4 : i64}> : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "func.return"(%0) : (tensor<4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x6xf32>) -> tensor<1x6xf32>, sym_name = "dequantize"}> ({
  ^bb0(%arg0: tensor<1x6xf32>):
    %0 = "nn.quantize"(%arg0) <{block = [1 : i64, 3 : i64], scheme = "q2s"}> : (tensor<1x6xf32>) -> !nn.quantized<tensor<1x6xf32>, "q2s", tensor<1x2xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<1x6xf32>, "q2s", tensor<1x2xf32>>) -> tensor<1x6xf32>
    "func.return"(%1) : (tensor<1x6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "dequantize_2"}> ({
  ^bb0(%arg0: tensor<3x2xf32>):
    %0 = "nn.quantize"(%arg0) <{block = [1 : i64, 2 : i64], scheme = "e5m2"}> : (tensor<3x2xf32>) -> !nn.quantized<tensor<3x2xf32>, "e5m2", tensor<3x1xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<3x2xf32>, "e5m2", tensor<3x1xf32>>) -> tensor<3x2xf32>
    "func.return"(%1) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xf32>, sym_name = "dequantize_3"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.quantize"(%arg0) <{scheme = "q4s"}> : (tensor<3x3xf32>) -> !nn.quantized<tensor<3x3xf32>, "q4s", tensor<1xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<3x3xf32>, "q4s", tensor<1xf32>>) -> tensor<3x3xf32>
    "func.return"(%1) : (tensor<3x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "dequantize_4"}> ({
  ^bb0(%arg0: tensor<3x2xf32>, %arg1: tensor<3x2xf32>):
    %0 = "nn.quantize"(%arg0, %arg1) <{block = [1 : i64, 1 : i64], scheme = "e4m3"}> : (tensor<3x2xf32>, tensor<3x2xf32>) -> !nn.quantized<tensor<3x2xf32>, "e4m3", tensor<3x2xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<3x2xf32>, "e4m3", tensor<3x2xf32>>) -> tensor<3x2xf32>
    "func.return"(%1) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x3xf32>) -> tensor<3x3xf32>, sym_name = "dequantize_5"}> ({
  ^bb0(%arg0: tensor<3x3xf32>):
    %0 = "nn.quantize"(%arg0) <{scheme = "e2m1"}> : (tensor<3x3xf32>) -> !nn.quantized<tensor<3x3xf32>, "e2m1", tensor<1xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<3x3xf32>, "e2m1", tensor<1xf32>>) -> tensor<3x3xf32>
    "func.return"(%1) : (tensor<3x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>, sym_name = "dequantize_6"}> ({
  ^bb0(%arg0: tensor<2x1xf32>, %arg1: tensor<2x1xf32>):
    %0 = "nn.quantize"(%arg0, %arg1) <{block = [1 : i64, 1 : i64], scheme = "q2f"}> : (tensor<2x1xf32>, tensor<2x1xf32>) -> !nn.quantized<tensor<2x1xf32>, "q2f", tensor<2x1xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<2x1xf32>, "q2f", tensor<2x1xf32>>) -> tensor<2x1xf32>
    "func.return"(%1) : (tensor<2x1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2xf32>, tensor<1x1xf32>) -> tensor<1x2xf32>, sym_name = "dequantize_7"}> ({
  ^bb0(%arg0: tensor<1x2xf32>, %arg1: tensor<1x1xf32>):
    %0 = "nn.quantize"(%arg0, %arg1) <{block = [1 : i64, 2 : i64], scheme = "q8f"}> : (tensor<1x2xf32>, tensor<1x1xf32>) -> !nn.quantized<tensor<1x2xf32>, "q8f", tensor<1x1xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<1x2xf32>, "q8f", tensor<1x1xf32>>) -> tensor<1x2xf32>
    "func.return"(%1) : (tensor<1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4x6xf32>, tensor<2x2xf32>) -> tensor<4x6xf32>, sym_name = "dequantize_8"}> ({
  ^bb0(%arg0: tensor<4x6xf32>, %arg1: tensor<2x2xf32>):
    %0 = "nn.quantize"(%arg0, %arg1) <{block = [2 : i64, 3 : i64], scheme = "q4f"}> : (tensor<4x6xf32>, tensor<2x2xf32>) -> !nn.quantized<tensor<4x6xf32>, "q4f", tensor<2x2xf32>>
    %1 = "nn.dequantize"(%0) : (!nn.quantized<tensor<4x6xf32>, "q4f", tensor<2x2xf32>>) -> tensor<4x6xf32>
    "func.return"(%1) : (tensor<4x6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x5xf32>, tensor<5xf32>) -> tensor<1xf32>, sym_name = "linear_backward_x"}> ({
  ^bb0(%arg0: tensor<1x5xf32>, %arg1: tensor<5xf32>):
    %0 = "nn.linear_backward_x"(%arg0, %arg1) : (tensor<1x5xf32>, tensor<5xf32>) -> tensor<1xf32>
    "func.return"(%0) : (tensor<1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1xf32>, tensor<5xf32>) -> tensor<1x5xf32>, sym_name = "linear_backward_weight"}> ({
  ^bb0(%arg0: tensor<1xf32>, %arg1: tensor<5xf32>):
    %0 = "nn.linear_backward_weight"(%arg0, %arg1) : (tensor<1xf32>, tensor<5xf32>) -> tensor<1x5xf32>
    "func.return"(%0) : (tensor<1x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x3xf32>) -> tensor<3xf32>, sym_name = "linear_backward_bias"}> ({
  ^bb0(%arg0: tensor<1x4x3xf32>):
    %0 = "nn.linear_backward_bias"(%arg0) : (tensor<1x4x3xf32>) -> tensor<3xf32>
    "func.return"(%0) : (tensor<3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x5xf32>, tensor<1x3x2xf32>, tensor<1x1x8xf32>) -> tensor<1x3x5xf32>, sym_name = "conv_backward_x"}> ({
  ^bb0(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1x3x2xf32>, %arg2: tensor<1x1x8xf32>):
    %0 = "nn.conv_backward_x"(%arg0, %arg1, %arg2) <{dilation = [1 : i64], padding = [2 : i64], stride = [1 : i64]}> : (tensor<1x3x5xf32>, tensor<1x3x2xf32>, tensor<1x1x8xf32>) -> tensor<1x3x5xf32>
    "func.return"(%0) : (tensor<1x3x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x7xf32>, tensor<2x2x2xf32>, tensor<1x2x3xf32>) -> tensor<1x4x7xf32>, sym_name = "conv_backward_x_2"}> ({
  ^bb0(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<1x2x3xf32>):
    %0 = "nn.conv_backward_x"(%arg0, %arg1, %arg2) <{dilation = [2 : i64], groups = 2 : i64, padding = [0 : i64], stride = [2 : i64]}> : (tensor<1x4x7xf32>, tensor<2x2x2xf32>, tensor<1x2x3xf32>) -> tensor<1x4x7xf32>
    "func.return"(%0) : (tensor<1x4x7xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x5xf32>, tensor<1x3x2xf32>, tensor<1x1x8xf32>) -> tensor<1x3x2xf32>, sym_name = "conv_backward_weight"}> ({
  ^bb0(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1x3x2xf32>, %arg2: tensor<1x1x8xf32>):
    %0 = "nn.conv_backward_weight"(%arg0, %arg1, %arg2) <{dilation = [1 : i64], padding = [2 : i64], stride = [1 : i64]}> : (tensor<1x3x5xf32>, tensor<1x3x2xf32>, tensor<1x1x8xf32>) -> tensor<1x3x2xf32>
    "func.return"(%0) : (tensor<1x3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x7xf32>, tensor<2x2x2xf32>, tensor<1x2x3xf32>) -> tensor<2x2x2xf32>, sym_name = "conv_backward_weight_2"}> ({
  ^bb0(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<1x2x3xf32>):
    %0 = "nn.conv_backward_weight"(%arg0, %arg1, %arg2) <{dilation = [2 : i64], groups = 2 : i64, padding = [0 : i64], stride = [2 : i64]}> : (tensor<1x4x7xf32>, tensor<2x2x2xf32>, tensor<1x2x3xf32>) -> tensor<2x2x2xf32>
    "func.return"(%0) : (tensor<2x2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3x5xf32>, tensor<1xf32>, tensor<1x1x8xf32>) -> tensor<1xf32>, sym_name = "conv_backward_bias"}> ({
  ^bb0(%arg0: tensor<1x3x5xf32>, %arg1: tensor<1xf32>, %arg2: tensor<1x1x8xf32>):
    %0 = "nn.conv_backward_bias"(%arg0, %arg1, %arg2) <{dilation = [1 : i64], padding = [2 : i64], stride = [1 : i64]}> : (tensor<1x3x5xf32>, tensor<1xf32>, tensor<1x1x8xf32>) -> tensor<1xf32>
    "func.return"(%0) : (tensor<1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x7xf32>, tensor<2xf32>, tensor<1x2x3xf32>) -> tensor<2xf32>, sym_name = "conv_backward_bias_2"}> ({
  ^bb0(%arg0: tensor<1x4x7xf32>, %arg1: tensor<2xf32>, %arg2: tensor<1x2x3xf32>):
    %0 = "nn.conv_backward_bias"(%arg0, %arg1, %arg2) <{dilation = [2 : i64], groups = 2 : i64, padding = [0 : i64], stride = [2 : i64]}> : (tensor<1x4x7xf32>, tensor<2xf32>, tensor<1x2x3xf32>) -> tensor<2xf32>
    "func.return"(%0) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>, tensor<1x2x3x1xf32>) -> (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>), sym_name = "deform_conv_backward"}> ({
  ^bb0(%arg0: tensor<1x4x6x5xf32>, %arg1: tensor<1x24x3x1xf32>, %arg2: tensor<2x2x2x3xf32>, %arg3: tensor<1x2x3x1xf32>):
    %0:3 = "nn.deform_conv_backward"(%arg0, %arg1, %arg2, %arg3) <{dilation = [1 : i64, 1 : i64], offset_groups = 2 : i64, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 1>, padding = [0 : i64, 0 : i64], stride = [2 : i64, 3 : i64], weight_groups = 2 : i64}> : (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>, tensor<1x2x3x1xf32>) -> (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>)
    "func.return"(%0#0, %0#1, %0#2) : (tensor<1x4x6x5xf32>, tensor<1x24x3x1xf32>, tensor<2x2x2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x3xf32>, tensor<1x2x3xf32>, tensor<1x2xi32>) -> tensor<1x3xf32>, sym_name = "embedding_backward"}> ({
  ^bb0(%arg0: tensor<1x3xf32>, %arg1: tensor<1x2x3xf32>, %arg2: tensor<1x2xi32>):
    %0 = "nn.embedding_backward"(%arg0, %arg1, %arg2) : (tensor<1x3xf32>, tensor<1x2x3xf32>, tensor<1x2xi32>) -> tensor<1x3xf32>
    "func.return"(%0) : (tensor<1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x6xf32>, tensor<1x1x2xf32>, tensor<1x1x2xi32>) -> tensor<1x1x6xf32>, sym_name = "max_pool_backward"}> ({
  ^bb0(%arg0: tensor<1x1x6xf32>, %arg1: tensor<1x1x2xf32>, %arg2: tensor<1x1x2xi32>):
    %0 = "nn.max_pool_backward"(%arg0, %arg1, %arg2) <{dilation = [2 : i64], kernel = [3 : i64], padding = [0 : i64], stride = [1 : i64], with_indices = true}> : (tensor<1x1x6xf32>, tensor<1x1x2xf32>, tensor<1x1x2xi32>) -> tensor<1x1x6xf32>
    "func.return"(%0) : (tensor<1x1x6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x5xf32>, tensor<1x2x5xf32>, tensor<1x2x5xi32>) -> tensor<1x2x5xf32>, sym_name = "max_pool_backward_2"}> ({
  ^bb0(%arg0: tensor<1x2x5xf32>, %arg1: tensor<1x2x5xf32>, %arg2: tensor<1x2x5xi32>):
    %0 = "nn.max_pool_backward"(%arg0, %arg1, %arg2) <{ceil_mode = true, dilation = [1 : i64], kernel = [3 : i64], padding = [1 : i64], stride = [1 : i64]}> : (tensor<1x2x5xf32>, tensor<1x2x5xf32>, tensor<1x2x5xi32>) -> tensor<1x2x5xf32>
    "func.return"(%0) : (tensor<1x2x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>, sym_name = "softmax_backward"}> ({
  ^bb0(%arg0: tensor<5xf32>, %arg1: tensor<5xf32>):
    %0 = "nn.softmax_backward"(%arg0, %arg1) <{dim = 0 : i64, log = true}> : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
    "func.return"(%0) : (tensor<5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<3xf32>, sym_name = "layer_norm_backward"}> ({
  ^bb0(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>, %arg3: tensor<1xf32>, %arg4: tensor<1xf32>):
    %0 = "nn.layer_norm_backward"(%arg0, %arg1, %arg2, %arg3, %arg4) <{wanted = [true, false, false]}> : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<3xf32>
    "func.return"(%0) : (tensor<3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<1xf32>) -> tensor<3xf32>, sym_name = "rms_norm_backward"}> ({
  ^bb0(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>, %arg3: tensor<1xf32>):
    %0 = "nn.rms_norm_backward"(%arg0, %arg1, %arg2, %arg3) <{wanted = [false, true]}> : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<1xf32>) -> tensor<3xf32>
    "func.return"(%0) : (tensor<3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>, sym_name = "group_norm_backward"}> ({
  ^bb0(%arg0: tensor<2x3xf32>, %arg1: tensor<3xf32>, %arg2: tensor<2x3xf32>, %arg3: tensor<2x1xf32>, %arg4: tensor<2x1xf32>):
    %0 = "nn.group_norm_backward"(%arg0, %arg1, %arg2, %arg3, %arg4) <{groups = 1 : i64, wanted = [true, false, false]}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>
    "func.return"(%0) : (tensor<2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x4xf32>, tensor<1x1x4xf32>, tensor<1xf32>) -> (tensor<1x1x4xf32>, tensor<1xf32>), sym_name = "prelu_backward"}> ({
  ^bb0(%arg0: tensor<1x1x4xf32>, %arg1: tensor<1x1x4xf32>, %arg2: tensor<1xf32>):
    %0:2 = "nn.prelu_backward"(%arg0, %arg1, %arg2) <{wanted = [true, true]}> : (tensor<1x1x4xf32>, tensor<1x1x4xf32>, tensor<1xf32>) -> (tensor<1x1x4xf32>, tensor<1xf32>)
    "func.return"(%0#0, %0#1) : (tensor<1x1x4xf32>, tensor<1xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x4x2xf32>, tensor<4x2xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xf32>) -> tensor<3x4x2xf32>, sym_name = "ctc_loss_backward"}> ({
  ^bb0(%arg0: tensor<3x4x2xf32>, %arg1: tensor<4x2xi32>, %arg2: tensor<4xi32>, %arg3: tensor<4xi32>, %arg4: tensor<4xf32>):
    %0 = "nn.ctc_loss_backward"(%arg0, %arg1, %arg2, %arg3, %arg4) <{blank = 1 : i64}> : (tensor<3x4x2xf32>, tensor<4x2xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xf32>) -> tensor<3x4x2xf32>
    "func.return"(%0) : (tensor<3x4x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x5xf32>, tensor<1x1x5xf32>) -> tensor<1x1x5xf32>, sym_name = "avg_pool_backward"}> ({
  ^bb0(%arg0: tensor<1x1x5xf32>, %arg1: tensor<1x1x5xf32>):
    %0 = "nn.avg_pool_backward"(%arg0, %arg1) <{ceil_mode = true, kernel = [3 : i64], padding = [1 : i64], stride = [1 : i64]}> : (tensor<1x1x5xf32>, tensor<1x1x5xf32>) -> tensor<1x1x5xf32>
    "func.return"(%0) : (tensor<1x1x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x6xf32>, tensor<2x1x3xf32>) -> tensor<2x1x6xf32>, sym_name = "avg_pool_backward_2"}> ({
  ^bb0(%arg0: tensor<2x1x6xf32>, %arg1: tensor<2x1x3xf32>):
    %0 = "nn.avg_pool_backward"(%arg0, %arg1) <{count_include_pad = false, kernel = [2 : i64], padding = [0 : i64], stride = [2 : i64]}> : (tensor<2x1x6xf32>, tensor<2x1x3xf32>) -> tensor<2x1x6xf32>
    "func.return"(%0) : (tensor<2x1x6xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x2xf32>, tensor<1x2x2xf32>) -> tensor<1x2x2xf32>, sym_name = "adaptive_avg_pool_backward"}> ({
  ^bb0(%arg0: tensor<1x2x2xf32>, %arg1: tensor<1x2x2xf32>):
    %0 = "nn.adaptive_avg_pool_backward"(%arg0, %arg1) <{output_size = [2 : i64]}> : (tensor<1x2x2xf32>, tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
    "func.return"(%0) : (tensor<1x2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x1x2xf32>, tensor<2x1x5xf32>) -> tensor<2x1x2xf32>, sym_name = "interpolate_backward"}> ({
  ^bb0(%arg0: tensor<2x1x2xf32>, %arg1: tensor<2x1x5xf32>):
    %0 = "nn.interpolate_backward"(%arg0, %arg1) <{align_corners = false, mode = "lanczos3", size = [5 : i64]}> : (tensor<2x1x2xf32>, tensor<2x1x5xf32>) -> tensor<2x1x2xf32>
    "func.return"(%0) : (tensor<2x1x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x1x3xf32>, tensor<1x1x6xf32>) -> tensor<1x1x3xf32>, sym_name = "interpolate_backward_2"}> ({
  ^bb0(%arg0: tensor<1x1x3xf32>, %arg1: tensor<1x1x6xf32>):
    %0 = "nn.interpolate_backward"(%arg0, %arg1) <{mode = "linear", size = [6 : i64]}> : (tensor<1x1x3xf32>, tensor<1x1x6xf32>) -> tensor<1x1x3xf32>
    "func.return"(%0) : (tensor<1x1x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<1x2x2xf32>, tensor<1x2x8xf32>) -> tensor<1x2x2xf32>, sym_name = "interpolate_backward_3"}> ({
  ^bb0(%arg0: tensor<1x2x2xf32>, %arg1: tensor<1x2x8xf32>):
    %0 = "nn.interpolate_backward"(%arg0, %arg1) <{mode = "cubic", size = [8 : i64]}> : (tensor<1x2x2xf32>, tensor<1x2x8xf32>) -> tensor<1x2x2xf32>
    "func.return"(%0) : (tensor<1x2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "gelu_backward"}> ({
  ^bb0(%arg0: tensor<3x2xf32>, %arg1: tensor<3x2xf32>):
    %0 = "nn.gelu_backward"(%arg0, %arg1) <{approximate = true}> : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
    "func.return"(%0) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>, sym_name = "silu_backward"}> ({
  ^bb0(%arg0: tensor<2x3xf32>, %arg1: tensor<2x3xf32>):
    %0 = "nn.silu_backward"(%arg0, %arg1) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    "func.return"(%0) : (tensor<2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>, sym_name = "leaky_relu_backward"}> ({
  ^bb0(%arg0: tensor<2x3xf32>, %arg1: tensor<2x3xf32>):
    %0 = "nn.leaky_relu_backward"(%arg0, %arg1) <{slope = 1.6963464560751371e+00 : f64}> : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    "func.return"(%0) : (tensor<2x3xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>, sym_name = "elu_backward"}> ({
  ^bb0(%arg0: tensor<3x2xf32>, %arg1: tensor<3x2xf32>):
    %0 = "nn.elu_backward"(%arg0, %arg1) <{alpha = 4.40532664995268e-01 : f64, continuous = true}> : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
    "func.return"(%0) : (tensor<3x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<2xf32>, sym_name = "fused"}> ({
  ^bb0(%x: tensor<2xf32>):
    %y = "nn.fused"() <{kind = "elementwise"}> ({
      %square = "nn.mul"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %sum = "nn.add"(%square, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      "nn.yield"(%sum) : (tensor<2xf32>) -> ()
    }) : () -> tensor<2xf32>
    "nn.drop"(%x) : (tensor<2xf32>) -> ()
    "func.return"(%y) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<2xf32>, sym_name = "all_reduce"}> ({
  ^bb0(%x: tensor<2xf32>):
    %y = "nn.all_reduce"(%x) <{kind = "mean"}> : (tensor<2xf32>) -> tensor<2xf32>
    "func.return"(%y) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<2xf32>, sym_name = "all_reduce_along", sym_visibility = "private"}> ({
  ^bb0(%x: tensor<2xf32>):
    %y = "nn.all_reduce"(%x) <{axis = "batch"}> : (tensor<2xf32>) -> tensor<2xf32>
    "func.return"(%y) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<2xf32>, sym_name = "empty"}> ({
  ^bb0(%x: tensor<2xf32>):
    %space = "nn.empty"() <{dtype = f32, shape = [2 : i64]}> : () -> tensor<2xf32>
    %y = "nn.slice_assign"(%space, %x) <{ranges = [[0 : i64, unit, 1 : i64]]}> : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    "func.return"(%y) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<2xf32>, sym_name = "quantize"}> ({
  ^bb0(%x: tensor<2xf32>):
    %q = "nn.quantize"(%x) <{scale_dtype = f16}> : (tensor<2xf32>) -> !nn.quantized<tensor<2xf32>, "q8s", tensor<1xf16>>
    %y = "nn.dequantize"(%q) : (!nn.quantized<tensor<2xf32>, "q8s", tensor<1xf16>>) -> tensor<2xf32>
    "func.return"(%y) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xf32>, tensor<2xi32>) -> (tensor<2xf32>, tensor<2xf32>), sym_name = "updates"}> ({
  ^bb0(%x: tensor<2xf32>, %at: tensor<2xi32>):
    %a = "nn.scatter"(%x, %at, %x) <{dim = 0 : i64}> : (tensor<2xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<2xf32>
    %b = "nn.select_assign"(%x, %at, %x) <{dim = 0 : i64}> : (tensor<2xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<2xf32>
    "func.return"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2xui32>) -> (tensor<2xi32>, tensor<2xf32>, tensor<2xi1>), sym_name = "random"}> ({
  ^bb0(%key: tensor<2xui32>):
    %a = "nn.random"(%key) <{dtype = i32, hi = 5 : i64, lo = 4 : i64, shape = [2 : i64]}> : (tensor<2xui32>) -> tensor<2xi32>
    %b = "nn.random"(%key) <{distribution = "normal", mean = 3.000000e+00 : f64, std = 0.000000e+00 : f64}> : (tensor<2xui32>) -> tensor<2xf32>
    %c = "nn.random"(%key) <{distribution = "bernoulli", p = 1.000000e+00 : f64}> : (tensor<2xui32>) -> tensor<2xi1>
    "func.return"(%a, %b, %c) : (tensor<2xi32>, tensor<2xf32>, tensor<2xi1>) -> ()
  }) : () -> ()
}) : () -> ()
