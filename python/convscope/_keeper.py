"""Runs a window, and removes its files once it has closed, whether or not Python is still there.

    python _keeper.py FOLDER PROGRAM [ARGUMENT]...

It prints the window's process id, and then whatever the window prints.
"""

import os
import shutil
import subprocess
import sys
from contextlib import suppress


def relay(line: bytes) -> None:
    # Nobody listens once Python has ended.
    with suppress(OSError):
        os.write(sys.stdout.fileno(), line)


def keep(folder: str, command: list[str]) -> int:
    try:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as window:
            relay(f"{window.pid}\n".encode())
            for line in window.stdout or ():
                relay(line)
        return window.returncode
    except OSError as error:
        relay(f"{command[0]}: {error.strerror}\n".encode())
        return 2
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1], sys.argv[2:]))
