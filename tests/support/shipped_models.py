"""Models as people ship them, made with the usual tools, for `real_models` tests and benchmarks.

Each is made once, into the project's cache folder. The ResNet, the decoder and the loop need the
extra `model-exporters`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from minilm import minilm_inputs, minilm_path

from onnx_conformance.cases.storage.cache_folder import cache_folder

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
_DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_MAKERS = {}


def shipped(name):
    """A folder with `model.onnx` and `inputs.npz`."""
    folder = cache_folder() / "shipped-models" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (draft := Path(scratch) / name).mkdir()
            np.savez(draft / "inputs.npz", **_MAKERS[name](draft / "model.onnx"))
            draft.rename(folder)
    return folder


def maker(function):
    """It writes the model, and gives its inputs."""
    _MAKERS[function.__name__] = function
    return function


def _normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def _download(path, repository, name):
    from huggingface_hub import hf_hub_download

    path.write_bytes(Path(hf_hub_download(repository, name)).read_bytes())


def _optimised_minilm():
    from onnxruntime.transformers.optimizer import optimize_model

    return optimize_model(str(minilm_path()), "bert", num_heads=12, hidden_size=384, opt_level=1)


@maker
def minilm(path):
    path.write_bytes(minilm_path().read_bytes())
    return minilm_inputs([128])


@maker
def minilm_optimised(path):
    _optimised_minilm().save_model_to_file(str(path))
    return minilm_inputs([96, 32])


@maker
def minilm_float16(path):
    model = _optimised_minilm()
    model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(str(path))
    return minilm_inputs([96, 32])


@maker
def minilm_quantised(path):
    from onnxruntime.quantization import quantize_dynamic

    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(shipped("minilm_optimised") / "model.onnx", path, extra_options=options)
    return minilm_inputs([96, 32])


@maker
def resnet(path):
    import timm
    import torch

    model, image = timm.create_model("resnet18.a1_in1k", pretrained=True), _normal(1, 3, 224, 224)
    example = (torch.from_numpy(image),)
    torch.onnx.export(model.eval(), example, path, input_names=["image"], external_data=False)
    return {"image": image}


def _quantised_resnet(path, form):
    from onnxruntime.quantization import (
        CalibrationDataReader,
        QuantFormat,
        QuantType,
        quantize_static,
    )

    images = ({"image": _normal(1, 3, 224, 224, seed=seed)} for seed in range(1, 5))

    class Images(CalibrationDataReader):
        def get_next(self):
            return next(images, None)

    source = shipped("resnet") / "model.onnx"
    quantize_static(source, path, Images(), QuantFormat[form], activation_type=QuantType.QUInt8)
    return {"image": _normal(1, 3, 224, 224)}


@maker
def resnet_qdq(path):
    return _quantised_resnet(path, "QDQ")


@maker
def resnet_qlinear(path):
    return _quantised_resnet(path, "QOperator")


@maker
def decoder(path):
    """Grouped-query attention and 4-bit weights. Its cache is that of a real prompt."""
    import onnxruntime
    from huggingface_hub import snapshot_download

    source = snapshot_download(_DECODER, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-i", source, "-o", path.parent, "-p", "int4", "-e", "cpu", "-c", scratch]
        # Without -P, our `kernels` folder would hide the package that transformers imports.
        builder = [sys.executable, "-P", "-m", "onnxruntime_genai.models.builder"]
        subprocess.run([*builder, *options, "--extra_options", "hf_token=false"], check=True)
    session = onnxruntime.InferenceSession(path)
    past = [each.name for each in session.get_inputs() if each.name.startswith("past")]
    tokens = np.random.default_rng(0).integers(100, 20_000, (1, 17))
    prompt = {"input_ids": tokens[:, :-1], "attention_mask": np.ones((1, 16), np.int64)}
    present = [name.replace("past_key_values", "present") for name in past]
    cache = session.run(present, prompt | dict.fromkeys(past, np.zeros((1, 3, 0, 64), np.float32)))
    step = {"input_ids": tokens[:, -1:], "attention_mask": np.ones((1, 17), np.int64)}
    return step | dict(zip(past, cache, strict=True))


@maker
def loop(path):
    """A scripted recurrence, which PyTorch exports as an If within a Loop."""
    import torch

    class Recurrence(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.into, self.back = torch.nn.Linear(256, 256), torch.nn.Linear(256, 256)
            self.norm = torch.nn.LayerNorm(256)

        def forward(self, x):
            state = torch.zeros_like(x[0])
            for step in range(x.size(0)):
                state = torch.tanh(self.into(x[step]) + self.back(state))
                state = self.norm(state) if state.mean() > 0 else torch.sigmoid(state)
            return state

    torch.manual_seed(0)
    x = _normal(40, 8, 256)
    model, example = torch.jit.script(Recurrence().eval()), (torch.from_numpy(x),)
    torch.onnx.export(model, example, path, input_names=["x"], dynamo=False, opset_version=17)
    return {"x": x}


@maker
def piper(path):
    _download(path, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    phonemes = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    scales = np.float32([0.667, 1, 0.8])
    return {"input": phonemes, "input_lengths": np.array([phonemes.size]), "scales": scales}


@maker
def kokoro(path):
    _download(path, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx")
    phonemes = np.array([[0, 50, 83, 54, 156, 57, 135, 0]])
    return {"input_ids": phonemes, "style": _normal(1, 256) / 8, "speed": np.float32([1])}
