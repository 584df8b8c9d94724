"""Operators on strings, and the counting of n-grams."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import InvalidInput, checked_shape, require
from onnx_conformance.kernels.ops.ml_rules import Floats, Strings, as_rows, one_of, positions_in
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, broadcast_shape
from onnx_conformance.kernels.tensor import to_bytes, to_text


@kernel("StringConcat")
def string_concat(x: Array, y: Array) -> Array:
    return np.add(x, y, out=np.empty(broadcast_shape(x.shape, y.shape), object))


def _change_case(text: str, action: str, locale: str) -> str:
    if action == "NONE":
        return text
    if locale.lower().replace("-", "_").partition("_")[0] in ("tr", "az"):
        dotless = "\N{LATIN SMALL LETTER DOTLESS I}"
        text = text.translate(
            str.maketrans("i", "İ") if action == "UPPER" else str.maketrans("İI", f"i{dotless}")
        )
    return text.upper() if action == "UPPER" else text.lower()


@kernel("StringNormalizer", case_change_action=("NONE", "LOWER", "UPPER"), is_case_sensitive=FLAG)
def string_normalizer(
    x: Array,
    *,
    case_change_action: str,
    is_case_sensitive: int,
    locale: str = "en_US",
    stopwords: Strings = (),
) -> Array:
    require(
        x.ndim == 1 or x.shape[:-1] == (1,), f"X must have shape [C] or [1, C], not {list(x.shape)}"
    )
    folding = "NONE" if is_case_sensitive else "LOWER"
    dropped = {_change_case(word, folding, locale) for word in stopwords}
    kept = [
        _change_case(word, case_change_action, locale)
        for word in x.flat
        if _change_case(word, folding, locale) not in dropped
    ]
    return np.array(kept or [""], object).reshape(*x.shape[:-1], -1)


@kernel("StringSplit")
def string_split(x: Array, *, delimiter: str = "", maxsplit: int = -1) -> tuple[Array, Array]:
    pieces = [
        text.split(delimiter, maxsplit) if delimiter else text.strip().split(None, maxsplit)
        for text in x.flat
    ]
    counts = np.array([len(each) for each in pieces], np.int64).reshape(x.shape)
    padded = np.full(checked_shape((*x.shape, counts.max(initial=0))), "", object)
    is_piece = np.arange(padded.shape[-1]) < counts[..., None]
    padded[is_piece] = np.array([piece for each in pieces for piece in each], object)
    return padded, counts


@kernel("RegexFullMatch")
def regex_full_match(x: Array, *, pattern: str | None = None) -> Array:
    import re2

    if pattern is None:
        raise InvalidInput("pattern must be given")
    options = re2.Options()
    options.log_errors = False
    try:
        regex = re2.compile(to_bytes(pattern), options)
    except re2.error as error:
        raise InvalidInput(f"the pattern is not valid RE2: {to_text(error.args[0])}") from None
    matches = [regex.fullmatch(to_bytes(text)) is not None for text in x.flat]
    return np.array(matches, bool).reshape(x.shape)


def _pooled_grams(pool: Array, ngram_counts: Sequence[int]) -> list[Array]:
    """The 1-grams, the 2-grams and so on, each as a matrix with a row for each n-gram."""
    grams = []
    require(not ngram_counts or ngram_counts[0] == 0, "ngram_counts must start at 0")
    for length, (start, end) in enumerate(pairwise([*ngram_counts, len(pool)]), 1):
        require(
            start <= end <= len(pool) and (end - start) % length == 0,
            f"ngram_counts must mark off whole {length}-grams in the pool",
        )
        grams.append(pool[start:end].reshape(-1, length))
    return grams


def _windows(tokens: Array, length: int, max_skip_count: int) -> Iterator[Array]:
    """[row, start, length] for each even spacing. A 1-gram has only one spacing."""
    width = tokens.shape[1]
    widest = 1 if length == 1 else min(max_skip_count + 1, (width - 1) // (length - 1))
    for step in range(1, widest + 1):
        starts = np.arange(width - (length - 1) * step)
        yield tokens[:, starts[:, None] + step * np.arange(length)]


def _count_grams(tokens: Array, grams: Array, max_skip_count: int) -> Array:
    """[row, n-gram]. Tokens are numbers from -1, which stands for any that the pool lacks."""
    base = int(max(tokens.max(initial=0), grams.max())) + 2
    counts = np.zeros((len(tokens), len(grams)))
    for windows in _windows(tokens, grams.shape[1], max_skip_count):
        # Each prefix is renamed to the last n-gram that starts with it, so the keys stay small.
        pooled, seen = np.zeros(len(grams), np.int64), np.zeros(windows.shape[:2], np.int64)
        for place in range(grams.shape[1]):
            keys = pooled * base + grams[:, place]
            seen = positions_in(keys, seen * base + windows[..., place])
            pooled = positions_in(keys, keys)
        np.add.at(counts, (np.nonzero(seen >= 0)[0], seen[seen >= 0]), 1)
    return counts


@kernel("TfIdfVectorizer", mode=("TF", "IDF", "TFIDF"))
def tf_idf_vectorizer(
    x: Array,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] | None = None,
    pool_strings: Strings | None = None,
    weights: Floats = (),
) -> Array:
    require(
        1 <= min_gram_length <= max_gram_length, "min_gram_length must lie in [1, max_gram_length]"
    )
    require(max_skip_count >= 0, "max_skip_count cannot be negative")
    pool = one_of(pool_int64s=pool_int64s, pool_strings=pool_strings)
    tokens = positions_in(pool, as_rows(x))
    pooled = _pooled_grams(positions_in(pool, pool), ngram_counts)
    total = sum(map(len, pooled))
    require(len(ngram_indexes) == total, f"ngram_indexes must hold {total} values")
    require(len(weights) in (0, total), f"weights must hold {total} values")
    require(min(ngram_indexes, default=0) >= 0, "ngram_indexes cannot be negative")
    result = np.zeros(checked_shape((len(tokens), max(ngram_indexes, default=-1) + 1)))
    counts, start = np.zeros(checked_shape((len(tokens), total))), 0
    for length, grams in enumerate(pooled, 1):
        if min_gram_length <= length <= max_gram_length and len(grams):
            counts[:, start : start + len(grams)] = _count_grams(tokens, grams, max_skip_count)
        start += len(grams)
    rows, found = np.nonzero(counts)
    values = np.ones(len(found)) if mode == "IDF" else counts[rows, found]
    if mode != "TF" and weights:
        values *= np.array(weights)[found]
    np.add.at(result, (rows, np.array(ngram_indexes, np.int64)[found]), values)
    return result.reshape(*x.shape[:-1], result.shape[1])
