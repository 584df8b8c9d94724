"""Cutting and padding only move elements."""

from onnx_conformance.cases.tolerance.error_model import exact

exact("Split", "Slice", "Pad", "CenterCropPad", "Trilu")
