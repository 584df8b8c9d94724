"""A backend as the user names it: `NAME`, `NAME,option=value` or `command:PROGRAM ARGUMENTS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from onnx_conformance.runner.backends.built_in import BUILT_IN, REFERENCE

COMMAND_PREFIX = "command:"
ENTRY_POINT_GROUP = "onnx_conformance.backends"


class BackendError(Exception):
    """A backend is unknown or cannot start."""


@dataclass(frozen=True, slots=True)
class BackendSpec:
    """`name` is what the user typed, and stands for the backend in results."""

    name: str
    target: str
    options: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def parse(text: str) -> "BackendSpec":
        text = text.strip()
        if text.startswith(COMMAND_PREFIX):
            return BackendSpec(text, text)
        target, *settings = (part.strip() for part in text.split(","))
        if target.lower() in BUILT_IN:
            target = target.lower()
        options = {}
        for setting in settings:
            key, equals, value = setting.partition("=")
            if not equals:
                raise BackendError(
                    f"{setting!r} in the backend {text!r} is not option=value; "
                    "to test several backends, repeat --backend"
                )
            options[key.strip()] = value.strip()
        return BackendSpec(",".join([target, *settings]), target, options)

    @property
    def is_command(self) -> bool:
        return self.target.startswith(COMMAND_PREFIX)

    @property
    def is_reference(self) -> bool:
        return self.target == REFERENCE or self.target.startswith("onnx_conformance.kernels")

    def oracle(self, choice: str | None) -> "BackendSpec | None":
        """The second opinion on this backend, which is never the backend itself."""
        if not choice:
            choice = "onnxruntime" if self.is_reference else REFERENCE
        if choice.strip().lower() == "none":
            return None
        oracle = BackendSpec.parse(choice)
        if oracle.name == self.name or (oracle.is_reference and self.is_reference):
            return None
        usual = BUILT_IN[oracle.target].oracle_options if oracle.target in BUILT_IN else {}
        return BackendSpec(oracle.name, oracle.target, {**usual, **oracle.options})
