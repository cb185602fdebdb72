"""KataGo's own weight files, turned into ONNX graphs."""
