"builtin.module"() ({
  "func.func"() <{function_type = (index) -> index, sym_name = "countdown"}> ({
  ^bb0(%n: index):
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %c2 = "arith.constant"() <{value = 2 : index}> : () -> index
    %c4 = "arith.constant"() <{value = 4 : index}> : () -> index
    %down = "arith.constant"() <{value = -1 : index}> : () -> index
    %total = "flow.for"(%n, %c0, %down, %c0) ({
    ^bb0(%i: index, %sum: index):
      %skips = "arith.cmpi"(%i, %c4) <{predicate = 0 : i64}> : (index, index) -> i1
      "flow.if"(%skips) ({
        "flow.continue"(%sum) : (index) -> ()
      }, {
      }) : (i1) -> ()
      %stops = "arith.cmpi"(%i, %c2) <{predicate = 0 : i64}> : (index, index) -> i1
      "flow.if"(%stops) ({
        "flow.break"(%sum) : (index) -> ()
      }, {
      }) : (i1) -> ()
      %next = "arith.addi"(%sum, %i) : (index, index) -> index
      "flow.yield"(%next) : (index) -> ()
    }) : (index, index, index, index) -> index
    "func.return"(%total) : (index) -> ()
  }) {flow.kind = "helper"} : () -> ()
  "func.func"() <{function_type = (i32) -> i32, sym_name = "power_above"}> ({
  ^bb0(%n: i32):
    %found = "flow.scope"() ({
      %one = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %never = "flow.loop"(%one) ({
      ^bb0(%power: i32):
        %is_above = "arith.cmpi"(%power, %n) <{predicate = 4 : i64}> : (i32, i32) -> i1
        %next = "flow.if"(%is_above) ({
          "flow.return"(%power) : (i32) -> ()
        }, {
          %twice = "arith.addi"(%power, %power) : (i32, i32) -> i32
          "flow.yield"(%twice) : (i32) -> ()
        }) : (i1) -> i32
        "flow.yield"(%next) : (i32) -> ()
      }) : (i32) -> i32
      "flow.yield"(%never) : (i32) -> ()
    }) : () -> i32
    "func.return"(%found) : (i32) -> ()
  }) {flow.kind = "orchestration"} : () -> ()
  "func.func"() <{function_type = (f32) -> f32, sym_name = "sections"}> ({
  ^bb0(%x: f32):
    %a = "flow.section"() <{kind = 0 : i64}> ({
      %square = "arith.mulf"(%x, %x) : (f32, f32) -> f32
      "flow.yield"(%square) : (f32) -> ()
    }) : () -> f32
    %b = "flow.section"() <{kind = 1 : i64}> ({
      %cube = "arith.mulf"(%a, %x) : (f32, f32) -> f32
      "flow.yield"(%cube) : (f32) -> ()
    }) : () -> f32
    "flow.section"() <{kind = 2 : i64}> ({
      "flow.yield"() : () -> ()
    }) : () -> ()
    %pair = "flow.tuple"(%a, %b) : (f32, f32) -> tuple<f32, f32>
    %second = "flow.item"(%pair) <{position = 1 : i64}> : (tuple<f32, f32>) -> f32
    "func.return"(%second) : (f32) -> ()
  }) {flow.kind = "kernel", flow.unit = "vector"} : () -> ()
  "func.func"() <{function_type = (f32, memref<f32>) -> f32, sym_name = "tokens"}> ({
  ^bb0(%x: f32, %cell: memref<f32>):
    %start = "flow.token"() : () -> !flow.token
    %written = "flow.ordered"(%start) ({
      "memref.store"(%x, %cell) : (f32, memref<f32>) -> ()
      "flow.yield"() : () -> ()
    }) : (!flow.token) -> !flow.write_token
    %y, %read = "flow.ordered"(%written) ({
      %loaded = "memref.load"(%cell) : (memref<f32>) -> f32
      "flow.yield"(%loaded) : (f32) -> ()
    }) : (!flow.write_token) -> (f32, !flow.read_token)
    %both = "flow.token"(%written, %read) : (!flow.write_token, !flow.read_token) -> !flow.token
    "func.return"(%y) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
