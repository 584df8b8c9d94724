"""What ONNX means: values, attributes, the kernel registry and the evaluator."""
