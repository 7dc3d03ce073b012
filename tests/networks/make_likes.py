"""Writes tests/data/likes: a tiny model, pictures, and what PyTorch and NumPy find in them.

pip install torch onnx pillow
python tests/networks/make_likes.py
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

DATA = Path(__file__).parent.parent / "data" / "likes"
PHOTO = Path(__file__).parents[2] / "assets" / "photos" / "astronaut.png"
DEAD = 3


class Tiny(nn.Module):
    """Its input is of a fixed size, and its output has the channels last."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 7, 2, 3), nn.ReLU())
        last = nn.Conv2d(8, 6, 7, padding=3)
        last.bias = nn.Parameter(torch.full((6,), 0.1).index_fill(0, torch.tensor(DEAD), -100))
        self.block = nn.Sequential(last, nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        maps: Tensor = self.block(self.stem(x))
        return maps.permute(0, 2, 3, 1)


def main() -> None:
    torch.manual_seed(0)
    (DATA / "photos").mkdir(parents=True, exist_ok=True)
    photo = Image.open(PHOTO).convert("RGB").resize((192, 144))
    crops = [photo.crop((x, y, x + 48, y + 48)) for y in (0, 48, 96) for x in (0, 48, 96, 144)]
    for number, crop in enumerate(crops):
        crop.save(DATA / "photos" / f"{number}.png", optimize=True)
    x = torch.from_numpy(np.array(crops)).permute(0, 3, 1, 2) / 255
    model = Tiny().eval().requires_grad_(False)
    torch.onnx.export(model, (x[:1],), DATA / "model.onnx", dynamo=False, output_names=["last"])

    maps = model(x).permute(0, 3, 1, 2)
    peaks, places = maps.flatten(2).max(2)
    values, files = peaks.T.sort(dim=1, descending=True, stable=True)
    first = maps[1].flatten(1).numpy().astype("d")
    centred = first - first.mean(1, keepdims=True)
    directions, sizes, scores = np.linalg.svd(centred, full_matrices=False)
    signs = np.sign(directions[np.abs(directions).argmax(0), range(6)])[:3, None]
    answers = {
        "values": values[:, :9].numpy(),
        "ranking": files[:, :9].numpy(),
        "places": places.T.gather(1, files)[:, :9].numpy(),
        "maps": maps[1:2].numpy(),
        "components": signs * directions.T[:3],
        "shares": (sizes**2 / (sizes**2).sum())[:3],
        "scores": signs * scores[:3] / scores[:3].std(1, keepdims=True),
    }
    floats = {name: np.ascontiguousarray(array, "f") for name, array in answers.items()}
    np.savez_compressed(DATA / "answers.npz", allow_pickle=False, **floats)


if __name__ == "__main__":
    main()
