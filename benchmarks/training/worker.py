"""The process that times one engine. It reads its orders as JSON and prints a line for each job."""

from __future__ import annotations

import faulthandler
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.memory import peak_bytes
from benchmarks.training import autograd_engines, compiled_engines
from benchmarks.training.suites import SUITES
from benchmarks.training.workload import Step, Unsupported, Workload

MARKER = "result: "  # Sets our lines apart from whatever an engine prints.

OURS: dict[str, Callable[[Workload, str], Step]] = {
    "hybridq": partial(autograd_engines.hybridq, backend="native"),
    **{
        f"hybridq-{backend}": partial(autograd_engines.hybridq, backend=backend)
        for backend in ("torch", "triton", "torchquantum")
    },
}
PEERS: dict[str, Callable[[Workload, str], Step]] = {
    "torchquantum": autograd_engines.torchquantum,
    "default.qubit": partial(autograd_engines.pennylane, simulator="default.qubit"),
    "lightning.qubit": partial(autograd_engines.pennylane, simulator="lightning.qubit"),
    "tensorcircuit": autograd_engines.tensorcircuit,
    "mindquantum": compiled_engines.mindquantum,
    "qulacs": compiled_engines.qulacs,
}


def measure(engine: str, work: Workload, device: str, seconds: float) -> dict[str, Any]:
    """The first call's time and answer, then the median of at least three more calls."""
    try:
        step = (OURS | PEERS)[engine](work, device)
    except ModuleNotFoundError as error:
        return {"status": "not installed", "detail": f"no module {error.name}"}
    except Unsupported as error:
        return {"status": "unsupported", "detail": str(error)}
    start = time.perf_counter()
    result = step.run()
    first = time.perf_counter() - start
    answer = [np.asarray(part, dtype=float).ravel().tolist() for part in step.answer(result)]
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        step.run()
        times.append(time.perf_counter() - start)
    peak = peak_bytes()
    return {
        "status": "ok",
        "median_ms": 1000 * statistics.median(times),
        "first_call_s": first,
        "calls": len(times),
        "peak_mib": peak / 2**20,
        "answer": answer,
    }


def main() -> None:
    orders = json.loads(sys.argv[1])
    for name in orders["workloads"]:
        # Unlike a signal, this also ends a process that is deep in compiled code.
        faulthandler.dump_traceback_later(orders["timeout"], exit=True)
        work = SUITES[orders["suite"]][name]
        result = measure(orders["engine"], work, orders["device"], orders["seconds"])
        print(f"\n{MARKER}{json.dumps(result)}", flush=True)
    faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
