"""Peak memory, with the standard library alone, since the peers' environment imports this too."""

import resource
import sys


def peak_bytes() -> int:
    """The most that this process has held so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
