"""Where numbers are drawn, `cases/randomness.py` judges them. Otherwise Dropout only copies."""

from onnx_conformance.cases.budget import exact

exact("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
exact("Bernoulli", "Multinomial", "Dropout")
