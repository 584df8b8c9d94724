import numpy as np
import onnx.parser
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref
from scipy.special import softmax

from onnx_conformance.cases.models.building import NodeCall
from onnx_conformance.kernels import backend
from onnx_conformance.kernels.attribute import Graph
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.schema import PREVIEW
from onnx_conformance.kernels.value_types import TensorType

seeds, flags, windows = st.integers(0, 999), st.integers(0, 1), st.integers(-1, 2)


def qkv(seed=0, dtype=np.float32):
    shapes = (2, 4, 3, 6), (2, 2, 5, 6), (2, 2, 5, 2)
    return [normal(seed + i, shape, dtype) for i, shape in enumerate(shapes)]


@given(flags, flags, st.integers(0, 3), st.sampled_from([None, 0.3]), seeds)
def test_attention_with_a_cache_matches_onnxruntime(packed, causal, mode, scale, seed):
    inputs = [x.swapaxes(1, 2).reshape(2, x.shape[2], -1) if packed else x for x in qkv(seed)]
    inputs += [normal(seed, (4, 3, 7)), normal(seed, (2, 2, 2, 6)), normal(seed, (2, 2, 2, 2))]
    attributes = {"q_num_heads": 4, "kv_num_heads": 2} if packed else {}
    # In mode 2 onnxruntime reports a hidden key as the lowest float rather than as -inf.
    attributes |= {"is_causal": causal * (mode != 2), "qk_matmul_output_mode": mode, "scale": scale}
    assert_like_onnxruntime("Attention", 23, inputs, outputs=4, atol=1e-5, **attributes)


@given(flags, windows, windows, st.sampled_from([0.0, 1.5]), seeds)
def test_attention_sees_the_keys_that_the_text_names(causal, left, right, softcap, seed):
    rng = np.random.default_rng(seed)
    (q, k, v), mask, valid = qkv(seed, float), rng.random((3, 4)) < 0.8, rng.integers(0, 5, 2)
    expected = np.zeros((2, 4, 3, 2))
    for b, h, i in np.ndindex(2, 4, 3):
        p = i + valid[b] - 3
        first, last = p - left if left >= 0 else 0, p if causal else p + right if right >= 0 else 9
        if seen := [j for j in range(valid[b]) if mask[i, j] and first <= j <= last]:
            scores = k[b, h // 2, seen] @ q[b, h, i] / np.sqrt(6)
            scores = softcap * np.tanh(scores / softcap) if softcap else scores
            expected[b, h, i] = softmax(scores) @ v[b, h // 2, seen]
    attributes = {"left_window_size": left, "right_window_size": right, "softcap": softcap}
    actual = ref(
        "Attention", 25, [q, k, v, mask, None, None, valid], is_causal=causal, **attributes
    )
    assert_same(actual, expected, atol=1e-12)


def test_a_narrow_softmax_precision_rounds_the_weights():
    attributes = {"qk_matmul_output_mode": 3, "softmax_precision": onnx.TensorProto.FLOAT16}
    weights = ref("Attention", 23, qkv(), outputs=4, **attributes)[3]
    assert_same(weights, weights.astype(np.float16).astype(np.float32))


def test_attention_without_keys_is_zero():
    q, k, v = qkv()
    assert_same(
        ref("Attention", 23, [q, k[:, :, :0], v[:, :, :0]]), np.zeros((2, 4, 3, 2), q.dtype)
    )


@pytest.mark.parametrize(
    ("opset", "replaced", "rule"),
    [
        (23, {0: normal(0, (2, 3, 24))}, "needs a positive number of heads"),
        (23, {0: normal(0, (2, 3, 3, 6))}, "not a multiple"),
        (23, {2: normal(0, (2, 2, 4, 2))}, "V, split into heads, must have shape"),
        (23, {3: normal(0, (3, 4))}, "attn_mask of shape"),
        (23, {4: normal(0, (2, 2, 1, 6))}, "go together"),
        (24, {6: np.array([1, 6])}, r"nonpad_kv_seqlen must lie in \[0, 5\]"),
        (24, {3: normal(0, (3, 4)), 6: np.array([1, 5])}, r"must lie in \[0, 4\]"),
    ],
)
def test_attention_refusals(opset, replaced, rule):
    given = dict(enumerate(qkv())) | replaced
    with pytest.raises(InvalidInput, match=rule):
        ref("Attention", opset, [given.get(i) for i in range(max(given) + 1)])


def modifier(node):
    return Graph.from_proto(onnx.parser.parse_graph(f"g (float[] x) => (float[] y) {{ {node} }}"))


def test_flex_attention_modifies_scores_and_then_probabilities_in_float():
    q, k, v = (x.astype(float) for x in qkv(dtype=np.float16))
    expected = softmax(-q @ k.repeat(2, 1).swapaxes(2, 3) / 2, -1) ** 2 @ v.repeat(2, 1)
    modifiers = {"score_mod": modifier("y = Neg(x)"), "prob_mod": modifier("y = Mul(x, x)")}
    actual = flex(qkv(dtype=np.float16), scale=0.5, **modifiers)
    assert_same(actual, expected.astype(np.float16), rtol=1e-3)


def test_flex_attention_refuses_a_modifier_that_changes_the_shape():
    with pytest.raises(InvalidInput, match=r"score_mod must return float\[2,4,3,5\]"):
        flex(qkv(), score_mod=modifier("y = Transpose(x)"))


def flex(inputs, **attributes):
    call = NodeCall("FlexAttention", 1, inputs, attributes, PREVIEW)
    model = call.model([TensorType(None)])
    model.opset_import.add(domain="", version=23)
    return backend.prepare(model).run(inputs)[0]


@given(flags, flags, flags, st.sampled_from([0, 2, 4]), seeds)
def test_rotary_embedding_matches_onnxruntime(packed, indexed, interleaved, dim, seed):
    x = normal(seed, (2, 3, 24) if packed else (2, 4, 3, 6))
    shape = (*((7,) if indexed else (2, 3)), (dim or 6) // 2)
    ids = np.random.default_rng(seed).integers(0, 7, (2, 3)) if indexed else None
    inputs = [x, normal(seed + 1, shape), normal(seed + 2, shape), ids]
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": dim, "num_heads": 4}
    assert_like_onnxruntime("RotaryEmbedding", 23, inputs, **attributes)


@pytest.mark.parametrize(
    ("position", "dim", "rule"),
    [(5, 0, "index 5 is outside"), (0, 3, "must be even"), (0, 2, "must have 1 angles")],
)
def test_rotary_embedding_refusals(position, dim, rule):
    inputs = [normal(0, (1, 1, 1, 4)), normal(1, (5, 2)), normal(2, (5, 2)), np.array([[position]])]
    with pytest.raises(InvalidInput, match=rule):
        ref("RotaryEmbedding", 23, inputs, rotary_embedding_dim=dim)
