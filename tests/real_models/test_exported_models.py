"""Whole exported models on the reference and on onnxruntime. `-rP` shows the differences."""

from importlib import import_module

import numpy as np
import onnx
import pytest
from minilm import minilm_inputs, minilm_path
from nodes import assert_same, onnxruntime_outputs

from onnx_conformance.cases.models.building import as_value
from onnx_conformance.cases.models.reference import run_reference
from onnx_conformance.kernels.native import to_native
from onnx_conformance.kernels.values import to_operand

pytestmark = pytest.mark.real_models

CLASSIFIERS = [
    "tree.DecisionTreeClassifier",
    "ensemble.RandomForestClassifier",
    "ensemble.ExtraTreesClassifier",
    "ensemble.GradientBoostingClassifier",
    "ensemble.AdaBoostClassifier",
    "linear_model.LogisticRegression",
    "linear_model.RidgeClassifier",
    "naive_bayes.GaussianNB",
    "neighbors.KNeighborsClassifier",
]
REGRESSORS = [
    "tree.DecisionTreeRegressor",
    "ensemble.RandomForestRegressor",
    "ensemble.GradientBoostingRegressor",
    "linear_model.Ridge",
    "svm.SVR",
    "svm.LinearSVR",
    "svm.OneClassSVM",
]
TRANSFORMERS = [
    "preprocessing.StandardScaler",
    "preprocessing.MinMaxScaler",
    "preprocessing.RobustScaler",
    "preprocessing.Normalizer",
    "preprocessing.Binarizer",
    "preprocessing.PolynomialFeatures",
    "decomposition.PCA",
]


def estimator(name, **parameters):
    module, _, kind = name.rpartition(".")
    made = getattr(import_module(f"sklearn.{module}"), kind)(**parameters)
    return made.set_params(random_state=0) if "random_state" in made.get_params() else made


def pipeline(*steps):
    return import_module("sklearn.pipeline").make_pipeline(*steps)


def samples(classes=2):
    """Features, and classes that overlap."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=300)
    return np.float32(rng.normal(size=(classes, 6))[y] + rng.normal(size=(300, 6))), y


def floats_in(value):
    """The values of a tensor or of ZipMap's maps, by key."""
    native = to_native(to_operand(value))
    if isinstance(native, list):
        return np.array([[row[key] for key in sorted(row)] for row in native])
    return native if native.dtype.kind == "f" else np.zeros(0)


def assert_model_like_onnxruntime(model, inputs):
    feeds = [tuple(map(as_value, inputs))]
    [ours] = run_reference(model, feeds)
    theirs = onnxruntime_outputs(model, feeds[0])
    for own, other in zip(ours, theirs, strict=True):
        assert_same(to_operand(own), to_operand(other), rtol=1e-4, atol=2e-5)
        print("largest difference:", np.abs(floats_in(own) - floats_in(other)).max(initial=0))


def assert_converts(model, x, y=None):
    """Fitted on two thirds of the rows, and run on all."""
    from skl2onnx import to_onnx

    seen = 2 * len(x) // 3
    model.fit(x[:seen], None if y is None else y[:seen])
    assert_model_like_onnxruntime(to_onnx(model, x[:1]), [x])


@pytest.mark.parametrize("labels", [[3, 8], ["d", "b", "c", "a"]], ids=["binary", "multi-class"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, labels):
    x, y = samples(len(labels))
    scaled = pipeline(estimator("preprocessing.StandardScaler"), estimator(name))
    assert_converts(scaled, x, np.array(labels)[y])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_support_vector_classifiers(kernel, probability, classes):
    svc = estimator("svm.SVC", kernel=kernel, probability=probability)
    assert_converts(svc, *samples(classes))


@pytest.mark.parametrize("classes", [2, 4])
def test_linear_support_vector_classifiers(classes):
    assert_converts(estimator("svm.LinearSVC"), *samples(classes))


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(name):
    x, y = samples()
    assert_converts(estimator(name), x, y + np.sin(x[:, 0]))


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformers(name):
    assert_converts(estimator(name), samples()[0])


def test_missing_values():
    x, y = samples(3)
    x[x > 1.5] = np.nan
    forest = estimator("ensemble.RandomForestClassifier", n_estimators=9)
    assert_converts(pipeline(estimator("impute.SimpleImputer"), forest), x, y)
    assert_converts(forest, x, y)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("encoder", ["OneHotEncoder", "OrdinalEncoder"])
def test_encoders(encoder, as_text):
    x, y = samples(3)
    x = np.clip(x, -1, 1).astype(np.int64)
    steps = estimator(f"preprocessing.{encoder}"), estimator("linear_model.LogisticRegression")
    assert_converts(pipeline(*steps), x.astype(str).astype(object) if as_text else x, y)


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
def test_text_classifiers(name):
    """The exporter splits text with an operator of onnxruntime's own, so the test feeds tokens."""
    from skl2onnx import to_onnx

    rng = np.random.default_rng(0)
    tokens = rng.choice(["the", "cat", "dog", "sat", "ran", "on", "under", "mat"], (60, 9)).astype(
        object
    )
    texts = np.array([" ".join(row) for row in tokens], object)
    vectorizer = estimator(f"feature_extraction.text.{name}", ngram_range=(1, 3))
    fitted = pipeline(vectorizer, estimator("linear_model.LogisticRegression"))
    model = to_onnx(fitted.fit(texts[:40], rng.integers(3, size=40)), texts[:1])
    nodes = model.graph.node
    first = [node.op_type for node in nodes].index("TfIdfVectorizer")
    needed = {nodes[first].input[0]}
    for node in list(nodes)[first::-1]:
        if node.op_type != "TfIdfVectorizer" and needed & set(node.output):
            needed |= set(node.input)
            nodes.remove(node)
    [counter] = [node for node in nodes if node.op_type == "TfIdfVectorizer"]
    declared = onnx.helper.make_tensor_value_info(
        counter.input[0], onnx.TensorProto.STRING, tokens.shape
    )
    model.graph.input[0].CopyFrom(declared)
    assert_model_like_onnxruntime(model, [tokens])


def test_minilm():
    model, inputs = onnx.load(minilm_path()), minilm_inputs([24, 7, 2])
    assert_model_like_onnxruntime(model, [inputs[each.name] for each in model.graph.input])
