// c = a @ b.T + 1
func.func @product(%a: memref<2x3xf32>, %b: memref<2x3xf32>, %c: memref<2x2xf32>) {
  %c0 = arith.constant 0 : index
  %left = tile.load %a[%c0, %c0] valid [2, 3] : !tile.tile<4x4xf32, left>
  %loaded = tile.load %b[%c0, %c0] valid [2, 3] : !tile.tile<4x4xf32, vec>
  %turned = tile.transpose %loaded dims [1, 0] : !tile.tile<4x4xf32, vec>
  %right = tile.copy %turned : !tile.tile<4x4xf32, right>
  %ones = tile.full(1.0 : f32) valid [2, 2] : !tile.tile<4x4xf32, acc>
  %sum = tile.matmul %left, %right plus %ones : !tile.tile<4x4xf32, acc>
  tile.store %sum, %c[%c0, %c0] : memref<2x2xf32>
  return
}

// The first n rows lose their maximum, and `is_top` says where it was.
func.func @rows(%m: memref<3x2xi32>, %n: index, %is_top: memref<3x2xi1>) {
  %c0 = arith.constant 0 : index
  %t = tile.load %m[%c0, %c0] valid [%n, 2] : !tile.tile<4x2xi32, vec>
  %top = tile.reduce max %t axes [1] : !tile.tile<4xi32, vec>
  %wide = tile.broadcast %top dims [0] valid [%n, 2] : !tile.tile<4x2xi32, vec>
  %less = tile.map arith.subi(%t, %wide) : !tile.tile<4x2xi32, vec>
  %same = tile.map arith.cmpi(%t, %wide) {predicate = 0} : !tile.tile<4x2xi1, vec>
  tile.store %less, %m[%c0, %c0] : memref<3x2xi32>
  tile.store %same, %is_top[%c0, %c0] : memref<3x2xi1>
  return
}

// Swaps the halves of x, through storage at addresses, and copies its new first half to y.
func.func @storage(%x: memref<4xi32>, %y: memref<1x2xi32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %vec = tile.memory : memref<32xi8, "vec">
  %a = tile.alloc %vec at 8 : !tile.memref<2xi32, vec>
  %b = tile.offset %a[%c2] : !tile.memref<2xi32, vec>
  %own = tile.alloc : !tile.memref<1x2xi32, vec>
  tile.load %x[%c0] into %a
  tile.load %x[%c2] into %b
  tile.reshape %b into %own
  tile.store %a, %x[%c2] : memref<4xi32>
  tile.store %b, %x[%c0] : memref<4xi32>
  tile.store %own, %y[%c0, %c0] : memref<1x2xi32>
  return
}
