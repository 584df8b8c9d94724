"""A real exported model, for tests that are marked `real_models`."""

from pathlib import Path

import numpy as np


def minilm_path():
    """Xenova/all-MiniLM-L6-v2, which is downloaded once into the Hugging Face cache."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def minilm_inputs(lengths, seed=0):
    """A padded batch of random sentences with these numbers of tokens."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    tokens = np.random.default_rng(seed).integers(1000, 30000, mask.shape)
    tokens[:, 0], tokens[range(len(lengths)), np.subtract(lengths, 1)] = 101, 102  # [CLS], [SEP]
    return {"input_ids": tokens * mask, "attention_mask": mask, "token_type_ids": mask * 0}
