"""Writes tests/data/gradients: what autograd, Captum and pytorch-grad-cam give for tiny models.

pip install torch onnx captum grad-cam
python tests/networks/make_gradients.py
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from captum import attr
from pytorch_grad_cam import GradCAM, HiResCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

DATA = Path(__file__).parent.parent / "data" / "gradients"
CLASS = 2


def w(*shape: int) -> Tensor:
    """The same weights at every call."""
    values = np.random.default_rng(sum(shape)).standard_normal(shape)
    return torch.from_numpy((values / np.sqrt(np.prod(shape[1:]))).astype("f"))


def mixed(x: Tensor) -> Tensor:
    return F.conv2d(x, 2 * w(4, 4, 3, 3), w(4), padding=1)


def shortcut(x: Tensor) -> Tensor:
    y = F.relu(mixed(x))
    return F.relu(mixed(F.relu(mixed(y))) + y) + F.silu(mixed(y) + x)


def attention(x: Tensor) -> Tensor:
    heads = (x.flatten(2).transpose(1, 2) @ w(4, 18)).reshape(1, 30, 3, 2, 3)
    q, k, v = heads.permute(2, 0, 3, 1, 4)
    return torch.matmul((q @ k.transpose(2, 3)).softmax(-1), v)


# Each takes (1, 4, 5, 6).
OPERATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "conv": mixed,
    "strided": lambda x: F.conv2d(x, w(24, 4, 3, 3), stride=2, padding=1),
    "strided_point": lambda x: F.conv2d(x, w(8, 4, 1, 1), stride=2),
    "stem": lambda x: F.conv2d(x, w(8, 4, 7, 7), stride=2, padding=3),
    "patchify": lambda x: F.conv2d(x, w(12, 4, 3, 3), stride=3),
    "depthwise": lambda x: F.conv2d(x, w(4, 1, 3, 3), stride=2, padding=1, groups=4),
    "grouped": lambda x: F.conv2d(x, w(6, 2, 2, 3), padding=(1, 2), dilation=2, groups=2),
    "transposed": lambda x: F.conv_transpose2d(x, w(4, 3, 3, 3), None, 2, 1, 1, groups=2),
    "signal": lambda x: F.conv1d(x.flatten(2), w(3, 4, 5), stride=3),
    "computed_weights": lambda x: F.conv2d(x, x[:, :, 1:3, 2:5] * w(3, 4, 2, 3), padding=1),
    "max_pool": lambda x: F.max_pool2d(x, 3, 2, 1),
    "max_pool_dense": lambda x: F.max_pool2d(x, 2, 1, dilation=2),
    "max_pool_ceil": lambda x: F.max_pool2d(x, 2, 2, ceil_mode=True),
    "average_pool": lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    "shortcut": shortcut,
    "excitation": lambda x: x * F.hardsigmoid(F.conv2d(x.mean((2, 3), True), w(4, 4, 1, 1))),
    "relu": F.relu,
    "relu6": lambda x: F.relu6(3 * mixed(x)),
    "leaky": lambda x: F.leaky_relu(mixed(x), 0.2) + F.leaky_relu(x + x, -0.5),
    "clip": lambda x: x.clamp(-0.3, 0.7),
    "sigmoid": lambda x: mixed(x).sigmoid(),
    "silu": lambda x: F.silu(mixed(x)),
    "mish": lambda x: F.mish(mixed(x)),
    "hard_swish": lambda x: F.hardswish(2 * mixed(x)),
    "prelu": lambda x: F.prelu(x, w(4)),
    "elu": lambda x: F.elu(x, 0.7) + F.selu(x),
    "gelu": lambda x: F.gelu(x) + F.gelu(x, approximate="tanh"),
    "softplus": F.softplus,
    "roots": lambda x: (x.abs() + 1).sqrt() + (x * x + 0.5).log() - x.exp(),
    "steps": lambda x: x.floor() * x,
    "quotient": lambda x: x / (x[:, :1] ** 2 + 1) + 1 / (x**2 + 2),
    "power": lambda x: (x.abs() + 0.5) ** x.flip(3) + x**3,
    "extremes": lambda x: torch.maximum(x, x.flip(1)) - 2 * torch.minimum(x, x[:, :, :1]),
    "sums": lambda x: x.sum(1, True) + x.mean(3, True),
    "largest": lambda x: x.amax((2, 3), True) + x.amax(1, True),
    "softmax": lambda x: x.softmax(1) + x.log_softmax(3),
    "batch_norm": lambda x: F.batch_norm(mixed(x), w(4), w(4) ** 2 + 1, w(4), w(4)),
    "instance_norm": lambda x: F.instance_norm(x, weight=w(4), bias=w(4)),
    "layer_norm": lambda x: F.layer_norm(x.permute(0, 2, 3, 1), [4], w(4), w(4)),
    "linear": lambda x: F.linear(x.flatten(1), w(3, 120), w(3)),
    "products": lambda x: w(2, 5) @ x @ x[:, :1].transpose(2, 3),
    "attention": attention,
    "joined": lambda x: torch.cat([x[:, 1:, ::2], x[:, :2, 1:4], x[:, 3:, 2:]], 1),
    "picked": lambda x: x[:, [3, 0, 3, 3, 3, 3]],
    "repeated": lambda x: x[:, :, :1, 2:4].repeat(2, 1, 7, 3),
    "shuffled": lambda x: F.pixel_shuffle(x, 2),
    "padded": lambda x: F.pad(x, (1, -1, 2, 0), value=0.5),
    "mirrored": lambda x: F.pad(x, (1, 2, 3, 1), "reflect"),
    "edged": lambda x: F.pad(x, (3, 1, 2, 2), "replicate"),
    "nearest": lambda x: F.interpolate(x, scale_factor=3.0),
    "bilinear": lambda x: F.interpolate(x, (8, 4), mode="bilinear"),
    "bicubic": lambda x: F.interpolate(x, (9, 13), mode="bicubic"),
}


class Operations(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        return [operation(x) for operation in OPERATIONS.values()]


class Classifier(nn.Module):
    """Its head is not linear and does not average, so that the methods all differ."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        self.branch = nn.Sequential(nn.Conv2d(6, 6, 3, padding=1), nn.ReLU())
        self.last = nn.Sequential(nn.Conv2d(6, 8, 3, 2, 1), nn.ReLU())
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(96, 8), nn.ReLU(), nn.Linear(8, 4))
        for weights in self.parameters():
            if weights.dim() > 1:
                nn.init.kaiming_normal_(weights)

    def forward(self, x: Tensor) -> Tensor:
        stem = self.stem(x)
        scores: Tensor = self.head(self.last(stem + self.branch(stem)))
        return scores


