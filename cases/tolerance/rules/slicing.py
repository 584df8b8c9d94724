"""Cutting and padding only move elements."""

from onnx_conformance.cases.tolerance.rules import exact

exact("Split", "Slice", "Pad", "CenterCropPad", "Trilu")
