"""The checks on a TensorProto's storage that `numpy_helper.to_array` leaves out."""

import math
from pathlib import Path

import numpy as np
import onnx

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, blaming, require
from onnx_conformance.kernels.git_lfs import refuse_pointer

_FIELDS = ("float_data", "int32_data", "string_data", "int64_data", "double_data", "uint64_data")


def read_content(
    proto: onnx.TensorProto, data_type: DataType, shape: tuple[int, ...], folder: Path | None
) -> bytes | tuple[bytes, ...] | Array:
    """Raw bytes, strings or decoded elements, according to where the tensor keeps them."""
    require(not proto.HasField("segment"), "tensors stored in segments cannot be read")
    used = [name for name in _FIELDS if len(getattr(proto, name))]
    raw = proto.raw_data
    if raw:
        used.append("raw_data")
    if proto.data_location == onnx.TensorProto.EXTERNAL:
        used.append("external_data")
    require(len(used) <= 1, f"data is stored more than once, in {' and '.join(used)}")
    count = math.prod(shape)
    if data_type is DataType.STRING:
        require(used in ([], ["string_data"]), "strings must be stored in string_data")
        return tuple(proto.string_data)
    if used == ["external_data"]:
        return _external_bytes(proto, (count * data_type.bits + 7) // 8, folder)
    if used in ([], ["raw_data"]):
        return raw
    _check_typed_field(proto, used[0], data_type, count)
    return onnx.numpy_helper.to_array(proto)


def _check_typed_field(proto: onnx.TensorProto, name: str, data_type: DataType, count: int) -> None:
    proper = onnx.helper.tensor_dtype_to_field(data_type.value)
    require(name == proper, f"{data_type} belongs in {proper} or raw_data, not in {name}")
    entries = getattr(proto, name)
    is_packed = data_type.bits in (2, 4)
    if is_packed:
        count = (count * data_type.bits + 7) // 8
    elif data_type.family == "complex":
        count *= 2
    require(
        len(entries) == count,
        f"shape {list(proto.dims)} needs {count} entries in {name}, not {len(entries)}",
    )
    if name not in ("int32_data", "uint64_data"):
        return
    if is_packed:
        low, high = 0, 255
    elif data_type.is_integer:
        low, high = data_type.integer_range
    else:
        low, high = 0, 1 if data_type is DataType.BOOL else (1 << data_type.bits) - 1
    values = np.array(entries, np.int32 if name == "int32_data" else np.uint64)
    require(
        low <= int(values.min()) and int(values.max()) <= high,
        f"{name} holds a value outside [{low}, {high}], which is no {data_type}",
    )


def _external_bytes(proto: onnx.TensorProto, size: int, folder: Path | None) -> bytes:
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = entries.get("location", "")
    if folder is None:
        raise InvalidInput(f"its data is in the file {location!r}, but no folder was given")
    offset, length = entries.get("offset", "0"), entries.get("length", str(size))
    require(offset.isdecimal() and length.isdecimal(), "offset and length must be whole numbers")
    require(int(length) == size, f"shape {list(proto.dims)} needs {size} bytes, not {length}")
    path, start = _contained(location, folder), int(offset)
    require(path.is_file(), f"the external data file {folder / location} is missing")
    with blaming(folder / location):
        refuse_pointer(path)
    available = max(path.stat().st_size - start, 0)
    require(available >= size, f"{folder / location} holds {available} of its {size} bytes")
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


def _contained(location: str, folder: Path) -> Path:
    """The file at `location`, which not even a link may lead out of the model's folder."""
    is_path = isinstance(location, str) and location and "\0" not in location  # bytes if not UTF-8
    require(is_path, f"{location!r} is no location for external data")
    path, folder = (folder / location).resolve(), folder.resolve()
    # A Hugging Face cache holds each file of `snapshots/` as a link into the `blobs/` beside it.
    stores = [parent.parent / "blobs" for parent in folder.parents if parent.name == "snapshots"]
    require(
        any(path.is_relative_to(root) for root in (folder, *stores)),
        f"external data {location!r} lies outside the folder {folder}",
    )
    return path
