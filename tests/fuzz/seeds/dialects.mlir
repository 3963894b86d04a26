func.func @main(%x: tensor<2x8xf32> {actlow.range = [-4.0, 4.0]}) -> tensor<2x8xf32> {
  %half = "tosa.const"() <{values = dense<0.5> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %top = tosa.reduce_max %x {axis = 1 : i32} : (tensor<2x8xf32>) -> tensor<2x1xf32>
  %low = tosa.sub %x, %top : (tensor<2x8xf32>, tensor<2x1xf32>) -> tensor<2x8xf32>
  %root = tosa.pow %low, %half : (tensor<2x8xf32>, tensor<1x1xf32>) -> tensor<2x8xf32>
  %y = call @gate(%root) : (tensor<2x8xf32>) -> tensor<2x8xf32> loc("model.py":3:1)
  return %y : tensor<2x8xf32>
}
func.func private @gate(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %e = tosa.exp %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
  %y = tosa.tanh %e : (tensor<2x8xf32>) -> tensor<2x8xf32>
  return %y : tensor<2x8xf32>
}
// -----
func.func @main(%x: tensor<2x8xf32>) -> tensor<8x2xf32> {
  %zero = "stablehlo.constant"() <{value = dense<0.0> : tensor<f32>}> : () -> tensor<f32>
  %sum = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %both = "stablehlo.add"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.return"(%both) : (tensor<f32>) -> ()
  }) : (tensor<2x8xf32>, tensor<f32>) -> tensor<2xf32>
  %wide = "stablehlo.broadcast_in_dim"(%sum) <{broadcast_dimensions = array<i64: 0>}> : (tensor<2xf32>) -> tensor<2x8xf32>
  %share = "stablehlo.divide"(%x, %wide) : (tensor<2x8xf32>, tensor<2x8xf32>) -> tensor<2x8xf32>
  %y = "stablehlo.transpose"(%share) <{permutation = array<i64: 1, 0>}> : (tensor<2x8xf32>) -> tensor<8x2xf32>
  return %y : tensor<8x2xf32>
}
// -----
func.func @main(%x: tensor<4x6xf16>, %w: tensor<6x3xf16>, %i: tensor<3xi32>) -> tensor<5x3xf16> {
  %zero = "stablehlo.constant"() <{value = dense<0.0> : tensor<f16>}> : () -> tensor<f16>
  %row = "stablehlo.constant"() <{value = dense<[[1.0, 2.5, -3.0]]> : tensor<1x3xf16>}> : () -> tensor<1x3xf16>
  %dot = "stablehlo.dot_general"(%x, %w) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}> : (tensor<4x6xf16>, tensor<6x3xf16>) -> tensor<4x3xf16>
  %part = "stablehlo.slice"(%dot) <{start_indices = array<i64: 0, 0>, limit_indices = array<i64: 4, 3>, strides = array<i64: 2, 1>}> : (tensor<4x3xf16>) -> tensor<2x3xf16>
  %more = "stablehlo.concatenate"(%part, %row) <{dimension = 0 : i64}> : (tensor<2x3xf16>, tensor<1x3xf16>) -> tensor<3x3xf16>
  %pad = "stablehlo.pad"(%more, %zero) <{edge_padding_low = array<i64: 1, 0>, edge_padding_high = array<i64: 1, 0>, interior_padding = array<i64: 0, 0>}> : (tensor<3x3xf16>, tensor<f16>) -> tensor<5x3xf16>
  %at = "stablehlo.iota"() <{iota_dimension = 1 : i64}> : () -> tensor<5x3xf16>
  %is = "stablehlo.compare"(%pad, %at) <{comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<5x3xf16>, tensor<5x3xf16>) -> tensor<5x3xi1>
  %y = "stablehlo.select"(%is, %pad, %at) : (tensor<5x3xi1>, tensor<5x3xf16>, tensor<5x3xf16>) -> tensor<5x3xf16>
  return %y : tensor<5x3xf16>
}
