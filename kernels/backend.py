"""The reference behind the standard `onnx.backend` API: `prepare(model).run(inputs)`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from onnx_conformance.kernels.compiler import compile_model
from onnx_conformance.kernels.errors import InvalidInput, Unsupported, blaming, require
from onnx_conformance.kernels.evaluator import Plan
from onnx_conformance.kernels.native import from_native, handed_over
from onnx_conformance.kernels.registry import NEWEST_READ_OPSET
from onnx_conformance.kernels.schema import canonical_domain, newest_opset
from onnx_conformance.kernels.value_types import type_to_proto
from onnx_conformance.kernels.values import describe, fits

__all__ = ["InvalidInput", "Unsupported", "prepare", "run_model", "run_node", "supports_device"]


class PreparedModel(BackendRep):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._outputs = namedtupledict("Outputs", plan.outputs)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list in the graph's order, without its initializers, or a dict by name."""
        scope = {}
        for name, native in self._named(inputs).items():
            with blaming(f"input {name!r}"):
                require(name in self._plan.inputs, "the model has no such input")
                declared = self._plan.inputs[name]
                scope[name] = from_native(native, declared)
                if not fits(declared, scope[name]):
                    wanted = onnx.helper.printable_type(type_to_proto(declared))
                    raise InvalidInput(f"{describe(scope[name])} is not the declared {wanted}")
        return self._outputs(*handed_over(self._plan.run(scope), scope.values()))

    def _named(self, inputs: Any) -> Mapping[str, Any]:
        required = list(self._plan.required_inputs())
        if isinstance(inputs, Mapping):
            missing = [name for name in required if name not in inputs]
            require(not missing, f"the inputs {missing} are missing")
            return inputs
        given = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
        require(len(given) == len(required), f"expected the inputs {required}, got {len(given)}")
        return dict(zip(required, given, strict=True))


class ReferenceBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", folder: Path | None = None, **kwargs: Any
    ) -> PreparedModel:
        """`folder` holds the model's external data, if that is not loaded yet."""
        if not cls.supports_device(device):
            raise Unsupported(f"the reference runs on the CPU, not on {device}")
        return PreparedModel(compile_model(model, folder))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node, at `opset_version` or else the newest opset."""
        domain = canonical_domain(node.domain)
        newest = min(newest_opset(domain) or 1, NEWEST_READ_OPSET.get(domain, 1))
        names = [name for name in node.input if name]
        sides = (
            [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(side) if name]
            for side in (names, node.output)
        )
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, next(sides), next(sides)),
            opset_imports=[onnx.helper.make_opsetid(domain, kwargs.get("opset_version", newest))],
        )
        if not isinstance(inputs, Mapping):
            require(len(inputs) == len(names), f"expected the inputs {names}, got {len(inputs)}")
            inputs = dict(zip(names, inputs, strict=True))
        return cls.prepare(model, device).run(inputs)


is_compatible = ReferenceBackend.is_compatible
prepare = ReferenceBackend.prepare
run_model = ReferenceBackend.run_model
run_node = ReferenceBackend.run_node
supports_device = ReferenceBackend.supports_device
