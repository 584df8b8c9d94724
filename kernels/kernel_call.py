"""What happens once, around every kernel: type checks, defaults, widening and rounding."""

from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any

import numpy as np

from onnx_conformance.kernels.datatypes import BY_TYPE_STRING, Array
from onnx_conformance.kernels.errors import MAX_ELEMENTS, InvalidInput, checked_shape, require
from onnx_conformance.kernels.registry import Registry
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.schema import Schema
from onnx_conformance.kernels.values import MapValue, Operand, SequenceValue, type_string

# Constant-1 lists only floats, yet old exporters and onnx's own test models put integers in it.
_UNCHECKED_OUTPUTS = ("Constant-1",)


class KernelCall:
    """A kernel, chosen and prepared for one node and one combination of input types."""

    def __init__(
        self,
        registry: Registry,
        schema: Schema,
        arguments: Mapping[str, Any],
        input_types: Sequence[str | None],
        wanted_outputs: Sequence[bool],
    ) -> None:
        bound = schema.bind_types(input_types)
        types = {name: BY_TYPE_STRING.get(given, given) for name, given in bound.items()}
        self._definition = registry.select(schema, {**arguments, **types})
        self._outputs = [schema.output_at(index) for index in range(len(wanted_outputs))]
        self._wanted_outputs = wanted_outputs
        self._may_omit_outputs = not schema.has_variadic_output
        self._checks_outputs = str(schema) not in _UNCHECKED_OUTPUTS
        self._output_types = [
            BY_TYPE_STRING.get(
                min(formal.types)
                if len(formal.types) == 1
                else bound.get(formal.type_parameter, "")
            )
            for formal in self._outputs
        ]
        context = {
            "version": schema.version,
            "output_count": len(wanted_outputs),
            "input_types": tuple(BY_TYPE_STRING.get(given or "") for given in input_types),
        }
        parameters = self._definition.parameters
        self._keywords = {name: context[name] for name in context if name in parameters}
        takes_all = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
        for name, value in arguments.items():
            if takes_all or name in parameters:
                self._keywords[name] = value

    def unrounded(self, inputs: Sequence[Operand], subgraphs: Mapping[str, Any]) -> Sequence[Any]:
        """The kernel's own results."""
        if self._definition.widen:
            inputs = [_frozen(widen(x)) if isinstance(x, np.ndarray) else x for x in inputs]
        result = self._definition.function(*inputs, **(self._keywords | dict(subgraphs)))
        return result if isinstance(result, tuple | list) else (result,)

    def __call__(self, inputs: Sequence[Operand], subgraphs: Mapping[str, Any]) -> list[Operand]:
        results = self.unrounded(inputs, subgraphs)
        count = len(self._outputs)
        fits = len(results) >= count if self._may_omit_outputs else len(results) == count
        require(fits, f"it has {len(results)} outputs here, not {count}")
        return [
            self._finished(results[index], index) if is_wanted else None
            for index, is_wanted in enumerate(self._wanted_outputs)
        ]

    def _finished(self, result: Any, index: int) -> Operand:
        target = self._output_types[index]
        if result is not None and not isinstance(result, SequenceValue | MapValue):
            result = np.asarray(result)
            if result.dtype.kind == "U":
                result = result.astype(object)
            if result.size > MAX_ELEMENTS:
                checked_shape(result.shape)
            if target is not None:
                return _frozen(round_to(result, target))
            result = _frozen(result)
        formal, actual = self._outputs[index], type_string(result)
        if self._checks_outputs and actual is not None and not formal.allows(actual):
            raise InvalidInput(f"the output {formal.name} cannot be {actual}")
        operand: Operand = result
        return operand


def _frozen(array: Array) -> Array:
    """A view, so that the array behind it can still be handed over as an output."""
    view = array.view()
    view.flags.writeable = False
    return view
