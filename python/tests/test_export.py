"""What the program computes from an export is compared with the module's own result."""

import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from timm.data.transforms_factory import create_transform
from torch import nn
from torchvision import transforms

import convscope

PHOTO = Path(__file__).parents[2] / "assets/photos/coffee.png"


def run(*arguments: str) -> torch.Tensor:
    command = ["run", *arguments, "--net", "m.onnx", "-o", "o.npy"]
    subprocess.run([sys.executable, "-m", "convscope", *command], check=True)
    return torch.from_numpy(np.load("o.npy"))


def assert_same(model: nn.Module, x: torch.Tensor, *flags: str) -> None:
    np.save("x.npy", x.numpy())
    torch.testing.assert_close(run("x.npy", *flags), model(x), rtol=1e-4, atol=1e-5)


class Branching(nn.Module):
    """torch.export refuses it, so it is traced."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 2, 3)
        self.norm = nn.BatchNorm2d(2)
        self.calls = nn.Buffer(torch.zeros(()))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.calls.add_(1)
        y: torch.Tensor = self.norm(self.conv(x))
        return y.relu() if x.sum() > 0 else -y


def test_a_module_in_training_is_exported_as_it_evaluates_and_left_as_it_was() -> None:
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.ReLU(), nn.BatchNorm2d(4)
    model, x = nn.Sequential(*layers), torch.randn(2, 3, 8, 9)
    model[4].eval()
    loss = model(x).sum()
    before = copy.deepcopy(model)
    convscope.export(nn.DataParallel(model), "m.onnx", x)

    assert [layer.training for layer in model] == [True, True, True, True, False]
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    loss.backward()
    assert_same(before.eval(), x)
    assert_same(before[0], x, "--layer", "0")


def test_a_picture_goes_into_a_timm_model_as_timm_prepares_it() -> None:
    size, mean, std = (3, 32, 32), (0.1, 0.2, 0.3), (0.5, 0.4, 0.3)
    stated = {"input_size": size, "mean": mean, "std": std, "crop_pct": 0.8}
    model = timm.create_model("test_resnet", pretrained_cfg_overlay=stated)
    convscope.export(model, "m.onnx")
    prepare = create_transform(size, mean=mean, std=std, crop_pct=0.8, interpolation="bilinear")
    right, one_level = prepare(Image.open(PHOTO))[None], 1.01 / 255 / min(std)
    torch.testing.assert_close(run(str(PHOTO), "--layer", "x"), right, rtol=0, atol=one_level)


def test_a_fine_tuned_model_keeps_its_labels_and_its_own_preparation(
    capfd: pytest.CaptureFixture[str],
) -> None:
    mean, std = (0.5, 0.4, 0.3), (0.2, 0.3, 0.4)
    model = nn.Sequential(nn.Conv2d(3, 2, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    convscope.export(model, "m.onnx", size=(20, 24), labels=["mug", "cup"], mean=mean, std=std)
    steps = [transforms.Resize((20, 24)), transforms.ToTensor(), transforms.Normalize(mean, std)]
    right, one_level = transforms.Compose(steps)(Image.open(PHOTO))[None], 1.01 / 255 / min(std)
    torch.testing.assert_close(run(str(PHOTO), "--layer", "input"), right, rtol=0, atol=one_level)
    command = ["explain", str(PHOTO), "--net", "m.onnx", "--class", "cup", "-o", "o.npy"]
    subprocess.run([sys.executable, "-m", "convscope", *command], check=True)
    assert "cup (class 1)" in capfd.readouterr().out
    with pytest.raises(ValueError, match="both"):
        convscope.export(model, "m.onnx", mean=mean)


@pytest.mark.filterwarnings("ignore")
def test_a_module_that_branches_on_values_is_exported_only_for_its_input() -> None:
    model, x = Branching(), torch.rand(1, 3, 6, 6)
    with pytest.raises(convscope.ConvscopeError, match="pass the tensor"):
        convscope.export(model, "m.onnx", size=(6, 6))
    assert not Path("m.onnx").exists()
    convscope.export(model, "m.onnx", x)
    assert model.training
    assert model.calls == 0
    assert_same(model.eval(), x)


@pytest.mark.filterwarnings("ignore")
def test_torchscript_other_types_and_one_sample_are_exported() -> None:
    model, x = nn.Conv2d(3, 2, 3), torch.rand(1, 3, 6, 7)
    # PyTorch 2.16 no longer makes TorchScript.
    if script := getattr(torch.jit, "script", None):
        convscope.export(script(model), "m.onnx", x)
        assert_same(model, x)
    convscope.export(copy.deepcopy(model).double(), "m.onnx", x[0].permute(1, 2, 0).numpy())
    assert_same(model, x)


@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_exported_is_named_and_the_last_file_stays() -> None:
    Path("m.onnx").write_text("earlier")
    with pytest.raises(convscope.ConvscopeError, match=r"input of \(1, 3, 224, 224\)"):
        convscope.export(nn.Linear(5, 2), "m.onnx")
    with pytest.raises(TypeError, match="state dict"):
        convscope.export({}, "m.onnx")  # type: ignore[arg-type]
    assert Path("m.onnx").read_text() == "earlier"


def test_an_export_waits_for_a_reader_that_holds_the_last_one(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def as_on_windows(path: Path, target: Path) -> Path:
        if refusals and Path(target).name == "m.onnx":
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    model, x = nn.Conv2d(3, 2, 3), torch.randn(1, 3, 5, 5)
    convscope.export(model, "m.onnx", x)
    assert not refusals
    assert_same(model, x)
