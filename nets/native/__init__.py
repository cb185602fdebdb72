"""Our own CPU runtime for convolutional ONNX graphs. docs/nets.md explains why it outruns a general one."""
