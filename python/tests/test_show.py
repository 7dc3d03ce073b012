"""These need a display, such as xvfb-run's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import convscope
from convscope._arrays import Picture, settle, write_picture

MODEL = Path(__file__).parents[2] / "tests/data/networks/resnet"


def test_the_window_opens_without_blocking_and_its_files_go_when_it_closes(scratch: Path) -> None:
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU())
    window = convscope.show(model, Image.new("L", (20, 10)), size=(12, 12), labels=list("abcd"))
    try:
        assert window.is_open
        files = sorted(file.name for file in scratch.glob("convscope-*/[!.]*"))
        assert files == ["Sequential.onnx", "labels.json", "picture.png"]
    finally:
        window.close()
    assert not window.is_open


def test_the_window_outlives_python_and_still_cleans_up(scratch: Path) -> None:
    code = (
        "import convscope, numpy, sys, tempfile; tempfile.tempdir = sys.argv[2];"
        "print(convscope.show(sys.argv[1], numpy.zeros((9, 9, 3), 'uint8'))._pid)"
    )
    pid = subprocess.check_output([sys.executable, "-c", code, MODEL, scratch], text=True)
    (folder,) = scratch.glob("convscope-*")
    assert (folder / "picture.png").exists()
    wait = 'kill "$0" && while [ -e "$1" ]; do sleep 0.05; done'
    subprocess.run(["sh", "-c", wait, pid.strip(), folder], check=True, timeout=120)


def test_a_failure_to_start_is_raised(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(convscope.ConvscopeError, match="--help; echo: no such file"):
        convscope.show(MODEL, "--help; echo")
    with pytest.raises(convscope.ConvscopeError, match="no layer 'absent'"):
        convscope.show(MODEL, layer="absent")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(convscope.ConvscopeError, match="no display"):
        convscope.show(MODEL, torch.zeros(1, 3, 9, 9))
    monkeypatch.setenv("CONVSCOPE_PROGRAM", "lost")
    with pytest.raises(convscope.ConvscopeError, match="lost was not found"):
        convscope.show(MODEL)


def test_every_form_of_a_picture_has_the_same_values(tmp_path: Path) -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    planes, picture = torch.from_numpy(pixels).permute(2, 0, 1), Image.fromarray(pixels)
    turned = Image.Exif()
    turned[0x0112] = 6
    picture.save("turned.png", exif=turned)
    pictures = [picture.convert("CMYK"), Image.open("turned.png")]
    forms: list[Picture] = [pixels, planes, planes[None], *pictures]
    for form in forms:
        settled = settle(form)
        assert isinstance(settled, Image.Image)
        command = ["convert", str(write_picture(settled, tmp_path)), "-o", "o.npy"]
        subprocess.run([sys.executable, "-m", "convscope", *command], check=True)
        np.testing.assert_allclose(np.load("o.npy")[0], planes.numpy() / 255, atol=1e-6)
    with pytest.raises(ValueError, match="not one grey or colour picture"):
        settle(np.zeros((2, 5, 7, 3), np.uint8))
