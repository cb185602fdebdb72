"""Xiangqi nets in the ONNX form of Px0, the Xiangqi port of Leela Chess Zero."""
