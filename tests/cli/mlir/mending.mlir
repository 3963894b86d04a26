// Each case faults on metal. A line that ends in `// stays` must be left as it is.

// GELU in a body, between a product of matrices and a sound op.
#id = affine_map<(i, j) -> (i, j)>
func.func @f(%x: tensor<?x4xf32> {actlow.range = array<f64: -100.0, 100.0>}, %w: tensor<4x4xf32> {actlow.range = array<f64: -2.0, 2.0>}) -> tensor<?x4xf32> {
  %cubic = arith.constant 0.044715 : f32
  %scale = arith.constant 0.7978846 : f32
  %one = arith.constant 1.0 : f32
  %three = arith.constant 3 : i64
  %h = linalg.matmul ins(%x, %w : tensor<?x4xf32>, tensor<4x4xf32>) outs(%x : tensor<?x4xf32>) -> tensor<?x4xf32> // stays
  %g = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]} ins(%h : tensor<?x4xf32>) outs(%h : tensor<?x4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %0 = math.fpowi %a, %three : f32, i64
    %1 = math.fma %0, %cubic, %a : f32
    %2 = arith.mulf %1, %scale : f32
    %3 = math.tanh %2 : f32
    %4 = arith.addf %3, %one : f32
    %5 = arith.mulf %a, %4 : f32
    linalg.yield %5 : f32
  } -> tensor<?x4xf32> loc("gelu")
  %y = linalg.abs ins(%g : tensor<?x4xf32>) outs(%x : tensor<?x4xf32>) -> tensor<?x4xf32> // stays
  return %y : tensor<?x4xf32>
}

// -----
// GELU op by op. Its tanh hides that the last product overflows too.
func.func @f(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %half = "tosa.const"() <{values = dense<0.5> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %one = "tosa.const"() <{values = dense<1.0> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %three = "tosa.const"() <{values = dense<3.0> : tensor<2x4xf32>}> : () -> tensor<2x4xf32>
  %cubic = "tosa.const"() <{values = dense<0.044715> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %scale = "tosa.const"() <{values = dense<0.7978846> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %0 = tosa.pow %x, %three : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  %1 = tosa.mul %0, %cubic, %shift : (tensor<2x4xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<2x4xf32>
  %2 = tosa.add %x, %1 : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  %3 = tosa.mul %2, %scale, %shift : (tensor<2x4xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<2x4xf32>
  %4 = tosa.tanh %3 : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %5 = tosa.add %4, %one : (tensor<2x4xf32>, tensor<1x1xf32>) -> tensor<2x4xf32>
  %6 = tosa.mul %5, %half, %shift : (tensor<2x4xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<2x4xf32>
  %y = tosa.mul %x, %6, %shift : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<1xi8>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----
// A softmax with no shift, across two private functions, with a size that is set at launch.
func.func private @total(%e: tensor<?x4xf32>) -> tensor<?xf32> {
  %zero = "stablehlo.constant"() <{value = dense<0.0> : tensor<f32>}> : () -> tensor<f32>
  %0 = "stablehlo.reduce"(%e, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = "stablehlo.add"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.return"(%1) : (tensor<f32>) -> ()
  }) : (tensor<?x4xf32>, tensor<f32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
func.func private @lse(%x: tensor<?x4xf32>) -> (tensor<?xf32>, tensor<?x4xf32>) {
  %0 = "stablehlo.exponential"(%x) : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %1 = call @total(%0) : (tensor<?x4xf32>) -> tensor<?xf32>
  %2 = "stablehlo.log"(%1) : (tensor<?xf32>) -> tensor<?xf32>
  return %2, %x : tensor<?xf32>, tensor<?x4xf32>
}
func.func @f(%x: tensor<?x4xf32> {actlow.range = array<f64: -1000.0, 1000.0>}) -> (tensor<?xf32>, tensor<?x4xf32>) {
  %0:2 = call @lse(%x) : (tensor<?x4xf32>) -> (tensor<?xf32>, tensor<?x4xf32>)
  %1 = "stablehlo.abs"(%0#1) : (tensor<?x4xf32>) -> tensor<?x4xf32>
  return %0#0, %1 : tensor<?xf32>, tensor<?x4xf32>
}

// -----
// Scalars in f64, and a fault that is written twice.
func.func @f(%x: f64) -> (f64, f64) {
  %one = arith.constant 1.0 : f64
  %e = math.exp %x : f64
  %s = arith.addf %e, %one : f64
  %y = arith.divf %e, %s : f64
  %again = arith.divf %e, %s : f64
  return %y, %again : f64, f64
}

// -----
// A test for infinity, which hides that the shift overflows.
func.func @f(%x: tensor<2x4xf32>) -> tensor<2x1xf32> {
  %inf = "tosa.const"() <{values = dense<0x7F800000> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %top = tosa.reduce_max %x {axis = 1 : i32} : (tensor<2x4xf32>) -> tensor<2x1xf32>
  %size = tosa.abs %top : (tensor<2x1xf32>) -> tensor<2x1xf32>
  %test = tosa.equal %size, %inf : (tensor<2x1xf32>, tensor<1x1xf32>) -> tensor<2x1xi1>
  %m = tosa.select %test, %zero, %top : (tensor<2x1xi1>, tensor<1x1xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  %d = tosa.sub %x, %m : (tensor<2x4xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
  %e = tosa.exp %d : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %s = tosa.reduce_sum %e {axis = 1 : i32} : (tensor<2x4xf32>) -> tensor<2x1xf32>
  %l = tosa.log %s : (tensor<2x1xf32>) -> tensor<2x1xf32>
  %y = tosa.add %l, %m : (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  return %y : tensor<2x1xf32>
}

// -----
// A norm, whose stable form scales by the bits of an exponent.
func.func @f(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %zero = "stablehlo.constant"() <{value = dense<0.0> : tensor<f32>}> : () -> tensor<f32>
  %eps = "stablehlo.constant"() <{value = dense<1.0e-5> : tensor<2xf32>}> : () -> tensor<2xf32>
  %q = "chlo.square"(%x) : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %s = "stablehlo.reduce"(%q, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = "stablehlo.add"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.return"(%1) : (tensor<f32>) -> ()
  }) : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %v = "stablehlo.add"(%s, %eps) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %r = "stablehlo.rsqrt"(%v) : (tensor<2xf32>) -> tensor<2xf32>
  %w = "stablehlo.broadcast_in_dim"(%r) <{broadcast_dimensions = array<i64: 0>}> : (tensor<2xf32>) -> tensor<2x4xf32>
  %y = "stablehlo.multiply"(%x, %w) : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
