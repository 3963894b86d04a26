// The textbook's log(1 + e^x).
func.func @softplus(%x: tensor<?xf32>) -> tensor<?xf32> {
  %e = math.exp %x : tensor<?xf32> loc("model.py":12:19)
  %y = math.log1p %e : tensor<?xf32> loc("model.py":12:11)
  return %y : tensor<?xf32>
}
