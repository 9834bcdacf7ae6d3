// Sums the numbers from n down to 1, skips 4, and stops at 2.
func.func @countdown(%n: index) -> index attributes {flow.kind = "helper"} {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %down = arith.constant -1 : index
  %total = flow.for %i = %n to %c0 step %down iter_args(%sum = %c0) -> (index) {
    %skips = arith.cmpi eq, %i, %c4 : index
    flow.if %skips {
      flow.continue %sum : index
    }
    %stops = arith.cmpi eq, %i, %c2 : index
    flow.if %stops {
      flow.break %sum : index
    }
    %next = arith.addi %sum, %i : index
    flow.yield %next : index
  }
  return %total : index
}

// The first power of two above n.
func.func @power_above(%n: i32) -> i32 attributes {flow.kind = "orchestration"} {
  %found = flow.scope -> (i32) {
    %one = arith.constant 1 : i32
    %never = flow.loop iter_args(%power = %one) -> (i32) {
      %is_above = arith.cmpi sgt, %power, %n : i32
      %next = flow.if %is_above -> (i32) {
        flow.return %power : i32
      } else {
        %twice = arith.addi %power, %power : i32
        flow.yield %twice : i32
      }
      flow.yield %next : i32
    }
    flow.yield %never : i32
  }
  return %found : i32
}

func.func @sections(%x: f32) -> f32 attributes {flow.kind = "kernel", flow.unit = "vector"} {
  %a = flow.section vector -> (f32) {
    %square = arith.mulf %x, %x : f32
    flow.yield %square : f32
  }
  %b = flow.section cube -> (f32) {
    %cube = arith.mulf %a, %x : f32
    flow.yield %cube : f32
  }
  flow.section vf {
  }
  %pair = flow.tuple(%a, %b) : f32, f32
  %second = flow.item %pair[1] : tuple<f32, f32>
  return %second : f32
}

func.func @tokens(%x: f32, %cell: memref<f32>) -> f32 {
  %start = flow.token
  %written = flow.ordered after(%start : !flow.token) -> (!flow.write_token) {
    memref.store %x, %cell[] : memref<f32>
  }
  %y, %read = flow.ordered after(%written : !flow.write_token) -> (f32, !flow.read_token) {
    %loaded = memref.load %cell[] : memref<f32>
    flow.yield %loaded : f32
  }
  %both = flow.token after(%written, %read : !flow.write_token, !flow.read_token)
  return %y : f32
}
