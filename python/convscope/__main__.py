"""`python -m convscope`, for when the environment's commands are not on the path."""

import os
import subprocess
import sys

from ._program import ConvscopeError, program

if __name__ == "__main__":
    try:
        command = [program(), *sys.argv[1:]]
    except ConvscopeError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
