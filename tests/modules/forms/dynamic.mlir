// Any number of rows. The result's length is worked out on scalars, in MLIR's own dialects.
func.func @main(%x: tensor<?x3xf32>) -> tensor<?xf32> {
  %w = stablehlo.constant dense<[[1.0, 0.5], [-2.0, 0.25], [0.75, -1.0]]> : tensor<3x2xf32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x3xf32>, tensor<3x2xf32>) -> tensor<?x2xf32>
  %1 = stablehlo.tanh %0 : tensor<?x2xf32>
  %two = stablehlo.constant dense<2.0> : tensor<f32>
  %shape = shape.shape_of %1 : tensor<?x2xf32> -> tensor<2xindex>
  %twos = stablehlo.dynamic_broadcast_in_dim %two, %shape, dims = [] : (tensor<f32>, tensor<2xindex>) -> tensor<?x2xf32>
  %2 = stablehlo.multiply %1, %twos : tensor<?x2xf32>
  %3 = stablehlo.transpose %2, dims = [1, 0] : (tensor<?x2xf32>) -> tensor<2x?xf32>
  %axis = arith.constant 1 : index
  %columns = arith.constant 2 : i64
  %size = tensor.dim %3, %axis : tensor<2x?xf32>
  %rows = arith.index_cast %size : index to i64
  %length = arith.muli %rows, %columns : i64
  %flat = tensor.from_elements %length : tensor<1xi64>
  %4 = stablehlo.dynamic_reshape %3, %flat : (tensor<2x?xf32>, tensor<1xi64>) -> tensor<?xf32>
  return %4 : tensor<?xf32>
}
