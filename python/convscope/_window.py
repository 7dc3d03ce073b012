"""Opening the window."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ._arrays import Picture, settle, write_array, write_picture
from ._export import export
from ._program import ConvscopeError, Flag, arguments, program

if TYPE_CHECKING:
    import torch

# What the program prints for `--announce`.
OPEN = "the window is open\n"
# Windows has no sessions. A console of its own does the same there.
HIDDEN_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Window:
    """An open window. It stays open when Python ends."""

    def __init__(self, command: list[str], folder: Path) -> None:
        """Waits until it is open. `folder` is removed when it closes."""
        # A session of its own keeps a notebook's interrupt and restart from reaching it.
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", Path(__file__).with_name("_keeper.py"), folder, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=HIDDEN_CONSOLE,
        )
        self._pid: int | None = None
        lines = iter(self._keeper.stdout or ())
        said = []
        try:
            for line in lines:
                if line == OPEN:
                    break
                if self._pid is None and line.strip().isdigit():
                    self._pid = int(line)
                else:
                    said.append(line)
            else:
                self._keeper.communicate()
                cause = "".join(said).strip() or f"status {self._keeper.returncode}"
                raise ConvscopeError(f"the window did not open: {cause}")
        except KeyboardInterrupt:
            self.close()
            raise
        sys.stderr.writelines(said)
        threading.Thread(target=self._follow, args=(lines,), daemon=True).start()

    def _follow(self, lines: Iterator[str]) -> None:
        for line in lines:
            sys.stderr.write(line)
        self._keeper.wait()

    @property
    def is_open(self) -> bool:
        return self._keeper.poll() is None

    def wait(self, timeout: float | None = None) -> None:
        """Waits until the user has closed it."""
        self._keeper.wait(timeout)

    def close(self) -> None:
        if self._pid and self.is_open:
            with suppress(OSError):
                os.kill(self._pid, signal.SIGTERM)
            self.wait()

    def __repr__(self) -> str:
        return f"<convscope window, {'open' if self.is_open else 'closed'}>"


def show(
    model: "torch.nn.Module | str | os.PathLike[str]",
    picture: Picture = "sample:cat",
    *,
    size: tuple[int, int] | None = None,
    labels: Sequence[str] | str | os.PathLike[str] | None = None,
    **flags: Flag,
) -> Window:
    """Opens the window on `model`, and returns as soon as it is open.

    `model` is a PyTorch module, which is exported as by `export`, or whatever `--net` takes.
    `picture` is a path, a PIL picture or an array of bytes, which is prepared as the model expects,
    or an array or tensor of floats, which goes in as it is. `labels` is a list of the classes'
    names, or a file of them. Other keywords are the command's flags, such as `layer="layer2.0"`
    or `mean=(0.5, 0.5, 0.5)`.
    """
    command = [program(), "--announce", *arguments(flags)]
    folder = Path(tempfile.mkdtemp(prefix="convscope-"))
    try:
        # A scene that is saved takes a copy of what it needs from a folder with this file.
        (folder / ".removed-on-closing").touch()
        if labels is not None and not isinstance(labels, str | os.PathLike):
            names, labels = json.dumps(list(map(str, labels))), folder / "labels.json"
            labels.write_text(names)
        command += arguments({"labels": labels})
        source = settle(picture)
        if isinstance(model, str | os.PathLike):
            command += arguments({"net": model, "resize": size})
        else:
            from ._pytorch import as_input

            source = as_input(model, source) if isinstance(source, np.ndarray) else source
            path = export(model, folder / f"{type(model).__name__}.onnx", source, size=size)
            command += arguments({"net": path})
        if isinstance(source, Image.Image):
            source = str(write_picture(source, folder))
        elif isinstance(source, np.ndarray):
            source = str(write_array(source, folder / "input.npy"))
        return Window([*command, "--", source], folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
