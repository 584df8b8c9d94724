"""What each erratum judges by instead. A data set that is not as foreseen is left as it is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_conformance.cases.case import Case, DataSet
from onnx_conformance.cases.models.building import NodeCall
from onnx_conformance.kernels.attribute import Attribute
from onnx_conformance.kernels.compiler import compile_model
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import TensorType
from onnx_conformance.kernels.values import Value


def _expecting(data: DataSet, y: Array) -> DataSet:
    return replace(data, expected=(Tensor.from_numpy(y),))


def _attributes(case: Case) -> dict[str, Any]:
    protos = case.model.graph.node[-1].attribute
    return {each.name: Attribute.from_proto(each).argument() for each in protos}


def _float_to_same_shape(data: DataSet) -> tuple[Tensor, Tensor] | None:
    """The first input and the only expected output, if they are such."""
    match data.inputs, data.expected:
        case (Tensor() as x, *_), (Tensor() as y,) if x.data_type.is_float and x.shape == y.shape:
            return x, y
    return None


def accept_out_of_range(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    match _float_to_same_shape(data), outputs:
        case (x, stored), [Tensor() as actual] if stored.data_type.is_integer:
            values, (low, high) = widen(x.numpy()), stored.data_type.integer_range
            expected = np.where((values >= low) & (values <= high), stored.numpy(), actual.numpy())
            return _expecting(data, expected)
    return data


def allow_rounded_sum(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    """Adding a small term to 1 errs by half an epsilon at most, and by no more than the term."""
    match _float_to_same_shape(data):
        case x, stored if x.data_type is stored.data_type:
            size, additions = np.abs(widen(stored.numpy())), max(x.shape, default=1) - 1
            lost = np.minimum(size, additions * float(x.data_type.float_info.eps) / 2)
            budget = lost + case.expectation.tolerance.at(np.nan_to_num(size))
            return replace(data, budgets=(Tensor.from_numpy(np.nan_to_num(budget)),))
    return data


def divide_without_overhang(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    """The other reading, throughout: the stored sums over the taps that lie in the input."""
    given = _attributes(case)
    lists = [given.get(name, ()) for name in ("kernel_shape", "strides", "dilations")]
    if not given.get("count_include_pad") or given.keys() & {"pads", "auto_pad"}:
        return data
    match data.inputs, data.expected:
        case [Tensor() as x], [Tensor() as stored] if (
            [len(each) + 2 for each in lists] == [len(x.shape)] * 3 == [len(stored.shape)] * 3
        ):
            factor = np.ones(())
            for size, windows, taps, stride, dilation in zip(
                x.shape[2:], stored.shape[2:], *lists, strict=True
            ):
                inside = (size - 1 - stride * np.arange(windows)) // max(dilation, 1) + 1
                factor = np.multiply.outer(factor, taps / inside.clip(1, taps))
            expected = round_to(widen(stored.numpy()) * factor, stored.data_type)
            return _expecting(data, expected)
    return data


def _stored_or_exact(
    case: Case, data: DataSet, outputs: Sequence[Value], exact: Array, noise: float = 0
) -> DataSet:
    """The tolerance stays. `exact` is trusted only if it is the stored value, but for `noise`."""
    match data.expected, outputs:
        case [Tensor() as y], [Tensor() as actual] if y.shape == exact.shape:
            stored, got = widen(y.numpy()), widen(actual.numpy())
            if (np.abs(exact - stored) <= case.expectation.tolerance.at(stored) + noise).all():
                nearer = np.where(np.abs(got - exact) < np.abs(got - stored), exact, stored)
                return _expecting(data, round_to(nearer, y.data_type))
    return data


def accept_exact_attention(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    call = NodeCall("Attention", 23, data.inputs, {"is_causal": 1})
    match data.inputs:
        case Tensor() as q, Tensor() as k, Tensor() as v:
            with suppress(InvalidInput, Unsupported):
                plan = compile_model(call.model([TensorType(None)]))
                (exact,) = plan.run({"Q": q.numpy(), "K": k.numpy(), "V": v.numpy()})
                return _stored_or_exact(case, data, outputs, widen(np.asarray(exact)))
    return data


def accept_exact_inverse_dft(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    match _float_to_same_shape(data):
        case x, _ if len(x.shape) > 2 and x.shape[-1] == 2:
            signal = np.fft.ifft(widen(x.numpy()) @ [1, 1j], axis=1)
            noise = float(x.data_type.float_info.eps) * np.abs(signal).max()
            exact = np.stack([signal.real, signal.imag], axis=-1)
            return _stored_or_exact(case, data, outputs, exact, noise)
    return data


def _regions_fit(x: Tensor, rois: Tensor, batch_indices: Tensor, y: Tensor) -> bool:
    """Whether there is a region inside an image for each row of `y`."""
    if not (len(x.shape) == len(y.shape) == 4 and x.shape[1] == y.shape[1]):
        return False
    if (rois.shape, batch_indices.shape) != ((y.shape[0], 4), y.shape[:1]):
        return False
    corners = widen(rois.numpy())
    inside = (corners >= 0) & (corners < [x.shape[3], x.shape[2]] * 2)
    return bool(inside.all() and np.isin(batch_indices.numpy(), range(x.shape[0])).all())


def _interpolated(rows: Array, positions: Array) -> Array:
    return np.array([np.interp(positions, np.arange(len(row)), row) for row in rows])


def _centres(start: float, end: float, count: int) -> Array:
    return np.asarray(start + max(end - start, 1) * (np.arange(count) + 0.5) / count)


def pool_interpolated_samples(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    """The other reading, throughout. numpy interpolates, so that `ref` is not its own judge."""
    given = _attributes(case)
    usual = {"mode": "max", "coordinate_transformation_mode": "output_half_pixel"}
    grid, scale = given.get("sampling_ratio", 0), given.get("spatial_scale", 1)
    if not (usual.items() <= given.items() and grid > 0 and scale == 1):
        return data
    match data.inputs, data.expected:
        case [Tensor() as x, Tensor() as rois, Tensor() as batch_indices], [Tensor() as stored]:
            if not _regions_fit(x, rois, batch_indices, stored):
                return data
            images, pooled = widen(x.numpy()), np.empty(stored.shape)
            rows, columns = stored.shape[2:]
            for roi, channel in np.ndindex(stored.shape[:2]):
                left, top, right, bottom = widen(rois.numpy())[roi]
                ys, xs = _centres(top, bottom, rows * grid), _centres(left, right, columns * grid)
                image = images[batch_indices.numpy()[roi], channel]
                samples = _interpolated(_interpolated(image, xs).T, ys).T
                pooled[roi, channel] = samples.reshape(rows, grid, columns, grid).max(axis=(1, 3))
            return _expecting(data, round_to(pooled, stored.data_type))
    return data
