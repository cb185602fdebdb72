"""Writing ONNX graphs: each call adds a node and returns the name of its output."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from engine.jit import Array


class GraphWriter:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, f"{self._prefix}/constant{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator: str, *inputs: str | Array | float, output: str = "", **attributes: Any) -> str:
        """An input is a tensor's name, an array, or a float."""
        values = [np.array(given, np.float32) if isinstance(given, float | int) else given for given in inputs]
        names = [given if isinstance(given, str) else self.constant(given) for given in values]
        name = f"{self._prefix}/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output or name], name, **attributes))
        return output or name