def save(
    name: str, model: nn.Module, x: Tensor, outputs: list[str], answers: dict[str, Tensor]
) -> None:
    folder = DATA / name
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model, (x,), folder / "model.onnx", output_names=outputs, opset_version=17, dynamo=False
    )
    np.save(folder / "x.npy", x.detach().numpy())
    arrays = {key: value.detach().float().numpy() for key, value in answers.items()}
    np.savez_compressed(folder / "answers.npz", allow_pickle=False, **arrays)


def operations() -> None:
    x = torch.randn(1, 4, 5, 6)
    # Ties for the maxima, and zeros for the corners.
    x[:, 1:3, :3, :3], x[:, 0, 3:, 3:] = 2.5, 0.0
    x.requires_grad_()
    answers = {}
    for name, operation in OPERATIONS.items():
        y = operation(x)
        seed = torch.arange(y.numel()).cos().reshape(y.shape)
        (answers[name],) = torch.autograd.grad(y, x, seed)
    save("operations", Operations(), x, list(OPERATIONS), answers)


def methods() -> None:
    model, x = Classifier().eval(), torch.randn(1, 3, 12, 16, requires_grad=True)
    answers = {
        "scores": model(x),
        "gradient": attr.Saliency(model).attribute(x, CLASS, abs=False),
        "guided": attr.GuidedBackprop(model).attribute(x, CLASS),
        "integrated": attr.IntegratedGradients(model).attribute(x, target=CLASS),
        "occlusion": attr.Occlusion(model).attribute(x, (3, 5, 4), (3, 3, 2), target=CLASS)[:, :1],
        "gradient branch": attr.LayerGradientXActivation(
            model, model.branch, multiply_by_inputs=False
        ).attribute(x, CLASS),
        "gradient sums": attr.LayerGradientXActivation(
            model, model.branch[0], multiply_by_inputs=False
        ).attribute(x, CLASS),
        "integrated branch": attr.LayerIntegratedGradients(model, model.branch).attribute(
            x, target=CLASS
        ),
        "silenced branch": attr.LayerFeatureAblation(model, model.branch).attribute(
            x, target=CLASS, layer_mask=torch.arange(6).reshape(1, 6, 1, 1)
        )[0, :, 0, 0],
        "pixel": attr.NeuronGradient(model, model.last[0]).attribute(x, (5, 1, 2)),
    }
    for name, kind in [("grad-cam", GradCAM), ("hires-cam", HiResCAM)]:
        for layer in ["branch", "last"]:
            with kind(model, [model.get_submodule(layer)]) as cam:
                cam(x, [ClassifierOutputTarget(CLASS)])
                kept = cam.activations_and_grads
                maps, gradients = kept.activations[0].numpy(), kept.gradients[0].numpy()
                unscaled = cam.get_cam_image(x, None, None, maps, gradients, False)
            answers[f"{name} {layer}"] = torch.from_numpy(unscaled).relu()[None]
    save("methods", nn.Sequential(model, nn.Softmax(1)), x, ["classes"], answers)


torch.manual_seed(0)
operations()
methods()
