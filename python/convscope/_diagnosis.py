"""`convscope diagnose`, on values in memory."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ._arrays import Values, write_array
from ._program import ConvscopeError, Flag, arguments, program


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """True if the output is right, so that it can be asserted."""

    is_right: bool
    verdict: str
    """`match`, `rounding`, `fault` or `unknown`."""
    fault: str | None
    """Its id, such as `weights-flipped`."""
    layout: str | None
    explanation: str

    def __bool__(self) -> bool:
        return self.is_right

    def __repr__(self) -> str:
        return f"<{self.fault or self.verdict}: {self.explanation}>"


def diagnose(
    got: Values,
    x: Values,
    weight: Values,
    bias: "Values | None" = None,
    *,
    layout: str | None = "nchw",
    **flags: Flag,
) -> Diagnosis:
    """Says whether `got` is the convolution of `x` and `weight` and, if not, names the fault.

    Keywords are the command's flags, such as `stride=2, pad=(1, 0), activation="relu"`. `got` has
    to be in `layout`, so that a test fails if values are in the wrong places. `None` finds it.
    """
    with tempfile.TemporaryDirectory(prefix="convscope-") as name:
        folder = Path(name)
        operands = {"input": x, "weights": weight} | ({} if bias is None else {"bias": bias})
        files = {
            key: write_array(values, folder / f"{key}.npy") for key, values in operands.items()
        }
        dump = write_array(got, folder / "got.npy")
        command = [program(), "diagnose", str(dump), "--json", *arguments(files)]
        command += arguments({"layout": layout, **flags})
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode not in (0, 1):
        raise ConvscopeError(done.stderr.strip() or f"it ended with status {done.returncode}")
    report = json.loads(done.stdout)
    return Diagnosis(
        is_right=done.returncode == 0,
        verdict=report["verdict"],
        fault=report["fault"],
        layout=report["layout"],
        explanation=report["explanation"],
    )
