"""From a PyTorch module to ONNX."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import nn

from ._arrays import Array
from ._program import ConvscopeError

USUAL_SIZE = (224, 224)
# What torchvision's `Resize((height, width))` does.
USUAL_FIT = {"crop_mode": "squash", "crop_pct": 1.0, "interpolation": "bilinear"}


def to_onnx(
    model: nn.Module, example: Array | None, size: tuple[int, int] | None, stated: dict[str, object]
) -> onnx.ModelProto:
    """With no `example`, it takes one picture, and says how that is prepared.

    `stated` goes before a timm model's own configuration.
    """
    model = _unwrapped(model)
    own = getattr(model, "pretrained_cfg", None) or {}
    config: dict[str, Any] = {**(own if "mean" in own else USUAL_FIT | own), **stated}
    if example is None:
        convolution = _first_convolution(model)
        channels = convolution.in_channels if convolution else 3
        config["input_size"] = (channels, *(size or config.get("input_size", USUAL_SIZE)[-2:]))
        x = torch.zeros(1, *config["input_size"])
    elif size:
        raise ValueError("an array of floats goes in as it is: `size` is for pictures")
    else:
        x = torch.tensor(as_input(model, example).astype("float32"))
    like = next((weights for weights in model.parameters() if weights.is_floating_point()), x)
    with _evaluating(model):
        proto = _exported(model, x.to(like.device, like.dtype), is_stand_in=example is None)
    if "mean" in own or stated:
        whole = {"pretrained_cfg": config, "label_names": config.get("label_names")}
        proto.metadata_props.add(key="timm_config", value=json.dumps(whole, default=str))
    return proto


def as_input(model: nn.Module, values: Array) -> Array:
    """One sample as a batch of one, with its channels first."""
    convolution = _first_convolution(_unwrapped(model))
    rank = 2 + len(convolution.kernel_size) if convolution else values.ndim
    if convolution and (values.ndim, rank) == (3, 4):
        channels = convolution.in_channels
        if len(values) != channels and values.shape[2] == channels:
            values = values.transpose(2, 0, 1)
    return values.reshape((1,) * (rank - values.ndim) + values.shape)


def _unwrapped(model: object) -> nn.Module:
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"expected a torch.nn.Module, not {type(model).__name__}: "
            "a state dict has to be loaded into its model first"
        )
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    # What torch.compile has wrapped.
    return _unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


def _first_convolution(model: nn.Module) -> nn.Conv1d | nn.Conv2d | None:
    return next((it for it in model.modules() if isinstance(it, nn.Conv1d | nn.Conv2d)), None)


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    """Sets the flags itself: `train()` would thaw frozen parts, and some modules change in it."""
    modes = {module: module.training for module in model.modules()}
    buffers = [
        (module, name, buffer, buffer.clone())
        for module in modes
        for name, buffer in module.named_buffers(recurse=False)
    ]
    try:
        for module in modes:
            module.training = False
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode
        # Counters and quantisation's observers move in any mode.
        for module, name, buffer, values in buffers:
            if getattr(module, name) is not buffer:
                setattr(module, name, buffer)
            if not torch.equal(buffer, values):
                buffer.data = values


def _exported(model: nn.Module, x: torch.Tensor, is_stand_in: bool) -> onnx.ModelProto:
    """Neither exporter may optimise, or batch norms would be folded into the weights on show."""
    try:
        program = torch.onnx.export(model, (x,), dynamo=True, optimize=False, verbose=False)
        assert program is not None
        return program.model_proto
    except Exception as error:
        if is_stand_in and "data-dependent" in str(error):
            raise ConvscopeError(
                "what this module computes depends on its input's values, so it can be exported "
                "only for one input: pass the tensor that it takes, in place of a picture"
            ) from error
        # Tracing takes much that torch.export does not, such as TorchScript and calls to NumPy.
        return _traced(model, x)


def _traced(model: nn.Module, x: torch.Tensor) -> onnx.ModelProto:
    file = io.BytesIO()
    try:
        torch.onnx.export(
            model,
            (x,),
            file,  # type: ignore[arg-type]
            dynamo=False,
            do_constant_folding=False,
            training=torch.onnx.TrainingMode.PRESERVE,
        )
    except Exception as error:
        raise ConvscopeError(
            f"neither of PyTorch's exporters takes this module on an input of {tuple(x.shape)}; "
            f"`size` or a tensor gives it another. The last said: {error}"
        ) from error
    return onnx.load_model_from_string(file.getvalue())
