"""The parts of a transformer, as ONNX functions on maps [N, C, Y, X].

ONNX Runtime expands each into standard operators. Our own kernels know them by name, and run each in one pass.
"""

import onnx.parser
from onnx import FunctionProto

from nets.graph import OPSET, OWN_DOMAIN

_SOURCES = (
    "Silu (x) => (y) { gate = Sigmoid(x)  y = Mul(x, gate) }",
    # In fp32 whatever the graph's precision, since the squares overflow fp16.
    """RmsNorm <epsilon> (x, axes) => (y) {
        exact = Cast <to = 1> (x)
        squares = Mul(exact, exact)
        mean = ReduceMean(squares, axes)
        least = Constant <value_float: float = @epsilon> ()
        padded = Add(mean, least)
        root = Sqrt(padded)
        length = CastLike(root, x)
        y = Div(x, length)
    }""",
    # Each channel turns with its partner, and `sines` is negative in the first of each pair.
    """Rotate (x, cosines, sines, partners) => (y) {
        swapped = Gather <axis = 1> (x, partners)
        along = Mul(x, cosines)
        across = Mul(swapped, sines)
        y = Add(along, across)
    }""",
    # Every point attends to all. The queries come scaled.
    """Attend (queries, keys, values, heads) => (y) {
        same = Constant <value_ints = [0]> ()
        rest = Constant <value_ints = [-1]> ()
        sides = Shape <start = 2> (queries)
        points = ReduceProd(sides)
        by_head = Concat <axis = 0> (same, heads, rest, points)
        q = Reshape(queries, by_head)
        k = Reshape(keys, by_head)
        v = Reshape(values, by_head)
        rows = Transpose <perm = [0, 1, 3, 2]> (q)
        scores = MatMul(rows, k)
        shares = Softmax(scores)
        columns = Transpose <perm = [0, 1, 3, 2]> (shares)
        mixed = MatMul(v, columns)
        shape = Shape(values)
        y = Reshape(mixed, shape)
    }""",
)
_HEADING = f'<domain: "{OWN_DOMAIN}", opset_import: ["": {OPSET}]>'
FUNCTIONS: dict[str, FunctionProto] = {
    function.name: function for function in (onnx.parser.parse_function(f"{_HEADING} {text}") for text in _SOURCES)
}
