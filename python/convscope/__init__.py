"""See inside a PyTorch module, or have a wrong convolution diagnosed.

This package only writes files and starts the `convscope` program, which does all the work.
"""

from ._diagnosis import Diagnosis, diagnose
from ._export import export
from ._program import ConvscopeError
from ._window import Window, show

__all__ = ["ConvscopeError", "Diagnosis", "Window", "diagnose", "export", "show"]
