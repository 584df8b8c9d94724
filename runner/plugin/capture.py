"""Makes pytest's capturing of output cheaper for a run that holds nothing but cases."""

import pytest


def capture_in_python(config: pytest.Config) -> None:
    """As `--capture=sys` does. Backends print in their own processes, so nothing escapes.

    Capturing file descriptors takes some twenty system calls for each test, and at each of them
    the threads that serve the workers take the interpreter.
    """
    manager = config.pluginmanager.get_plugin("capturemanager")
    if manager and getattr(manager, "_method", None) == "fd":
        manager.stop_global_capturing()
        manager._method = "sys"
        manager.start_global_capturing()
        manager.suspend_global_capture()
