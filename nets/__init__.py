"""Positions in, policy and value out: ONNX Runtime, input planes, KataGo import and quantisation."""
