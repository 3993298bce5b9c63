// The mhlo dialect, with a copy, which StableHLO lacks, and a tuple for its result.
func.func @main(%x: tensor<4x3xf32>) -> tuple<tensor<8xf32>> {
  %w = mhlo.constant dense<[[1.0, 0.5], [-2.0, 0.25], [0.75, -1.0]]> : tensor<3x2xf32>
  %0 = "mhlo.dot"(%x, %w) : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
  %1 = mhlo.tanh %0 : tensor<4x2xf32>
  %2 = mhlo.copy %1 : tensor<4x2xf32>
  %3 = mhlo.add %1, %2 : tensor<4x2xf32>
  %4 = "mhlo.transpose"(%3) {permutation = dense<[1, 0]> : tensor<2xi64>} : (tensor<4x2xf32>) -> tensor<2x4xf32>
  %5 = mhlo.reshape %4 : (tensor<2x4xf32>) -> tensor<8xf32>
  %6 = mhlo.tuple %5 : tuple<tensor<8xf32>>
  return %6 : tuple<tensor<8xf32>>
}
