// Each case is read, and its graph's reference is compared with MLIR's JIT on the case itself. Where
// the JIT cannot run it, `//:` lines give a graph file that means the same.

// Scalar functions, on whole tensors.
func.func @f(%x: tensor<2x6xf32>, %y: tensor<2x6xf32>) -> (tensor<2x6xf32>, tensor<2x6xf32>, tensor<2x6xf32>, tensor<2x6xf32>) {
  %halves = arith.constant dense<[[0.5, 1.5, 2.5, -0.5, -1.5, -2.5], [0.49999997, 3.7, -3.7, 8388609.0, 0.0, 1.0]]> : tensor<2x6xf32>
  %even = math.roundeven %halves : tensor<2x6xf32>
  %away = math.round %halves : tensor<2x6xf32>
  %a = math.absf %x : tensor<2x6xf32>
  %l = math.log10 %a : tensor<2x6xf32>
  %c = math.ceil %y : tensor<2x6xf32>
  %t = math.trunc %x : tensor<2x6xf32>
  %s = math.copysign %l, %y : tensor<2x6xf32>
  %m = math.fma %s, %c, %t : tensor<2x6xf32>
  %p = math.powf %a, %y : tensor<2x6xf32>
  %n = math.tan %x : tensor<2x6xf32>
  %q = arith.maxnumf %p, %n : tensor<2x6xf32>
  return %even, %away, %m, %q : tensor<2x6xf32>, tensor<2x6xf32>, tensor<2x6xf32>, tensor<2x6xf32>
}

// -----
// Comparisons, with NaN and with ties, and integers.
func.func @f(%x: tensor<4xf32>) -> (tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>) {
  %a = arith.constant dense<[1.0, 2.0, 3.0, 0x7FC00000]> : tensor<4xf32>
  %b = arith.constant dense<2.0> : tensor<4xf32>
  %ugt = arith.cmpf ugt, %a, %b : tensor<4xf32>
  %ule = arith.cmpf ule, %a, %b : tensor<4xf32>
  %one = arith.cmpf one, %a, %b : tensor<4xf32>
  %ueq = arith.cmpf ueq, %a, %b : tensor<4xf32>
  %uno = arith.cmpf uno, %a, %b : tensor<4xf32>
  %i = arith.constant dense<[-1, 1, 5, -7]> : tensor<4xi32>
  %j = arith.constant dense<[1, -1, 5, -2]> : tensor<4xi32>
  %ult = arith.cmpi ult, %i, %j : tensor<4xi32>
  %bytes = arith.constant dense<[-1, 3, -128, 127]> : tensor<4xi8>
  %u = arith.uitofp %bytes : tensor<4xi8> to tensor<4xf32>
  %s = arith.sitofp %ult : tensor<4xi1> to tensor<4xf32>
  %sum = arith.addf %u, %s : tensor<4xf32>
  %y = arith.mulf %sum, %x : tensor<4xf32>
  return %ugt, %ule, %one, %ueq, %uno, %ult, %y : tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>
}

// -----
// Permuted and projected maps, a start that is data, two reduced loops, and positions.
func.func @f(%x: tensor<?x3x?xf32>, %w: tensor<?x?xf32>, %start: tensor<3xf32>) -> tensor<3xf32> {
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (k, i, j)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%x, %w : tensor<?x3x?xf32>, tensor<?x?xf32>) outs(%start : tensor<3xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %k = linalg.index 2 : index
    %whole = arith.index_cast %k : index to i32
    %weight = arith.sitofp %whole : i32 to f32
    %more = math.fma %a, %b, %sum : f32
    %less = arith.subf %more, %weight : f32
    linalg.yield %less : f32
  } -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----
