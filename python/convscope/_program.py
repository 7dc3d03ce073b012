"""Where the program is, and how keywords become its flags."""

import os
import shutil
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import TypeAlias

Flag: TypeAlias = str | os.PathLike[str] | bool | float | Iterable[float] | None


class ConvscopeError(RuntimeError):
    """The program refused, or a module could not be exported. The message names the cause."""


def program() -> str:
    """`CONVSCOPE_PROGRAM`, or else the one that was installed with this package."""
    chosen = os.environ.get("CONVSCOPE_PROGRAM")
    candidates = [chosen] if chosen else [*_installed(), "convscope"]
    for candidate in candidates:
        if found := shutil.which(candidate):
            return found
    raise ConvscopeError(
        f"the program {candidates[0]} was not found: install the wheel, or set CONVSCOPE_PROGRAM"
    )


def _installed() -> list[str]:
    try:
        files = metadata.files("convscope") or []
    except metadata.PackageNotFoundError:
        return []
    names = ("convscope", "convscope.exe")
    return [str(Path(file.locate()).resolve()) for file in files if file.name in names]


def arguments(flags: Mapping[str, Flag]) -> list[str]:
    """One word for each, so that no value can be taken for another flag."""
    words = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, str | os.PathLike):
            words.append(f"{flag}={os.fspath(value)}")
        elif isinstance(value, Iterable):
            words.append(f"{flag}={','.join(map(str, value))}")
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    return words
