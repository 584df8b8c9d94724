"""A pipe that has a path, so that a program in any language opens it as it would a file."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    from multiprocessing.connection import Listener

    class ReplyPipe(io.RawIOBase):
        def __init__(self, folder: Path) -> None:
            self.path = rf"\\.\pipe\{folder.name}-{os.getpid()}"
            self._listener = Listener(self.path)
            self._connection: Any = None
            self._unread = io.BytesIO()

        def readable(self) -> bool:
            return True

        def readinto(self, buffer: Any) -> int:
            with suppress(EOFError, OSError):
                self._connection = self._connection or self._listener.accept()
                while not (count := self._unread.readinto(buffer)):
                    self._unread = io.BytesIO(self._connection.recv_bytes())
                return count
            return 0

        def release(self) -> None:
            """Let the reader come to an end, even if the worker never opened the pipe."""
            with suppress(OSError):
                Path(self.path).open("wb").close()

        def close(self) -> None:
            if self._connection:
                self._connection.close()
            self._listener.close()
            super().close()

else:

    class ReplyPipe(io.FileIO):
        def __init__(self, folder: Path) -> None:
            self.path = str(folder / "replies")
            os.mkfifo(self.path, 0o600)
            super().__init__(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK))
            os.set_blocking(self.fileno(), True)
            # Without a writer, the pipe would be at its end before the worker has opened it.
            self._writer: Any = io.FileIO(self.path, "w")

        def release(self) -> None:
            """Let the reader come to an end, even if the worker never opened the pipe."""
            with suppress(OSError):
                self._writer.close()