// A minimum by choice and its position, an output that is transposed, and a sum of one number.
func.func @f(%x: tensor<2x5x3xf32>) -> (tensor<3x2xf32>, tensor<3x2xi64>, tensor<3x2xf32>) {
  %limit = arith.constant dense<-1.0> : tensor<3x2xf32>
  %zero = arith.constant dense<0> : tensor<3x2xi64>
  %half = arith.constant 0.5 : f32
  %y:3 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, i)>],
      iterator_types = ["parallel", "reduction", "parallel"]}
      ins(%x : tensor<2x5x3xf32>) outs(%limit, %zero, %limit : tensor<3x2xf32>, tensor<3x2xi64>, tensor<3x2xf32>) {
  ^bb0(%a: f32, %least: f32, %at: i64, %count: f32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %keeps = arith.cmpf ule, %least, %a : f32
    %value = arith.select %keeps, %least, %a : f32
    %where = arith.select %keeps, %at, %here : i64
    %next = arith.addf %count, %half : f32
    linalg.yield %value, %where, %next : f32, i64, f32
  } -> (tensor<3x2xf32>, tensor<3x2xi64>, tensor<3x2xf32>)
  return %y#0, %y#1, %y#2 : tensor<3x2xf32>, tensor<3x2xi64>, tensor<3x2xf32>
}

// -----
// Named ops.
func.func @f(%x: tensor<?x4xf32>, %w: tensor<3x4xf32>, %b: tensor<2x3x3xf32>) -> (tensor<?x3xf32>, tensor<2x3x3xf32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x4xf32>
  %e = tensor.empty(%n) : tensor<?x3xf32>
  %et = tensor.empty() : tensor<4x3xf32>
  %er = tensor.empty(%n) : tensor<?xf32>
  %t = linalg.transpose ins(%w : tensor<3x4xf32>) outs(%et : tensor<4x3xf32>) permutation = [1, 0]
  %ones = linalg.fill ins(%one : f32) outs(%e : tensor<?x3xf32>) -> tensor<?x3xf32>
  %m = linalg.matmul ins(%x, %t : tensor<?x4xf32>, tensor<4x3xf32>) outs(%ones : tensor<?x3xf32>) -> tensor<?x3xf32>
  %h = linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%m : tensor<?x3xf32>) outs(%e : tensor<?x3xf32>) -> tensor<?x3xf32>
  %p = linalg.map { math.exp } ins(%h : tensor<?x3xf32>) outs(%e : tensor<?x3xf32>)
  %start = linalg.fill ins(%one : f32) outs(%er : tensor<?xf32>) -> tensor<?xf32>
  %r = linalg.reduce { arith.maximumf } ins(%p : tensor<?x3xf32>) outs(%start : tensor<?xf32>) dimensions = [1]
  %wide = linalg.broadcast ins(%r : tensor<?xf32>) outs(%e : tensor<?x3xf32>) dimensions = [1]
  %y = linalg.div ins(%p, %wide : tensor<?x3xf32>, tensor<?x3xf32>) outs(%e : tensor<?x3xf32>) -> tensor<?x3xf32>
  %eb = tensor.empty() : tensor<3x2x3xf32>
  %eb2 = tensor.empty() : tensor<2x3x3xf32>
  %turned = linalg.transpose ins(%b : tensor<2x3x3xf32>) outs(%eb : tensor<3x2x3xf32>) permutation = [2, 0, 1]
  %back = linalg.transpose ins(%turned : tensor<3x2x3xf32>) outs(%eb2 : tensor<2x3x3xf32>) permutation = [1, 0, 2]
  %z = linalg.batch_matmul ins(%b, %back : tensor<2x3x3xf32>, tensor<2x3x3xf32>) outs(%back : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  return %y, %z : tensor<?x3xf32>, tensor<2x3x3xf32>
}

