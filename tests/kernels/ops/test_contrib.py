"""What the contrib suite cannot hold to onnxruntime, because its CPU provider lacks it or errs."""

from functools import partial

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn
from nodes import assert_same, normal, ref

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.errors import InvalidInput, Unsupported

assert_close = partial(assert_same, rtol=1e-5, atol=1e-6)
Q, K, V = normal(0, (3, 2, 3, 8))
ONE, ZERO = np.array(1, np.float32), np.array(0, np.uint8)
LENGTHS = [np.int32([2, 2]), np.array(3, np.int32)]
GROUPS = {"num_heads": 2, "kv_num_heads": 2}


def contrib(op, *inputs, **attributes):
    return ref(op, 1, inputs, domain=MICROSOFT, **attributes)


def test_packed_heads_are_the_separate_ones():
    separate = contrib("MultiHeadAttention", Q, K, V, num_heads=2)
    packed = np.stack([x.reshape(2, 3, 2, 4) for x in (Q, K, V)], axis=3)
    assert_same(contrib("MultiHeadAttention", packed, num_heads=2), separate)
    assert_same(contrib("MultiHeadAttention", Q, packed[:, :, :, 1:], num_heads=2), separate)


def test_a_past_state_counts_without_a_present_one():
    query, past = np.zeros((1, 1, 8), np.float32), np.full((1, 1, 2, 8), 7, np.float32)
    inputs, lengths = (query, query, query + 1), (np.int32([2]), np.array(3, np.int32))
    multi = contrib("MultiHeadAttention", *inputs, None, None, None, past, past, num_heads=1)
    grouped = contrib(
        "GroupQueryAttention", *inputs, past, past, *lengths, num_heads=1, kv_num_heads=1
    )
    assert_close(multi, query + 5)
    assert_close(grouped, query + 5)


def test_beams_are_followed_under_any_mask_and_bias():
    past, new = normal(1, (2, 2, 3, 4)), [x[:, :1] for x in (Q, K, V)]
    settings = None, np.int32([2, 3]), normal(2, (2, 1, 1, 3))
    attend = partial(contrib, "MultiHeadAttention", *new, *settings, num_heads=2)
    swapped = past[::-1, :, :2]
    beams = np.int32([[[1, 1, 0], [0, 0, 0]]])
    assert_same(attend(past, past, np.int32([2]), beams), attend(swapped, swapped))


def test_a_shared_buffer_and_a_mask_for_the_longest_sequence():
    buffer, bias = normal(1, (2, 2, 2, 7, 4)), normal(2, (2, 2, 3, 5))
    attend = partial(contrib, "Attention", Q, normal(3, (8, 24)), None, num_heads=2, outputs=2)
    y, present = attend(None, buffer[..., :2, :], bias, unidirectional=1)
    causal = np.broadcast_to(np.tri(7, dtype=np.int32), (2, 1, 7, 7))
    shared = attend(causal, buffer, bias, np.int32([2]), past_present_share_buffer=1)
    assert_same(shared[0], y)
    assert_same(shared[1], np.concatenate([present, buffer[..., 5:, :]], axis=3))


def test_queries_and_keys_are_normalised_by_head_before_they_are_rotated():
    weights, caches = normal(1, (2, 4)), normal(2, (2, 3, 2))

    def normalized(x, weight, epsilon):
        heads = x.reshape(2, 3, 2, 4)
        root = np.sqrt(np.square(heads).mean(-1, keepdims=True) + epsilon)
        return (heads / root * weight).reshape(x.shape)

    attend = partial(contrib, "GroupQueryAttention", do_rotary=1, **GROUPS)
    others = V, None, None, *LENGTHS, *caches
    assert_close(
        attend(Q, K, *others, *[None] * 5, *weights, qk_norm_epsilon=0.5, k_norm_epsilon=2.0),
        attend(normalized(Q, weights[0], 0.5), normalized(K, weights[1], 2), *others),
    )


