"""The operators that onnxruntime adds to ONNX, each composed of standard ones."""
