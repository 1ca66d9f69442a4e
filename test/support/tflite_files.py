"""A TFLite file written field by field, so that the interpreter is tested without the converter."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def _filled(kind, **fields):
    table = kind()
    vars(table).update(fields)
    return table


def blind_policy(signature=True):
    """end_state is tanh(state), and score is the mean of its channels. Depth is ignored."""
    shapes = {
        "depth": [1, 1, 96, 160],
        "state": [1, 9, 3, 5],
        "end_state": [1, 9, 3, 5],
        "score": [1, 3, 5],
    }
    tensors = [_filled(schema.TensorT, name=f"t_{name}", shape=s) for name, s in shapes.items()]
    tensors.append(_filled(schema.TensorT, shape=[1], type=schema.TensorType.INT32, buffer=1))
    operators = [
        _filled(schema.OperatorT, opcodeIndex=0, inputs=[1], outputs=[2]),
        _filled(schema.OperatorT, opcodeIndex=1, inputs=[2, 4], outputs=[3]),
    ]
    named = [_filled(schema.TensorMapT, name=name, tensorIndex=i) for i, name in enumerate(shapes)]
    # In another order than the graph's, as converters are apt to write them.
    serving = _filled(
        schema.SignatureDefT,
        signatureKey="serving_default",
        inputs=named[1::-1],
        outputs=named[:1:-1],
    )
    graph = _filled(
        schema.SubGraphT, tensors=tensors, operators=operators, inputs=[0, 1], outputs=[2, 3]
    )
    model = _filled(
        schema.ModelT,
        version=3,
        subgraphs=[graph],
        signatureDefs=[serving] * signature,
        buffers=[schema.BufferT(), _filled(schema.BufferT, data=np.int32([1]).view(np.uint8))],
        operatorCodes=[
            _filled(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code)
            for code in (schema.BuiltinOperator.TANH, schema.BuiltinOperator.MEAN)
        ],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
