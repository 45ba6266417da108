"""Int4 matrix-vector products, in the layout of onnxruntime's MatMulNBits."""
