"""A model whose nodes can be run on the reference, and cut out, in any selection."""

from collections.abc import Callable, Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnx.inliner
import onnx.utils

from onnx_conformance.cases.models.building import FIRST_IR_WITH_CONSTANTS
from onnx_conformance.cases.models.overlay import Overlay
from onnx_conformance.cases.models.walking import inline_external_data, subgraphs, with_inner_nodes
from onnx_conformance.kernels.compiler import compile_model, opsets_of
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.schema import canonical_domain
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import type_to_proto
from onnx_conformance.kernels.values import Operand, Value, to_operand, to_value, type_of

# Gives the outputs of a model that `ref` cannot run, or none.
Fallback: TypeAlias = Callable[[onnx.ModelProto, Sequence[Value]], Sequence[Value]]


def is_random(node: onnx.NodeProto, opset: int) -> bool:
    """Whether the node or one of its subgraphs may draw numbers, at this default-domain opset."""

    def draws(one: onnx.NodeProto) -> bool:
        if one.op_type != "Dropout":
            return one.op_type.startswith("Random") or one.op_type in ("Bernoulli", "Multinomial")
        if opset < 7:
            return not any(each.name == "is_test" and each.i for each in one.attribute)
        return any(one.input[2:])

    return any(draws(one) for one in with_inner_nodes([node]) if not canonical_domain(one.domain))


class ModelGraph:
    """Nodes go by their positions. `folder` holds the model's external data."""

    def __init__(
        self,
        model: onnx.ModelProto,
        folder: Path | None = None,
        fallback: Fallback | None = None,
        overlay: Overlay | None = None,
    ) -> None:
        if model.functions:
            compile_model(model, folder)  # the inliner would not survive a recursive function
            model = onnx.inliner.inline_local_functions(model)
        self._plan, self._fallback = compile_model(model, folder, overlay), fallback
        self.overlay = overlay
        self.steps, self.opsets = self._plan.steps, opsets_of(model)
        self.bind, self.output_names = self._plan.bind, self._plan.outputs
        self.skeleton = _without_weights(model)
        inline_external_data(self.skeleton, folder)
        self.nodes = self.skeleton.graph.node
        self._extractor = onnx.utils.Extractor(self.skeleton)
        # Copies, since a part of a proto keeps all of it alive, weights included.
        infos = (*model.graph.input, *model.graph.value_info, *model.graph.output)
        self._declared = {info.name: deepcopy(info.type) for info in infos}
        self._readers: dict[str, list[int]] = {}
        self._constants = set(self._plan.initializers)
        self.random_values: set[str] = set()
        self.unrunnable: dict[int, str] = {}  # on the reference, with the reason
        for index in range(len(self.steps)):
            for name in self.reads(index):
                self._readers.setdefault(name, []).append(index)

    def reads(self, index: int) -> list[str]:
        step = self.steps[index]
        return [name for name in dict.fromkeys((*step.inputs, *sorted(step.captures))) if name]

    def writes(self, index: int) -> list[str]:
        return [name for name in self.steps[index].outputs if name]

    def is_random(self, index: int) -> bool:
        return is_random(self.nodes[index], self.opsets.get("", 0))

    def has_subgraph(self, index: int) -> bool:
        return any(subgraphs(self.nodes[index]))

    def boundary(self, chosen: Sequence[int]) -> tuple[list[str], list[str]]:
        """What these nodes read from the others, and what they give to them or the caller."""
        inside, written = set(chosen), [name for index in chosen for name in self.writes(index)]
        read = dict.fromkeys(name for index in chosen for name in self.reads(index))
        # onnx's extractor does not follow what a subgraph captures.
        captured = {name for index in chosen for name in self.steps[index].captures}
        outputs = [
            name
            for name in written
            if name in self.output_names
            or name in captured
            or name not in read
            or not inside.issuperset(self._readers[name])
        ]
        internal = set(written)
        return [name for name in read if name not in internal], outputs

    def walk(
        self, chosen: Sequence[int], scope: dict[str, Operand], keep: Collection[str]
    ) -> Iterator[int]:
        """Run the nodes, pausing after each. `scope` holds only what is live, and `keep`.

        A node whose inputs nobody could compute leaves its outputs out of the scope too.
        """
        scope.update({name: x for name, x in self._plan.initializers.items() if name not in scope})
        last_use = {name: i for i in chosen for name in (*self.reads(i), *self.writes(i))}
        for index in chosen:
            if all(name in scope for name in self.reads(index)):
                self._run(index, scope)
            yield index
            for name in (*self.reads(index), *self.writes(index)):
                if last_use[name] == index and name not in keep:
                    scope.pop(name, None)

    def evaluate(self, chosen: Sequence[int], given: Scope, wanted: Collection[str]) -> Scope:
        scope = dict(given)
        for _ in self.walk(chosen, scope, set(wanted)):
            pass
        return {name: scope[name] for name in wanted}

    def _run(self, index: int, scope: dict[str, Operand]) -> None:
        reads, writes = self.reads(index), self.writes(index)
        if self.is_random(index) or not self.random_values.isdisjoint(reads):
            self.random_values.update(writes)
        elif self._constants.issuperset(reads):
            self._constants.update(writes)
        try:
            with np.errstate(all="ignore"):
                self.steps[index].run(scope)
        except Unsupported as reason:
            if self._fallback is None:
                raise
            self.unrunnable[index] = str(reason)
            if len(outputs := self._fallback(*self.cut([index], scope))) == len(writes):
                scope.update(zip(writes, map(to_operand, outputs), strict=True))

    def cut(self, chosen: Sequence[int], scope: Scope) -> tuple[onnx.ModelProto, tuple[Value, ...]]:
        """These nodes as a model, and its inputs from `scope`. Constants stay constants."""
        inputs, outputs = self.boundary(chosen)
        model = self._extractor.extract_model(inputs, outputs)
        model.ir_version = max(model.ir_version, FIRST_IR_WITH_CONSTANTS)
        graph, feeds = model.graph, []
        del graph.input[:], graph.output[:], graph.value_info[:]
        for name in inputs:
            if name in self._constants and isinstance(value := scope[name], np.ndarray):
                graph.initializer.append(Tensor.from_numpy(value, name).to_proto())
            else:
                graph.input.add(name=name, type=self._type(name, scope))
                feeds.append(to_value(scope[name]))
        for name in outputs:
            graph.output.add(name=name, type=self._type(name, scope))
        return model, tuple(feeds)

    def _type(self, name: str, scope: Scope) -> onnx.TypeProto | None:
        declared = self._declared.get(name)
        if name not in scope or (declared and declared.HasField("optional_type")):
            return declared
        return type_to_proto(type_of(scope[name]))


