"""Runs ONNX's operator conformance cases through `convscope run`. Each must pass or be refused,
and every 2-D float case of convolution and pooling must pass.

    pip install onnx
    python tests/networks/conformance.py target/release/convscope [PATTERN_OF_NAMES]
"""

import collections
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

REQUIRED = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool", "GlobalAveragePool", "GlobalMaxPool"}


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def run(program, case, folder):
    """The verdict on each output. All inputs but the first become constants."""
    inputs, outputs = ([as_array(value) for value in values] for values in case.data_sets[0])
    arrays = all(isinstance(value, (np.ndarray, np.generic)) for value in inputs + outputs)
    if not inputs or not arrays or not re.fullmatch(r"float(16|32|64)|u?int(8|16|32|64)|bool", inputs[0].dtype.name):
        return
    graph, x = case.model.graph, np.asarray(inputs[0])
    if x.dtype.kind != "f":
        # Integers go in as floats, and a cast gives them their type.
        port, kind = graph.input[0], graph.input[0].type.tensor_type
        if not np.array_equal(x.astype("f").astype("d"), x):
            return
        graph.node.insert(0, onnx.helper.make_node("Cast", ["as_floats"], [port.name], to=kind.elem_type))
        port.name, kind.elem_type, x = "as_floats", onnx.TensorProto.FLOAT, x.astype("f")
    for port, value in zip(graph.input[1:], inputs[1:]):
        graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), port.name))
    onnx.save(case.model, folder / "model.onnx")
    np.save(folder / "x.npy", x.reshape((1,) * (4 - x.ndim) + x.shape))
    for i, (port, expected) in enumerate(zip(graph.output, outputs)):
        flags = ["--axes", "nchw", "--net", "model.onnx", "--layer", port.name, "-o", "y.npy"]
        done = subprocess.run([program, "run", "x.npy", *flags], cwd=folder, capture_output=True, text=True)
        if done.returncode == 2:
            required = graph.node[0].op_type in REQUIRED and x.ndim == 4 and i == 0
            yield "FAILED" if required else "refused", done.stderr.splitlines()[-1]
        elif done.returncode != 0:
            yield "FAILED", done.stderr
        else:
            inexact = np.asarray(expected).dtype.kind not in "iub"
            got, expected = np.load(folder / "y.npy"), np.asarray(expected).astype("f")
            rtol = 1e-2 if x.dtype == np.float16 else case.rtol
            same = got.shape == expected.shape and np.allclose(got, expected, rtol, 1e-5, equal_nan=True)
            same = same and (inexact or np.array_equal(got, expected))
            yield ("passed", "") if same else ("FAILED", f"got {got.ravel()[:6]}, not {expected.ravel()[:6]}")


def main():
    program, wanted = Path(sys.argv[1]).resolve(), "".join(sys.argv[2:])
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in collect_testcases(None):
            for verdict, why in run(program, case, Path(folder)) if re.search(wanted, case.name) else []:
                counts[verdict] += 1
                print(verdict, case.name, why, flush=True)
    print(dict(counts))
    sys.exit(counts["FAILED"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    main()
