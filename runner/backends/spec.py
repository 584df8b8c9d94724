"""A backend as the user names it: `NAME,option=value`, `server:PROGRAM` or `command:PROGRAM`.

`TRANSFORM+BACKEND` is that backend running what the transform makes of each model.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from onnx_conformance.runner.backends.built_in import (
    BUILT_IN,
    REFERENCE,
    RUNNER_OPTIONS,
    TRANSFORMING,
    TRANSFORMS,
)

COMMAND_PREFIX = "command:"
SERVER_PREFIX = "server:"
ENTRY_POINT_GROUP = "onnx_conformance.backends"
_MOST_THREADS = 1024
_FUNCTION = re.compile(r"[\w.]+:[\w.]+")


class BackendError(Exception):
    """A backend is unknown or cannot start."""


@dataclass(frozen=True, slots=True)
class BackendSpec:
    """`name` is what the user typed, and stands for the backend in results."""

    name: str
    target: str
    options: Mapping[str, str] = field(default_factory=dict)
    transform: str = ""

    @staticmethod
    def parse(text: str) -> "BackendSpec":
        text = text.strip()
        if text.startswith((COMMAND_PREFIX, SERVER_PREFIX)):
            return BackendSpec(text, text)
        if before := re.fullmatch(r"([\w.:]+)\+(.+)", text, re.DOTALL):
            return BackendSpec.parse(before[2]).after(before[1])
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
            prefix, dot, rest = key.strip().partition(".")
            options[(prefix.lower() if target in BUILT_IN else prefix) + dot + rest] = value.strip()
        return BackendSpec(",".join([target, *settings]), target, options)

    def after(self, transform: str) -> "BackendSpec":
        if self.transform:
            raise BackendError(f"{self.name!r} has a transform already; join them in a function")
        if transform.lower() in TRANSFORMS:
            transform = transform.lower()
        elif not _FUNCTION.fullmatch(transform):
            known = ", ".join(TRANSFORMS)
            raise BackendError(f"the transform {transform!r} is none of {known} or module:function")
        return replace(self, name=f"{transform}+{self.name}", transform=transform)

    @property
    def transformer(self) -> "BackendSpec | None":
        """The worker that runs its transform."""
        return BackendSpec(self.transform, TRANSFORMING) if self.transform else None

    @property
    def is_command(self) -> bool:
        return self.target.startswith(COMMAND_PREFIX)

    @property
    def is_reference(self) -> bool:
        return self.target == REFERENCE or self.target.startswith("onnx_conformance.kernels")

    @property
    def is_plain_reference(self) -> bool:
        """Whether its outputs are the reference's values for the case as it is."""
        return self.is_reference and not self.transform

    @property
    def is_server(self) -> bool:
        return self.target.startswith(SERVER_PREFIX)

    @property
    def is_runtime(self) -> bool:
        """Whether it is built in, and not our own."""
        return self.target in BUILT_IN and self.target != REFERENCE

    @property
    def is_threaded(self) -> bool:
        """Whether it is asked for several threads. The option still reaches a module."""
        threads = self.options.get("threads", "")
        return threads.isdecimal() and threads.lstrip("0") not in ("", "1")

    @property
    def declines_in_words(self) -> bool:
        """A module or a command declines only in the way that its contract gives it."""
        return self.is_runtime or self.is_server or self.target == TRANSFORMING

    @property
    def chooses_code(self) -> bool:
        """Whether running it runs something that its name points to."""
        plain = {"optimization", "lower", "constants", "threads", "provider", "device", "precision"}
        is_built_in = self.target in BUILT_IN and self.transform in ("", *TRANSFORMS)
        return not is_built_in or not plain.issuperset(self.options)

    def words(self) -> list[str]:
        """The command line of a server or a command, split as a POSIX shell would."""
        words = shlex.shlex(self.target.partition(":")[2], posix=True)
        words.whitespace_split, words.commenters = True, ""
        if os.name == "nt":  # where backslashes separate folders
            words.escape = ""
        try:
            return list(words)
        except ValueError as error:
            raise BackendError(f"its command line cannot be split: {error}") from None

    def program(self) -> list[str]:
        """The same, with the program found."""
        if not (words := self.words()):
            raise BackendError(f"name a program, as in '{self.target.strip()}PROGRAM ARGUMENTS'")
        if (found := shutil.which(words[0]) or shutil.which(f"{words[0]}.exe")) is None:
            raise BackendError(
                f"there is no executable {words[0]!r}; one that is not on PATH needs its path, "
                "as in ./PROGRAM"
            )
        return [found, *words[1:]]

    def driver_options(self) -> dict[str, str]:
        """Those of a built-in backend are checked; a module's are its own affair."""
        if self.target not in BUILT_IN:
            return dict(self.options)
        known = {**BUILT_IN[self.target].options, **(RUNNER_OPTIONS if self.is_runtime else {})}
        options = {}
        for name, value in self.options.items():
            prefix, dot, key = name.partition(".")
            if (allowed := known.get(prefix + dot)) is None or (dot and not key):
                listed = ", ".join(f"{each}KEY" if each[-1] == "." else each for each in known)
                raise BackendError(f"it has no option {name!r}; it has {listed}")
            if allowed and value.lower() not in allowed:
                raise BackendError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
            if name == "threads" and not (value.isdecimal() and 0 < int(value) <= _MOST_THREADS):
                raise BackendError(f"threads must be from 1 to {_MOST_THREADS}, not {value!r}")
            if name not in RUNNER_OPTIONS:
                options[name] = value.lower() if allowed else value
        return options

    def oracle(self, choice: str | None) -> "BackendSpec | None":
        """The second opinion, which is never the backend itself. It runs the same models."""
        if not choice and self.is_reference:
            choice = "none" if self.transform else "onnxruntime"
        if (choice := choice or REFERENCE).strip().lower() == "none":
            return None
        oracle = BackendSpec.parse(choice)
        if self.transform and not oracle.transform:
            oracle = oracle.after(self.transform)
        if oracle.name == self.name or (oracle.is_reference and self.is_reference):
            return None
        usual = BUILT_IN[oracle.target].oracle_options if oracle.target in BUILT_IN else {}
        return replace(oracle, options={**usual, **oracle.options})
