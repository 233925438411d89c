"""Use a second core for the first run of the `score` command, which is nearly all compiling.

numba compiles one kernel at a time in a process. The command needs the splines' kernels first, and the engine's and the
quadrature's only later. So a second process compiles those meanwhile, and the command finds them in numba's cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Run a block while another process compiles the later kernels, if that is needed and can help."""
    from ..engine.tape import instruction_starts
    from ..support.compilation import awaits_caching
    from ..support.threads import thread_count

    if thread_count() == 1 or not awaits_caching(instruction_starts):
        yield
        return
    # If it fails, the command compiles the kernels itself, and shows any error then.
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet
    ) as helper:
        try:
            yield
        finally:
            helper.kill()


def use_later_kernels() -> None:
    """Run the smallest network, and the smallest quadrature."""
    import numpy as np

    from ..network.core import Network
    from ..reference import diffused_density, spline_block

    origin = np.zeros((1, 1))
    Network([([[2.0]], [1.0])])(origin, precision="float64")
    uniform = spline_block(0, 0, [-1], [1], np.array([[-1], [0]]), np.array([0.5, 0.5]))
    diffused_density([uniform], origin, 1.0, np.ones_like)


if __name__ == "__main__":
    use_later_kernels()
