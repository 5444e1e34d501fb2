"""The long tail of operators, through the `onnx` package. Import it only where it is needed."""