// -----
// Maps that are no permutation: a convolution, and a table that is looked up.
func.func @f(%x: tensor<1x7x2xf32>, %k: tensor<2x2x3xf32>, %ids: tensor<4xi64> {actlow.range = array<f64: 0.0, 6.0>}) -> (tensor<1x3x3xf32>, tensor<4x2xf32>) {
  %zero = arith.constant dense<0.0> : tensor<1x3x3xf32>
  %y = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
      ins(%x, %k : tensor<1x7x2xf32>, tensor<2x2x3xf32>) outs(%zero : tensor<1x3x3xf32>) -> tensor<1x3x3xf32>
  %c0 = arith.constant 0 : index
  %e = tensor.empty() : tensor<4x2xf32>
  %rows = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<4xi64>) outs(%e : tensor<4x2xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %column = affine.apply affine_map<(j) -> (1 - j)>(%j)
    %value = tensor.extract %x[%c0, %row, %column] : tensor<1x7x2xf32>
    linalg.yield %value : f32
  } -> tensor<4x2xf32>
  return %y, %rows : tensor<1x3x3xf32>, tensor<4x2xf32>
}

// -----
// Layout, with two slices that fill an empty tensor.
func.func @f(%x: tensor<?x6xf32>) -> (tensor<?xf32>, tensor<?x9xf32>, tensor<?x4xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x6xf32>
  %odd = tensor.extract_slice %x[0, 1] [%n, 3] [1, 2] : tensor<?x6xf32> to tensor<?x3xf32>
  %column = tensor.extract_slice %x[0, 4] [%n, 1] [1, 1] : tensor<?x6xf32> to tensor<?xf32>
  %joined = tensor.concat dim(1) %odd, %x : (tensor<?x3xf32>, tensor<?x6xf32>) -> tensor<?x9xf32>
  %split = tensor.expand_shape %joined [[0], [1, 2]] output_shape [%n, 3, 3] : tensor<?x9xf32> into tensor<?x3x3xf32>
  %flat = tensor.collapse_shape %split [[0, 1, 2]] : tensor<?x3x3xf32> into tensor<?xf32>
  %padded = tensor.pad %x low[1, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : f32
  } : tensor<?x6xf32> to tensor<?x9xf32>
  %e = tensor.empty(%n) : tensor<?x4xf32>
  %half = tensor.insert_slice %odd into %e[0, 1] [%n, 3] [1, 1] : tensor<?x3xf32> into tensor<?x4xf32>
  %whole = tensor.insert_slice %column into %half[0, 0] [%n, 1] [1, 1] : tensor<?xf32> into tensor<?x4xf32>
  %size = arith.index_cast %n : index to i64
  %count = arith.sitofp %size : i64 to f32
  %counts = tensor.splat %count[%n] : tensor<?xf32>
  return %flat, %padded, %whole, %counts : tensor<?xf32>, tensor<?x9xf32>, tensor<?x4xf32>, tensor<?xf32>
}

