"""Models as onnxruntime's optimiser and quantisers leave them, for tests marked `real_models`."""

import numpy as np
import onnx
import onnx.parser
from minilm import minilm_path


def saved_by_a_session(source, target):
    """With every optimisation that does not depend on the processor."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)
    return target


def fused_minilm(target, *, in_float16=False):
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(str(minilm_path()), "bert", num_heads=12, hidden_size=384, opt_level=0)
    if in_float16:
        model.convert_float_to_float16()
    model.save_model_to_file(str(target))
    return target


def dynamically_quantized(source, target):
    from onnxruntime.quantization import quantize_dynamic

    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(source, target, reduce_range=True, extra_options=options)
    return target


def _with_weights(text, shapes):
    model, rng = onnx.parser.parse_model(text), np.random.default_rng(0)
    for name, (shape, size) in shapes.items():
        values = (size * rng.standard_normal(shape)).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{index}"
    return model


def resnet(target):
    """A residual block with a gate, and a classifier."""
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[1,3,64,64] x) => (float[1,100] y) {
        c0 = Conv<pads=[3,3,3,3], strides=[2,2]>(x, w0, b)  r0 = Relu(c0)
        p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2]>(r0)
        c1 = Conv<pads=[1,1,1,1]>(p, w1, b)  r1 = LeakyRelu<alpha=0.1>(c1)
        c2 = Conv<pads=[1,1,1,1]>(r1, w2, b)  gate = Sigmoid(c2)  gated = Mul(c2, gate)
        sum = Add(gated, p)  both = Concat<axis=1>(sum, r1)
        small = AveragePool<kernel_shape=[2,2], strides=[2,2]>(both)
        mean = GlobalAveragePool(small)  flat = Flatten(mean)
        logits = Gemm<transB=1>(flat, w3, b3)  y = Softmax(logits)}"""
    filters = (64, 64, 3, 3), 0.05
    shapes = {"w0": ((64, 3, 7, 7), 0.1), "w1": filters, "w2": filters, "b": (64, 0.1)}
    onnx.save(_with_weights(text, shapes | {"w3": ((100, 128), 0.1), "b3": (100, 0.1)}), target)
    return target


def statically_quantized(source, target):
    from onnxruntime.quantization import CalibrationDataReader, QuantFormat, quantize_static

    images = np.random.default_rng(1).standard_normal((4, 1, 3, 64, 64), np.float32)
    feeds = ({"x": image} for image in images)

    class Reader(CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    quantize_static(source, target, Reader(), quant_format=QuantFormat.QOperator, per_channel=True)
    return target


def decoder(target, accuracy_level=None):
    """One layer in the style of Llama, with a cache and weights of 4 bits."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    text = """<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        g (int64[1,S] ids, float[1,4,P,64] past_key, float[1,4,P,64] past_value,
           int32[1] seqlens, int32 total)
        => (float[1,S,1000] logits, float[1,4,T,64] key, float[1,4,T,64] value) {
        x = Gather(table, ids)  n = SimplifiedLayerNormalization(x, gain)
        q = MatMul(n, wq)  k = MatMul(n, wk)  v = MatMul(n, wv)
        a, key, value = com.microsoft.GroupQueryAttention
            <num_heads=12, kv_num_heads=4, do_rotary=1>
            (q, k, v, past_key, past_value, seqlens, total, cos, sin)
        o = MatMul(a, wo)
        m, "", "", skip = com.microsoft.SkipSimplifiedLayerNormalization(x, o, gain)
        up = MatMul(m, wu)  gate = com.microsoft.QuickGelu<alpha=1.0>(up)  down = MatMul(gate, wd)
        last = com.microsoft.SkipSimplifiedLayerNormalization(skip, down, gain)
        logits = MatMul(last, wl)}"""
    widths = {"wq": 768, "wk": 256, "wv": 256, "wo": 768, "wu": 2048, "wl": 1000}
    shapes = {name: ((768, width), 0.04) for name, width in widths.items()}
    shapes |= {"wd": ((2048, 768), 0.02), "table": ((1000, 768), 1), "gain": (768, 1)}
    model = _with_weights(text, shapes)
    angles = np.arange(128)[:, None] * 1e4 ** -(np.arange(32) / 32)
    for name, values in ("cos", np.cos(angles)), ("sin", np.sin(angles)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    quantizer = MatMulNBitsQuantizer(
        model,
        block_size=32,
        accuracy_level=accuracy_level,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))
    return target


def decoder_inputs(past=40, new=8):
    rng = np.random.default_rng(2)
    past_key, past_value = rng.standard_normal((2, 1, 4, past, 64), np.float32)
    lengths = {"seqlens": np.int32([past + new - 1]), "total": np.int32(past + new)}
    ids = rng.integers(0, 1000, (1, new))
    return {"ids": ids, "past_key": past_key, "past_value": past_value, **lengths}
