"""The time and memory of a Gram matrix (8 qubits, ZZ map), beside qiskit-machine-learning.

python -m benchmarks.supervised.gram [--cpu-time] [--large 20000]
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from benchmarks.memory import peak_bytes
from hybridq.estimators import QuantumKernel, zz_feature_map

QUBITS = 8


def ours(X: np.ndarray) -> np.ndarray:
    return QuantumKernel(zz_feature_map(QUBITS))(X)


def qiskit_ml() -> Callable[[np.ndarray], np.ndarray]:
    from qiskit.circuit import library
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    return lambda X: FidelityStatevectorKernel(feature_map=library.zz_feature_map(QUBITS)).evaluate(
        X
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; use one thread"
    )
    parser.add_argument("--large", type=int, default=20_000, help="points for the memory figure")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (max(1000, arguments.large), QUBITS))

    def timed(gram: Callable[[np.ndarray], np.ndarray], repeats: int) -> tuple[float, np.ndarray]:
        """Each run builds its circuit and kernel anew. A small one first loads the libraries."""
        gram(points[:4])
        times = []
        for _ in range(repeats):
            start, matrix = clock(), gram(points[:1000])
            times.append(clock() - start)
        return statistics.median(times), matrix

    seconds, matrix = timed(ours, 15)
    print(f"1,000 points: {seconds * 1e3:.1f} ms")
    before, start = peak_bytes(), clock()
    size = ours(points[: arguments.large]).nbytes / 1e6
    print(
        f"{arguments.large:,} points: {clock() - start:.1f} s; "
        f"the peak memory grew by {(peak_bytes() - before) / 1e6:.0f} MB "
        f"for a matrix of {size:.0f} MB"
    )
    try:
        theirs, reference = timed(qiskit_ml(), 1)
    except ImportError:
        sys.exit("For the comparison: pip install qiskit-machine-learning")
    print(
        f"qiskit-machine-learning {version('qiskit-machine-learning')}: {theirs:.2f} s, "
        f"{theirs / seconds:.0f} times as long; "
        f"entries differ by {np.abs(matrix - reference).max():.0e}"
    )


if __name__ == "__main__":
    main()
