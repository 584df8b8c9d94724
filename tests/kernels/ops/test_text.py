import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, ref

from onnx_conformance.kernels.errors import InvalidInput


def strings(values):
    return np.array(values, object)


@given(st.integers(0, 2**16), st.sampled_from(["TF", "IDF", "TFIDF"]), st.booleans())
def test_n_grams_match_onnxruntime(seed, mode, as_text):
    rng = np.random.default_rng(seed)
    grams = [rng.permutation(list(np.ndindex((3,) * n)))[: 4 * n - 2] for n in (1, 2, 3)]
    pool = np.concatenate([each.ravel() for each in grams])
    x = rng.integers(4, size=(*rng.integers(1, 4, rng.integers(2)), rng.integers(1, 14)))
    shortest, longest = np.sort(rng.integers(1, 4, 2))
    assert_like_onnxruntime(
        "TfIdfVectorizer",
        9,
        [strings(x.astype(str)) if as_text else x],
        mode=mode,
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=rng.integers(5),
        ngram_counts=[0, 2, 14],
        ngram_indexes=rng.permutation(18),
        weights=rng.random(18),
        **({"pool_strings": pool.astype(str).tolist()} if as_text else {"pool_int64s": pool}),
    )


@given(
    st.lists(st.text("aé, ", min_size=1, max_size=8), min_size=1, max_size=3),
    st.sampled_from([None, "", ",", ", "]),
    st.sampled_from([None, 0, 1, 3]),
)
def test_splits_match_onnxruntime(texts, delimiter, maxsplit):
    inputs = [strings([texts])]
    assert_like_onnxruntime(
        "StringSplit", 20, inputs, outputs=2, delimiter=delimiter, maxsplit=maxsplit
    )


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"stopwords": ["ÉTÉ"]}, ["Iris"]),
        ({"stopwords": ["ÉTÉ"], "is_case_sensitive": 1}, ["Été", "Iris"]),
        ({"stopwords": ["été", "iris"]}, [""]),
        ({"case_change_action": "UPPER"}, ["ÉTÉ", "IRIS"]),
        ({"case_change_action": "UPPER", "locale": "tr_TR.UTF-8"}, ["ÉTÉ", "IRİS"]),
    ],
)
def test_letter_case_goes_beyond_ascii(attributes, expected):
    actual = ref("StringNormalizer", 10, [strings([["Été", "Iris"]])], **attributes)
    assert_same(actual, strings([expected]))


def test_scalars_keep_their_trailing_nul():
    assert_same(ref("StringConcat", 20, [strings("a"), strings("\0")]), strings("a\0"))


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert_same(ref("RegexFullMatch", 20, [strings("a" * 99)], pattern="(a+)+b"), np.array(False))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("RegexFullMatch", [["a"]], {"pattern": r"(a)\1"}, "not valid RE2"),
        ("StringConcat", [["a"] * 2, ["b"] * 3], {}, "do not broadcast"),
        ("StringNormalizer", [[["a"], ["b"]]], {}, r"\[C\] or \[1, C\]"),
        (
            "TfIdfVectorizer",
            [["a"]],
            {"mode": "TF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
            | {"pool_strings": ["a"], "ngram_counts": [0, 0], "ngram_indexes": [0]},
            "whole 2-grams",
        ),
    ],
)
def test_invalid_input_is_refused(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 20, list(map(strings, inputs)), **attributes)
