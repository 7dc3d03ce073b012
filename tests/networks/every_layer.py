"""Compares every layer of a model with ONNX Runtime's, through `convscope compare`.

    pip install onnx onnxruntime
    python tests/networks/every_layer.py target/release/convscope MODEL.onnx N,C,H,W [unit]

The input is normally distributed or, with `unit`, lies between 0 and 1.
For a timm folder, ONNX Runtime runs PyTorch's export of each module's output (pip install timm).
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def export_modules(folder, x, path):
    import timm
    import torch
    from safetensors.torch import load_file

    model = timm.create_model(json.loads((folder / "config.json").read_text())["architecture"]).eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    outputs = {}
    for name, module in model.named_modules():
        if name and not isinstance(module, (torch.nn.Identity, torch.nn.Flatten)):
            # The product is a new tensor, which later steps cannot change in place.
            module.register_forward_hook(lambda _, __, y, name=name: outputs.update({name: y * 1}))

    class Every(torch.nn.Module):
        def forward(self, x):
            self.model(x)
            return tuple(outputs.values())

    every = Every().eval()
    every.model = model
    every(torch.from_numpy(x))
    torch.onnx.export(every, (torch.from_numpy(x),), path, output_names=list(outputs), dynamo=False)
    return onnx.load(path)


def with_every_output(model):
    known = {output.name for output in model.graph.output}
    names = [node.output[0] for node in model.graph.node if node.output[0] not in known]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


def main():
    program, path, shape = sys.argv[1], Path(sys.argv[2]), [int(n) for n in sys.argv[3].split(",")]
    rng = np.random.default_rng(0)
    x = (rng.random(shape) if sys.argv[4:] == ["unit"] else rng.standard_normal(shape)).astype("f")
    with tempfile.TemporaryDirectory() as scratch:
        scratch = Path(scratch)
        model = export_modules(path, x, scratch / "x.onnx") if path.is_dir() else with_every_output(onnx.load(path))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        (scratch / "dumps").mkdir()
        for output, value in zip(session.get_outputs(), session.run(None, {session.get_inputs()[0].name: x})):
            if value.size > 0:
                np.save(scratch / "dumps" / (re.sub(r"\W", "_", output.name) + ".npy"), value.astype("f"))
        np.save(scratch / "x.npy", x)
        flags = [scratch / "x.npy", "--axes", "nchw", "--net", path]
        # A layer that cannot be computed is not compared, so the model must run to its end first.
        subprocess.run([program, "run", *flags, "-o", scratch / "y.npy"], check=True)
        sys.exit(subprocess.run([program, "compare", scratch / "dumps", "--input", *flags]).returncode)


main()
