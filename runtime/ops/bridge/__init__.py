"""The fallback for operators with no native kernel: ONNX's inference and reference evaluator.

The `onnx` package is slow to import, so import this one only where it is needed.
"""
