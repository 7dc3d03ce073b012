"""`export`, which needs PyTorch only once it is called."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ._arrays import Picture, settle

if TYPE_CHECKING:
    import torch

REPLACE_SECONDS = 10


def export(
    model: "torch.nn.Module",
    path: str | os.PathLike[str],
    picture: "Picture | None" = None,
    *,
    size: tuple[int, int] | None = None,
) -> Path:
    """Writes `model` as one ONNX file, as it computes in evaluation mode, and leaves it as it was.

    The file is replaced in one step, so a window that shows it can follow a training run. It takes
    the shape of `picture` if that is an array of floats. Otherwise it takes pictures of `size`
    (height, width), or of a timm model's own, or of 224 by 224.
    """
    from . import _pytorch

    source = None if picture is None else settle(picture)
    example = source if isinstance(source, np.ndarray) else None
    proto = _pytorch.to_onnx(model, example, size)
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".convscope-", dir=target.parent) as folder:
        part = Path(folder, "part")
        part.write_bytes(proto.SerializeToString())
        _replace(part, target)
    return Path(path)


def _replace(new: Path, target: Path) -> None:
    """Windows refuses while a window is reading `target`, which must not end a training run."""
    deadline = time.monotonic() + REPLACE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            new.replace(target)
            return
        time.sleep(0.05)
    new.replace(target)
