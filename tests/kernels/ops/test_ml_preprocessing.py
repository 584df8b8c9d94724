import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.schema import ML

WORDS = np.array([["b", ""], ["z", "a"]], object)


@given(st.integers(0, 2**16), st.sampled_from([(3,), (1, 3), (4, 3)]))
def test_transformers_match_onnxruntime(seed, shape):
    x = np.round(2 * normal(seed, shape))
    for norm in ("MAX", "L1", "L2"):
        assert_like_onnxruntime("Normalizer", 1, [x], domain=ML, norm=norm)
    assert_like_onnxruntime("Binarizer", 1, [x], domain=ML, threshold=1)
    assert_like_onnxruntime("Scaler", 1, [x], domain=ML, offset=[1, 2, 3], scale=[4, -5, 6])
    assert_like_onnxruntime("Imputer", 1, [x], domain=ML, imputed_value_floats=[7, 8, 9])
    assert_like_onnxruntime("FeatureVectorizer", 1, [x, -x], domain=ML, inputdimensions=[3, 3])
    assert_like_onnxruntime("ArrayFeatureExtractor", 1, [x, np.array([[2, 0], [2, 1]])], domain=ML)
    assert_like_onnxruntime("OneHotEncoder", 1, [x * 0.7], domain=ML, cats_int64s=[2, -1, 0])
    assert_like_onnxruntime("ZipMap", 1, [x], domain=ML, classlabels_strings=["c", "a", "b"])


@pytest.mark.parametrize("x", [WORDS, np.array([[1, -1], [7, 0]])])
def test_categories_match_onnxruntime(x):
    assert_like_onnxruntime("LabelEncoder", 1, [x], domain=ML, classes_strings=["a", "b"])
    pairs = {"cats_strings": ["a", "b"], "cats_int64s": [7, 1]}
    assert_like_onnxruntime("CategoryMapper", 1, [x], domain=ML, **pairs)


@pytest.mark.parametrize(
    ("op", "x", "attributes", "expected"),
    [
        ("Binarizer", np.array([2**60, 2**60 + 1]), {"threshold": 2**60}, np.array([0, 1])),
        ("Binarizer", np.float64([np.nan, 0.1]), {"threshold": 0.1}, np.float64([0, 0])),
        ("Normalizer", np.float64([3e200, 4e200]), {"norm": "L2"}, np.float32([0.6, 0.8])),
        ("Normalizer", np.zeros((2, 0)), {"norm": "L2"}, np.zeros((2, 0), np.float32)),
        ("Imputer", np.int32(0), {"imputed_value_int64s": [5]}, np.int32(5)),
        ("OneHotEncoder", np.float32(np.nan), {"cats_int64s": [-(2**63), 0]}, np.float32([0, 0])),
        ("CastMap", {5: "1.5", -2: "3"}, {}, np.float32([3, 1.5])),
        ("CastMap", {1: str(2**60 + 1)}, {"cast_to": "TO_INT64"}, np.array([2**60 + 1])),
        (
            "CastMap",
            {2: np.float32(0.1)},
            {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 3},
            np.array(["", "", "0.1"], object),
        ),
        (
            "DictVectorizer",
            {"c": 8, "a": 4},
            {"string_vocabulary": list("abc")},
            np.array([4, 0, 8]),
        ),
        ("DictVectorizer", {3: "x"}, {"int64_vocabulary": [3, 1]}, np.array(["x", ""], object)),
        (
            "LabelEncoder",
            np.int16([2, 3]),
            {"keys_tensor": np.int16([2]), "values_tensor": np.float64([0.1])},
            np.float64([0.1, -0.0]),
        ),
    ],
)
def test_values_worked_out_from_the_spec(op, x, attributes, expected):
    assert_same(ref(op, 4, [x], domain=ML, **attributes), expected)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("ArrayFeatureExtractor", [WORDS, np.array([2])], {}, r"outside \[0, 1\]"),
        ("FeatureVectorizer", [np.ones(2)], {"inputdimensions": [3]}, "the inputs' sizes"),
        ("Imputer", [np.int32([0])], {"imputed_value_int64s": [2**31]}, "must fit int32"),
        ("Imputer", [np.ones(3)], {"imputed_value_floats": [1, 2]}, "1 or 3 values"),
        ("Normalizer", [np.ones((1, 1, 1))], {}, r"shape \[N, C\] or \[C\]"),
        ("OneHotEncoder", [WORDS], {"cats_strings": ["a"], "zeros": 0}, "must be a category"),
        ("OneHotEncoder", [WORDS], {"cats_int64s": [1]}, "of one type"),
        ("LabelEncoder", [WORDS], {"keys_strings": ["a"], "values_floats": [1, 2]}, "do not pair"),
        ("CastMap", [{1: "x"}], {}, "cannot be cast"),
        ("CastMap", [{1: "1"}], {"map_form": "SPARSE"}, r"outside \[0, 0\]"),
        ("DictVectorizer", [{"z": 1}], {"string_vocabulary": ["a"]}, "in the vocabulary"),
        ("ZipMap", [np.float32([1, 2])], {"classlabels_int64s": [1]}, "2 columns for 1 keys"),
    ],
)
def test_invalid_input_is_refused(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 4, inputs, domain=ML, **attributes)
