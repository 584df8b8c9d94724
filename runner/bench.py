"""A backend and its oracle, ready to judge cases."""

from typing import TYPE_CHECKING, Self

from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.isolation import IsolatedBackend, Limits, run_isolated

if TYPE_CHECKING:
    from onnx_conformance.cases.case import Case, Entry
    from onnx_conformance.reports.results import Result
    from onnx_conformance.runner.outcome import Outcome


class Bench:
    """The children start in the background; entering the context waits for them."""

    def __init__(self, backend: BackendSpec, oracle: BackendSpec | None, limits: Limits) -> None:
        self.spec = backend
        self._children = [IsolatedBackend(spec, limits) for spec in (backend, oracle) if spec]

    def __enter__(self) -> Self:
        try:
            self.versions()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def versions(self) -> dict[str, str]:
        """By name. Raises BackendError if one of the two cannot start."""
        for child in self._children:
            child.await_start()
        return {child.spec.name: child.version for child in self._children}

    def close(self) -> None:
        for child in self._children:
            child.close()

    def run(self, entry: "Entry", *, constants: bool = False) -> "Result":
        from onnx_conformance.kernels.errors import InvalidInput
        from onnx_conformance.runner.verdict import result_of

        try:
            case = entry.load()
        except InvalidInput as error:
            return result_of(entry, self.spec, {"status": "invalid", "message": str(error)})
        return self.run_case(entry, case, constants=constants)

    def ask(self, case: "Case") -> "Outcome":
        """The backend's outputs, unjudged."""
        return run_isolated(self._children[:1], case)[0]

    def run_case(self, entry: "Entry", case: "Case", *, constants: bool = False) -> "Result":
        from onnx_conformance.cases.constants import with_constants
        from onnx_conformance.runner.verdict import judge

        backend, *oracles = self._children
        if case.expected_from_reference:  # it would only be compared with itself
            oracles = [oracle for oracle in oracles if not oracle.spec.is_reference]
        children = [backend, *oracles]
        # The original is judged, since errata find their inputs by position.
        outcomes = run_isolated(children, with_constants(case) if constants else case)
        observed = list(zip((child.spec for child in children), outcomes, strict=True))
        return judge(entry, case, observed[0], observed[1] if oracles else None)