def test_a_float8_cache_holds_scaled_values_and_saturates():
    value = np.float32([[[1, -1.06, 1000, 0]]])
    empty, half = np.zeros((1, 1, 0, 4), float8_e4m3fn), np.float32([0.5])
    inputs = value, value, value, empty, empty, np.int32([0]), np.array(1, np.int32)
    kinds = {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR", "kv_cache_bit_width": 8}
    attend = partial(contrib, "GroupQueryAttention", num_heads=1, kv_num_heads=1, outputs=3)
    y, _, present = attend(*inputs, *[None] * 5, half, half, **kinds)
    assert_same(present, np.array([[[[2, -2, 448, 0]]]], float8_e4m3fn))
    assert_same(y, np.float32([[[1, -1, 224, 0]]]))


@pytest.mark.parametrize(("bits", "byte", "zero_points"), [(2, 0xFF, 0b1001), (4, 0x33, 0x21)])
def test_each_feature_takes_the_scale_and_zero_point_of_its_group(bits, byte, zero_points):
    b, groups = np.full((1, 2, 2 * bits), byte, np.uint8), np.int32([1, 0] * 16)
    inputs = (
        np.eye(32, dtype=np.float32),
        b,
        np.float32([[10, 7]]),
        np.uint8([[zero_points]]),
        groups,
    )
    y = contrib("MatMulNBits", *inputs, K=32, N=1, bits=bits, block_size=16)
    assert_same(y, np.float32([[(3 - 2) * 7], [(3 - 1) * 10]] * 16))


def test_a_scale_of_a_goes_by_its_shape():
    a, b = np.uint8([[1, 2, 3], [4, 5, 6]]), np.ones((3, 2), np.uint8)
    scaled = {
        (1, 10, 100): [[321, 321], [654, 654]],
        (1, 10): [[6, 60], [15, 150]],
        ((1,), (10,)): [[6, 6], [150, 150]],
    }
    for scale, y in scaled.items():
        assert_same(contrib("MatMulIntegerToFloat", a, b, np.float32(scale), ONE), np.float32(y))


def test_an_omitted_zero_point_is_zero():
    y = contrib("QLinearAdd", np.int8([-3, 100]), ONE, None, np.int8([1, 100]), ONE, None, ONE)
    assert_same(y, np.int8([-2, 127]))


def test_certainty_is_the_code_of_one():
    y = contrib("QLinearSoftmax", np.uint8([9]), ONE, ZERO, np.array(ONE / 255), ZERO, opset=13)
    assert_same(y, np.uint8([255]))


def test_a_matrix_is_transposed_beside_a_vector():
    y = contrib("FusedMatMul", np.float32([[1, 2], [3, 4]]), np.float32([1, 10]), transA=1)
    assert_same(y, np.float32([31, 42]))


WEIGHTS = np.zeros((1, 1, 8), np.uint8), np.float32([[1]])
BLOCKS = {"K": 8, "N": 1, "block_size": 16}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Attention", [Q, normal(1, (8, 24))], {"num_heads": 2, "do_rotary": 1}),
        ("MatMulNBits", [Q, *WEIGHTS], {**BLOCKS, "weight_prepacked": 1}),
        ("MultiHeadAttention", [Q[:, :2], K, V], {"num_heads": 2, "unidirectional": 1}),
    ],
)
def test_what_nothing_defines_is_unsupported(op, inputs, attributes):
    with pytest.raises(Unsupported, match="documented"):
        contrib(op, *inputs, **attributes)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("BiasGelu", [Q, Q[0]], {}, "the bias must have shape"),
        ("SkipLayerNormalization", [Q, Q[:, :1], Q[0, 0]], {}, "skip must have shape"),
        ("FusedGemm", [Q[0], Q[0].T], {"activation": "LeakyRelu"}, "needs a value for alpha"),
        ("MatMulNBits", [Q, *WEIGHTS], {**BLOCKS, "block_size": 8}, "power of 2 from 16"),
        ("Attention", [Q, normal(1, (8, 25))], {"num_heads": 2}, "do not split"),
        (
            "GroupQueryAttention",
            [Q, K, V, None, None, np.int32([2, 4]), np.array(5, np.int32)],
            GROUPS,
            "lacks some of its 2 tokens",
        ),
        (
            "GroupQueryAttention",
            [Q, K, V, None, None, *LENGTHS],
            {**GROUPS, "causal": 0, "local_window_size": 2},
            "a local window needs causal attention",
        ),
        ("QLinearConcat", [ONE, ZERO, np.uint8([1]), ONE], {"axis": 0}, "must be triples"),
    ],
)
def test_a_broken_rule_is_named(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        contrib(op, *inputs, **attributes)
