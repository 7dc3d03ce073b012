"""NumPy arrays, PyTorch tensors and PIL pictures, as files that the program reads."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

if TYPE_CHECKING:
    import torch

Array: TypeAlias = NDArray[Any]
Values: TypeAlias = "ArrayLike | torch.Tensor"
Picture: TypeAlias = "str | os.PathLike[str] | Image.Image | Values"


def to_array(values: Values) -> Array:
    """In the order of its axes, wherever and however it is stored."""
    # Whoever has a tensor has imported PyTorch, and nobody else should wait for that.
    torch = sys.modules.get("torch")
    if torch and isinstance(values, torch.Tensor):
        tensor = values.detach().cpu()
        # NumPy has no bfloat16 or float8, and float32 holds every value of theirs.
        in_numpy = (torch.float16, torch.float32, torch.float64)
        is_foreign = tensor.is_floating_point() and tensor.dtype not in in_numpy
        values = (tensor.float() if is_foreign else tensor).numpy(force=True)
    array = np.asarray(values, order="C")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected an array of real numbers, not {type(values).__name__}")
    return array


def write_array(values: Values, path: Path) -> Path:
    np.save(path, to_array(values), allow_pickle=False)
    return path


def settle(picture: Picture) -> str | Image.Image | Array:
    """A source's name, a picture, or values that go into a model as they are."""
    if isinstance(picture, Image.Image):
        return picture
    if isinstance(picture, str | os.PathLike):
        name = str(os.fspath(picture))
        return to_array(np.load(name)) if name.lower().endswith(".npy") else name
    array = to_array(picture)
    if array.dtype != np.uint8:
        return array
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] not in (1, 3, 4) and len(array) in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and array.shape[2:] not in ((3,), (4,)):
        raise ValueError(f"bytes of shape {array.shape} are not one grey or colour picture")
    return Image.fromarray(array)


def write_picture(picture: Image.Image, folder: Path) -> Path:
    if picture.mode in ("I", "F"):
        path = folder / "picture.tiff"
    else:
        path = folder / "picture.png"
        if picture.mode not in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"):
            picture = picture.convert("RGB")
    # The pixels as they are in memory, with nothing that says to turn them.
    picture.save(path, exif=b"")
    return path
