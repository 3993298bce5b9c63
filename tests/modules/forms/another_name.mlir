// No function is called main, and only one is public.
module @model {
  func.func private @activation(%x: tensor<4x2xf32>) -> tensor<4x2xf32> {
    %0 = stablehlo.tanh %x : tensor<4x2xf32>
    %1 = stablehlo.add %0, %0 : tensor<4x2xf32>
    return %1 : tensor<4x2xf32>
  }
  func.func @forward(%x: tensor<4x3xf32>) -> tensor<8xf32> {
    %w = stablehlo.constant dense<[[1.0, 0.5], [-2.0, 0.25], [0.75, -1.0]]> : tensor<3x2xf32>
    %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
    %1 = call @activation(%0) : (tensor<4x2xf32>) -> tensor<4x2xf32>
    %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<4x2xf32>) -> tensor<2x4xf32>
    %3 = stablehlo.reshape %2 : (tensor<2x4xf32>) -> tensor<8xf32>
    return %3 : tensor<8xf32>
  }
}