@dataclass(frozen=True)
class Part:
    """Some nodes of a graph, with the reference's values for what they read and give."""

    graph: ModelGraph
    nodes: Sequence[int]
    given: Scope
    results: Scope

    @staticmethod
    def whole(
        model: onnx.ModelProto, inputs: Sequence[Value], overlay: Overlay | None = None
    ) -> "Part":
        graph = ModelGraph(model, overlay=overlay)
        nodes, given = range(len(graph.nodes)), graph.bind(inputs)
        return Part(graph, nodes, given, graph.evaluate(nodes, given, graph.output_names))

    @property
    def is_random(self) -> bool:
        return not self.graph.random_values.isdisjoint(self.results)

    @property
    def only_operation(self) -> int | None:
        """The one node that is no Constant, if there is just one."""
        operations = [i for i in self.nodes if self.graph.nodes[i].op_type != "Constant"]
        return operations[0] if len(operations) == 1 else None

    def values_around(self, index: int) -> Scope:
        """What that node reads and writes."""
        wanted = [*self.graph.reads(index), *self.graph.writes(index)]
        return self.graph.evaluate(self.nodes, self.given, wanted)

    def only(self, nodes: Sequence[int]) -> "Part":
        """What the other nodes computed becomes an input."""
        inputs, outputs = self.graph.boundary(nodes)
        values = self.graph.evaluate(self.nodes, self.given, [*inputs, *outputs])
        given, results = ({name: values[name] for name in side} for side in (inputs, outputs))
        return Part(self.graph, nodes, given, results)

    def cut(self) -> tuple[onnx.ModelProto, tuple[Value, ...]]:
        """As a model and its inputs. The part must come from `only`."""
        return self.graph.cut(self.nodes, {**self.given, **self.results})


def _without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The nodes alone, with an untyped entry for every value so that a cut can go anywhere."""
    graph = model.graph
    names = {name for node in graph.node for name in (*node.input, *node.output) if name}
    names |= {each.name for each in graph.input} | {each.name for each in graph.initializer}
    names |= {each.values.name for each in graph.sparse_initializer}
    infos = [onnx.ValueInfoProto(name=name) for name in sorted(names)]
    nodes = onnx.GraphProto(name=graph.name, node=graph.node, output=graph.output, value_info=infos)
    imports = [onnx.helper.make_opsetid(*each) for each in opsets_of(model).items()]
    return onnx.ModelProto(ir_version=model.ir_version, opset_import=imports, graph=nodes)
