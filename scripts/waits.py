"""Times whole commands from start to exit, on a usual input and on one ten times its size.

    pip install numpy pillow
    python scripts/waits.py target/release/convscope MODEL
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
PROGRAM, MODEL = (str(Path(argument).resolve()) for argument in sys.argv[1:3])
LAYER = "--weights weights.npy --pad 1 --activation leaky_relu"
COMMANDS = [
    "run sample:astronaut --resize {side},{side} -o maps.png",
    "run photo.jpg -o maps.png",
    "run photo.jpg -o maps.npy",
    "run sample:cat --net MODEL --resize {net},{net} -o maps.png",
    "convert input.npy --to nc4hw4 -o packed.npy",
    f"diagnose right.npy --input input.npy {LAYER}",
    f"diagnose flipped.npy --input input.npy {LAYER}",
    "check KERNEL --cases {cases}",
]


def measure(command):
    """Seconds and peak MB. A small parent starts it, since a child inherits its parent's peak."""
    named = {"MODEL": MODEL, "KERNEL": str(ROOT / "examples/kernels/direct.toml")}
    timer = (
        "import resource, subprocess, sys, time; start = time.time();"
        "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL); assert status in (0, 1);"
        "print(time.time() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)"
    )
    words = [named.get(word, word) for word in command.split()]
    return [float(n) for n in subprocess.check_output([sys.executable, "-c", timer, PROGRAM, *words]).split()]


def make_inputs(scale):
    photo = Image.open(next(ROOT.glob("assets/photos/coffee.*"))).convert("RGB")
    photo.resize((round(2740 * scale), round(1825 * scale))).save("photo.jpg", quality=90)
    random = np.random.default_rng(0)
    np.save("input.npy", random.standard_normal((1, 64, round(270 * scale), round(480 * scale)), "f4"))
    weights = random.standard_normal((64, 64, 3, 3), "f4") / 24
    for name, used in [("flipped", weights[..., ::-1, ::-1]), ("right", weights)]:
        np.save("weights.npy", used)
        measure(f"run input.npy {LAYER} -o {name}.npy")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for times in (1, 10):
        scale = times**0.5
        make_inputs(scale)
        for command in COMMANDS:
            command = command.format(side=round(512 * scale), net=round(224 * scale), cases=40 * times)
            first, (seconds, megabytes) = measure(command)[0], measure(command)
            print(f"{times:2}× {seconds:6.2f} s (first {first:6.2f}) {megabytes:5.0f} MB  {command}", flush=True)
