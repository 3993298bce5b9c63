// The weights are kept in resources, and a factor comes from the arith dialect.
module {
  func.func @main(%x: tensor<4x3xf32>) -> tensor<8xf32> {
    %w = stablehlo.constant dense_resource<layer.weight> : tensor<3x2xf32>
    %one = arith.constant dense_resource<scale> : tensor<1xbf16>
    %two = arith.constant dense<2> : tensor<1xi32>
    %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
    %1 = stablehlo.tanh %0 : tensor<4x2xf32>
    %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<4x2xf32>) -> tensor<2x4xf32>
    %3 = stablehlo.reshape %2 : (tensor<2x4xf32>) -> tensor<8xf32>
    %4 = stablehlo.convert %one : (tensor<1xbf16>) -> tensor<1xf32>
    %5 = stablehlo.convert %two : (tensor<1xi32>) -> tensor<1xf32>
    %6 = stablehlo.multiply %4, %5 : tensor<1xf32>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0] : (tensor<1xf32>) -> tensor<8xf32>
    %8 = stablehlo.multiply %3, %7 : tensor<8xf32>
    return %8 : tensor<8xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      layer.weight: "0x040000000000803F0000003F000000C00000803E0000403F000080BF",
      scale: "0x02000000803F"
    }
  }
#-}
