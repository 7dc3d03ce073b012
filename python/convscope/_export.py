"""`export`, which needs PyTorch only once it is called."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from ._arrays import Picture, settle

if TYPE_CHECKING:
    import torch

REPLACE_SECONDS = 10
CROP_MODES = {"crop": "center", "stretch": "squash"}
INTERPOLATIONS = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos", "opencv")


def export(
    model: "torch.nn.Module",
    path: str | os.PathLike[str],
    picture: "Picture | None" = None,
    *,
    size: tuple[int, int] | None = None,
    labels: Sequence[str] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    fit: Literal["crop", "stretch"] | None = None,
    crop: float | None = None,
    interpolation: str | None = None,
) -> Path:
    """Writes `model` as one ONNX file, as it computes in evaluation mode, and leaves it as it was.

    The file is replaced in one step, so a window that shows it can follow a training run. It takes
    the shape of `picture` if that is an array of floats. Otherwise it takes pictures of `size`
    (height, width), or of a timm model's own, or of 224 by 224.

    The other keywords are recorded in the file, so that no command needs them as flags: the names
    of the classes, `mean` and `std` of values from 0 to 1, and how a picture gets its size.
    """
    from . import _pytorch

    source = None if picture is None else settle(picture)
    example = source if isinstance(source, np.ndarray) else None
    stated = _as_timm_states(labels, mean, std, fit, crop, interpolation)
    proto = _pytorch.to_onnx(model, example, size, stated)
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".convscope-", dir=target.parent) as folder:
        part = Path(folder, "part")
        part.write_bytes(proto.SerializeToString())
        _replace(part, target)
    return Path(path)


def _as_timm_states(
    labels: Sequence[str] | None,
    mean: Sequence[float] | None,
    std: Sequence[float] | None,
    fit: str | None,
    crop: float | None,
    interpolation: str | None,
) -> dict[str, object]:
    """Entries of a `pretrained_cfg`. The program passes over one that it cannot read."""
    stated: dict[str, object] = {}
    if labels is not None:
        if isinstance(labels, str | Mapping):
            raise TypeError("`labels` is a list of names, in the order of the classes")
        stated["label_names"] = [str(name) for name in labels]
    if mean is not None or std is not None:
        if mean is None or std is None or not {len(mean), len(std)} <= {1, 3} or min(std) <= 0:
            raise ValueError("give both `mean` and `std`, as one number or three, with `std` > 0")
        stated |= {"mean": [float(it) for it in mean], "std": [float(it) for it in std]}
    if fit is not None:
        if fit not in CROP_MODES:
            raise ValueError(f"`fit` is one of {', '.join(CROP_MODES)}")
        stated |= {"crop_mode": CROP_MODES[fit], "crop_pct": 1.0}
    if crop is not None:
        if not 0.1 <= crop <= 1:
            raise ValueError("`crop` is from 0.1 to 1")
        stated |= {"crop_mode": CROP_MODES[fit or "crop"], "crop_pct": float(crop)}
    if interpolation is not None:
        if interpolation not in INTERPOLATIONS:
            raise ValueError(f"`interpolation` is one of {', '.join(INTERPOLATIONS)}")
        stated["interpolation"] = interpolation
    return stated


def _replace(new: Path, target: Path) -> None:
    """Windows refuses while a window is reading `target`, which must not end a training run."""
    deadline = time.monotonic() + REPLACE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            new.replace(target)
            return
        time.sleep(0.05)
    new.replace(target)
