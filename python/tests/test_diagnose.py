"""PyTorch's convolution gives the right answers, and the wrong ones."""

import subprocess
import sys

import pytest
import torch
from torch.nn.functional import conv2d

import convscope


def operands() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return torch.randn(2, 4, 9, 11), torch.randn(6, 4, 3, 3, requires_grad=True), torch.randn(6)


def test_a_right_result_matches_however_it_is_stored() -> None:
    x, w, b = operands()
    got = conv2d(x, w, b, stride=2, padding=(1, 0))
    for stored in (got, got.detach().numpy(), got.contiguous(memory_format=torch.channels_last)):
        result = convscope.diagnose(stored, x, w, b, stride=2, pad=(1, 0), layout="nchw")
        assert result
        assert (result.verdict, result.fault) == ("match", None)


def test_a_wrong_result_is_false_and_its_fault_is_named() -> None:
    x, w, b = operands()
    result = convscope.diagnose(conv2d(x, w.flip(2, 3), b, padding=1), x, w, b, padding=1)
    assert not result
    assert (result.verdict, result.fault) == ("fault", "weights-flipped")
    assert "weights-flipped" in repr(result)
    assert convscope.diagnose(conv2d(x, w), x, w, b).fault == "bias-missing"


def test_values_in_the_wrong_places_fail_unless_any_layout_is_allowed() -> None:
    x, w, _ = operands()
    right = conv2d(x, w)
    moved = right.permute(0, 2, 3, 1)
    assert not convscope.diagnose(moved.reshape(right.shape), x, w)
    assert convscope.diagnose(moved, x, w, layout="nhwc")
    assert convscope.diagnose(moved.flatten(), x, w, layout=None).layout == "nhwc"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_types_are_right_within_their_rounding(dtype: torch.dtype) -> None:
    x, w, b = (operand.to(dtype) for operand in operands())
    assert convscope.diagnose(conv2d(x, w, b), x, w, b)
    assert not convscope.diagnose(conv2d(x, w.transpose(2, 3), b), x, w, b)


def test_a_refusal_is_raised_and_a_value_is_never_a_flag() -> None:
    x, w, _ = operands()
    with pytest.raises(convscope.ConvscopeError, match="--strides"):
        convscope.diagnose(conv2d(x, w), x, w, strides=1)
    with pytest.raises(convscope.ConvscopeError, match="invalid value '--help'"):
        convscope.diagnose(conv2d(x, w), x, w, activation="--help")
    with pytest.raises(TypeError, match="real numbers"):
        convscope.diagnose("got.npy", x, w)


def test_the_module_runs_the_program_and_importing_it_needs_no_pytorch() -> None:
    def python(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)

    assert python("-m", "convscope", "--version").stdout.startswith("convscope ")
    assert python("-m", "convscope", "run", "lost.png", "-o", "o.npy").returncode == 2
    assert python("-c", "import convscope, sys; print('torch' in sys.modules)").stdout == "False\n"