// -----
// Constants in each form, in 16 and 64 bits, and a private function that is called twice.
func.func private @scaled(%x: tensor<2xf32>, %by: tensor<2xf64>) -> tensor<2xf32> {
  %wide = arith.extf %x : tensor<2xf32> to tensor<2xf64>
  %product = arith.mulf %wide, %by : tensor<2xf64>
  %y = arith.truncf %product : tensor<2xf64> to tensor<2xf32>
  return %y : tensor<2xf32>
}
func.func @f(%x: tensor<2xf32>, %h: tensor<2xf16>) -> (tensor<2xf32>, tensor<2xf16>, tensor<72xi32>) {
  %hex = arith.constant dense<"0x000000000000F83F00000000000008C0"> : tensor<2xf64>
  %splat = arith.constant dense<0x3FD0000000000000> : tensor<2xf64>
  %halves = arith.constant dense<[0x3E00, -2.0]> : tensor<2xf16>
  %blob = arith.constant dense_resource<blob> : tensor<2xf32>
  %long = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
    25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48,
    49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, -72]> : tensor<72xi32>
  %a = call @scaled(%x, %hex) : (tensor<2xf32>, tensor<2xf64>) -> tensor<2xf32>
  %b = call @scaled(%a, %splat) : (tensor<2xf32>, tensor<2xf64>) -> tensor<2xf32>
  %y = arith.addf %b, %blob : tensor<2xf32>
  %z = arith.minimumf %h, %halves : tensor<2xf16>
  return %y, %z, %long : tensor<2xf32>, tensor<2xf16>, tensor<72xi32>
}
{-# dialect_resources: { builtin: { blob: "0x040000000000803F000020C1" } } #-}

// -----
// TOSA.
func.func @f(%x: tensor<2x3x4xf32>, %y: tensor<1x3x1xf32>) -> (tensor<2x3x3xf32>, tensor<2x3xi32>, tensor<6x4xi32>, tensor<2x7x4xf32>) {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %rows = tosa.const_shape {values = dense<[-1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %start = tosa.const_shape {values = dense<[0, 1, 0]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %size = tosa.const_shape {values = dense<[2, 1, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %twice = tosa.const_shape {values = dense<[1, 2, 1]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %m = tosa.mul %x, %y, %shift : (tensor<2x3x4xf32>, tensor<1x3x1xf32>, tensor<1xi8>) -> tensor<2x3x4xf32>
  %c = tosa.clamp %m {min_val = -1.5 : f32, max_val = 2.5 : f32} : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %s = tosa.sigmoid %c : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %least = tosa.reduce_min %x {axis = 0 : i32} : (tensor<2x3x4xf32>) -> tensor<1x3x4xf32>
  %g = tosa.greater %x, %least : (tensor<2x3x4xf32>, tensor<1x3x4xf32>) -> tensor<2x3x4xi1>
  %n = tosa.negate %x, %zero, %zero : (tensor<2x3x4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3x4xf32>
  %w = tosa.select %g, %s, %n : (tensor<2x3x4xi1>, tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %t = tosa.transpose %x {perms = array<i32: 0, 2, 1>} : (tensor<2x3x4xf32>) -> tensor<2x4x3xf32>
  %p = tosa.matmul %w, %t, %zero, %zero : (tensor<2x3x4xf32>, tensor<2x4x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3x3xf32>
  %a = tosa.argmax %x {axis = 2 : i32} : (tensor<2x3x4xf32>) -> tensor<2x3xi32>
  %r = tosa.reshape %c, %rows : (tensor<2x3x4xf32>, !tosa.shape<2>) -> tensor<6x4xf32>
  %i = tosa.cast %r : (tensor<6x4xf32>) -> tensor<6x4xi32>
  %part = tosa.slice %x, %start, %size : (tensor<2x3x4xf32>, !tosa.shape<3>, !tosa.shape<3>) -> tensor<2x1x4xf32>
  %tiled = tosa.tile %x, %twice : (tensor<2x3x4xf32>, !tosa.shape<3>) -> tensor<2x6x4xf32>
  %j = tosa.concat %part, %tiled {axis = 1 : i32} : (tensor<2x1x4xf32>, tensor<2x6x4xf32>) -> tensor<2x7x4xf32>
  return %p, %a, %i, %j : tensor<2x3x3xf32>, tensor<2x3xi32>, tensor<6x4xi32>, tensor<2x7x4xf32>
}

// -----
//: input x: bf16[n, 4]
//: output y = softmax(x * 1.5, axis=0)
func.func @f(%x: tensor<?x4xbf16>) -> tensor<?x4xbf16> {
  %c0 = arith.constant 0 : index
  %scale = arith.constant 0x3FC0 : bf16
  %n = tensor.dim %x, %c0 : tensor<?x4xbf16>
  %scales = tensor.splat %scale[%n] : tensor<?x4xbf16>
  %scaled = arith.mulf %x, %scales : tensor<?x4xbf16>
  %y = linalg.softmax dimension(0) ins(%scaled : tensor<?x4xbf16>) outs(%x : tensor<?x4xbf16>) -> tensor<?x4xbf16>
  return %y : tensor<?x4xbf16>
}

// -----
//: input a: f32[3, 2, 4]
//: input b: f32[4, 5, 2]
//: output y = matmul(transpose(a, perm=[1, 0, 2]), transpose(b, perm=[2, 0, 1]))
//: output z = slice(transpose(b, perm=[1, 2, 0]), axis=0, start=1, end=5, step=2)
func.func @f(%a: tensor<3x2x4xf32>, %b: tensor<4x5x2xf32>) -> (tensor<2x3x5xf32>, tensor<2x2x4xf32>) {
  %y = "stablehlo.dot_general"(%a, %b) <{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [1], rhs_batching_dimensions = [2], lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [0]>}> : (tensor<3x2x4xf32>, tensor<4x5x2xf32>) -> tensor<2x3x5xf32>
  %t = "stablehlo.broadcast_in_dim"(%b) <{broadcast_dimensions = array<i64: 2, 0, 1>}> : (tensor<4x5x2xf32>) -> tensor<5x2x4xf32>
  %z = "stablehlo.slice"(%t) <{start_indices = array<i64: 1, 0, 0>, limit_indices = array<i64: 5, 2, 4>, strides = array<i64: 2, 1, 1>}> : (tensor<5x2x4xf32>) -> tensor<2x2x4xf32>
  return %y, %z : tensor<2x3x5xf32>, tensor<2x2x4xf32>
}

// -----
//: input x: f32[3, 5]
//: output y = cast(argmax(x, axis=1), i32)
//: output z = where(x >= reshape(max(x, axis=1), [3, 1]), erfc(x * x), clamp(x, -1, 0.5))
func.func @f(%x: tensor<3x5xf32>) -> (tensor<3xi32>, tensor<3x5xf32>) {
  %i = "stablehlo.iota"() <{iota_dimension = 1 : i64}> : () -> tensor<3x5xi32>
  %low = "stablehlo.constant"() <{value = dense<0xFF800000> : tensor<f32>}> : () -> tensor<f32>
  %zero = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  %best:2 = "stablehlo.reduce"(%x, %i, %low, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: tensor<f32>, %p: tensor<i32>, %b: tensor<f32>, %q: tensor<i32>):
    %gt = "stablehlo.compare"(%a, %b) <{comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %nan = "stablehlo.compare"(%a, %a) <{comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %eq = "stablehlo.compare"(%a, %b) <{comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %lt = "stablehlo.compare"(%p, %q) <{comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %wins = "stablehlo.or"(%gt, %nan) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %ties = "stablehlo.and"(%eq, %lt) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %stays = "stablehlo.or"(%wins, %ties) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    %value = "stablehlo.select"(%wins, %a, %b) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
    %where = "stablehlo.select"(%stays, %p, %q) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    "stablehlo.return"(%value, %where) : (tensor<f32>, tensor<i32>) -> ()
  }) : (tensor<3x5xf32>, tensor<3x5xi32>, tensor<f32>, tensor<i32>) -> (tensor<3xf32>, tensor<3xi32>)
  %m = "stablehlo.broadcast_in_dim"(%best#0) <{broadcast_dimensions = array<i64: 0>}> : (tensor<3xf32>) -> tensor<3x5xf32>
  %top = "stablehlo.compare"(%x, %m) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction GE>}> : (tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<3x5xi1>
  %square = "chlo.square"(%x) : (tensor<3x5xf32>) -> tensor<3x5xf32>
  %tail = "chlo.erfc"(%square) : (tensor<3x5xf32>) -> tensor<3x5xf32>
  %whole = "stablehlo.constant"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
  %lo = "stablehlo.convert"(%whole) : (tensor<i32>) -> tensor<f32>
  %hi = "stablehlo.constant"() <{value = dense<0.5> : tensor<f32>}> : () -> tensor<f32>
  %clamped = "stablehlo.clamp"(%lo, %x, %hi) : (tensor<f32>, tensor<3x5xf32>, tensor<f32>) -> tensor<3x5xf32>
  %z = "stablehlo.select"(%top, %tail, %clamped) : (tensor<3x5xi1>, tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
  return %best#1, %z : tensor<3xi32>, tensor<3x5xf32>
}
