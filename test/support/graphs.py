"""Small ONNX models with seeded weights, written in ONNX's own text form."""

import numpy as np
import onnx
import onnx.parser

from policy_trt.runtime.precision.half_plan import Fp16Plan


def write(path, text, external=False, opset=17, **weights):
    """A weight is an array, or a shape to fill. Each node is named after its first output."""
    header = f'<ir_version: 8, opset_import: ["": {opset}, "my": 1]>'
    model = onnx.parser.parse_model(f"{header} net {text}")
    random = np.random.default_rng(0)
    for name, value in weights.items():
        if isinstance(value, tuple):
            value = random.standard_normal(value) / np.sqrt(np.prod(value) / value[0])
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    for node in model.graph.node:
        node.name = f"/{node.output[0]}"
    onnx.save(
        model, path, save_as_external_data=external, location="weights.data", size_threshold=64
    )
    return path


def classifier(path, external=False):
    text = """(float[N, 3, H, W] image) => (float[N, 10] logits) {
        convolved = Conv(image, kernel)
        normalised = BatchNormalization(convolved, scale, shift, mean, variance)
        active = Relu(normalised)
        pooled = GlobalMaxPool(active)
        flat = Flatten(pooled)
        even = LayerNormalization(flat, scale, shift)
        logits = MatMul(even, dense)
    }"""
    norm = {"scale": (16,), "shift": (16,), "mean": (16,), "variance": np.linspace(0.5, 2, 16)}
    return write(path, text, external, kernel=(16, 3, 3, 3), dense=(16, 10), **norm)


def two_by_two(path):
    text = """(float[N, 64] a, float[N, 64] b, int32[1] count)
        => (float[N, 64] sum, int32[1] twice) {
        product = MatMul(a, dense)
        sum = Add(product, b)
        twice = Add(count, count)
    }"""
    return write(path, text, dense=(64, 64))


def overflowing(path):
    """Normalisation by hand, of values whose squares are far past 65504."""
    text = """(float[N, 64] x) => (float[N, 64] y) {
        wide = MatMul(x, dense)
        large = Mul(wide, gain)
        square = Pow(large, two)
        power = ReduceMean<axes = [1]>(square)
        size = Sqrt(power)
        unit = Div(large, size)
        y = MatMul(unit, dense)
    }"""
    return write(path, text, dense=(64, 64), gain=1000, two=2)


def cancelling(path):
    """An offset that is added and taken away again, and takes the low digits with it."""
    text = """(float[1, 64] x) => (float[1, 64] y) {
        wide = MatMul(x, dense)
        active = Tanh(wide)
        raised = Add(active, offset)
        lowered = Sub(raised, offset)
        bent = Tanh(lowered)
        y = MatMul(bent, dense)
    }"""
    return write(path, text, dense=(64, 64), offset=2000)


def products(path, groups=1):
    """Every kind of layer that TF32 would round."""
    text = f"""(float[N, 32, 16, 16] x)
        => (float[N, 32, 14, 14] plain, float[N, 32, 14, 14] grouped,
            float[N, 32, 14, 14] depthwise, float[N, 32, 18, 18] spread,
            float[N, 32, 16, 64] dense, float[N, 32, 16, 16] paired,
            float[N, 64] general) {{
        plain = Conv(x, k)
        grouped = Conv<group = 2>(x, half)
        depthwise = Conv<group = 32>(x, single)
        spread = ConvTranspose<group = {groups}>(x, {"k" if groups == 1 else "half"})
        dense = MatMul(x, matrix)
        turned = Transpose<perm = [0, 1, 3, 2]>(x)
        paired = MatMul(x, turned)
        pooled = GlobalMaxPool(x)
        flat = Flatten(pooled)
        general = Gemm<transB = 1>(flat, long)
    }}"""
    kernels = {"k": (32, 32, 3, 3), "half": (32, 16, 3, 3), "single": (32, 1, 3, 3)}
    return write(path, text, matrix=(16, 64), long=(64, 32), **kernels)


def small_policy(path, gain=1):
    """A generation 2 policy of three layers, whose first overflows FP16 with a large `gain`."""
    text = """(float[1, 1, 96, 160] depth, float[1, 9, 3, 5] state)
        => (float[1, 9, 3, 5] end_state, float[1, 3, 5] score) {
        wide = Conv<strides = [32, 32]>(depth, kernel)
        large = Mul(wide, gain)
        features = Div(large, gain)
        mixed = Conv(features, mixer)
        mixed_again = Conv(mixed, mixer)
        joined = Add(mixed_again, state)
        end_state = Tanh(joined)
        score = ReduceMean<axes = [1], keepdims = 0>(end_state)
    }"""
    return write(
        path, text, kernel=np.full((9, 1, 32, 32), 2 / 1024), gain=gain, mixer=(9, 9, 1, 1)
    )


def averaging(path, activation="Relu", last="Neg"):
    """Opset 18 gives ReduceMean its axes as an input, and has Mish, which 17 lacks."""
    text = f"""(float[N, 3, 8, 8] image) => (float[N, 16, 1, 1] pooled)
        <int64[2] axes = {{2, 3}}> {{
        convolved = Conv(image, kernel)
        mean = ReduceMean(convolved, axes)
        active = {activation}(mean)
        pooled = {last}(active)
    }}"""
    return write(path, text, opset=18, kernel=(16, 3, 3, 3))


def to_fp16(model, keep_fp32=()):
    return Fp16Plan(model, keep_fp32).convert().SerializeToString()
