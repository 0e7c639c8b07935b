"""Time and memory of each kind of job, at a usual size and at ten times that.

python -m benchmarks.scaling [NAME ...]

A job has a process of its own, and first runs at a twentieth of the size to load what it needs.
Memory is how far that process's peak rises after this, the job's input included.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import hybridq as hq
from benchmarks.memory import peak_bytes

JOBS = {}


def job(size, unit):
    """Registers a function from a size and a scratch file to the call that is timed."""

    def register(prepare):
        JOBS[prepare.__name__] = prepare, size, unit
        return prepare

    return register


def random_rows(*shape):
    import torch  # Not above: a process's peak starts at its parent's.

    return torch.rand(*shape)


def step(layer, x):
    return lambda: layer(x).sum().backward()


def deep_layer(gates):
    return hq.StronglyEntanglingLayer(6, 2, gates // 24 + 1)


def ring_with_chords(nodes):
    rng = random.Random(0)
    chords = [(rng.randrange(nodes), rng.randrange(nodes)) for _ in range(nodes // 2)]
    return [(node, (node + 1) % nodes) for node in range(nodes)] + chords


@job(10_000, "rows, 8 qubits")
def batch(size, file):
    return step(hq.StronglyEntanglingLayer(8, 2, 4), random_rows(size, 8))


@job(5_000, "gates: build, plan and a step")
def depth(size, file):
    return lambda: step(deep_layer(size), random_rows(16, 6))()


@job(500, "terms, 12 qubits: plan and a step")
def hamiltonian(size, file):
    rng = random.Random(0)
    strings = (
        " ".join(f"{rng.choice('XYZ')}{qubit}" for qubit in rng.sample(range(12), 5))
        for _ in range(size)
    )
    readout = hq.expval(dict.fromkeys(strings, 0.5))
    layer = hq.StronglyEntanglingLayer(12, 2).variant(readout=readout)
    return step(layer, random_rows(4, 12))


@job(100_000, "shots, 12 qubits")
def sampling(size, file):
    layer = hq.StronglyEntanglingLayer(12, 2).variant(readout=hq.sample(size))
    return partial(layer, random_rows(12))


@job(200, "rows, 6 qubits, exact noise")
def noise(size, file):
    layer = hq.StronglyEntanglingLayer(6, 2, noise=hq.Noise(depolarizing=0.01))
    return step(layer, random_rows(size, 6))


@job(200, "rows, 6 qubits, 1,000 shots")
def shift_rule(size, file):
    return step(hq.StronglyEntanglingLayer(6, 2, shots=1000), random_rows(size, 6))


@job(5_000, "gates to OpenQASM")
def export(size, file):
    return partial(hq.export, deep_layer(size), random_rows(6))


@job(2_000, "gates from OpenQASM")
def parse(size, file):
    return partial(hq.from_qasm, hq.export(deep_layer(size), random_rows(6)).programs[0])


@job(500, "rows, so 100 times the entries")
def gram_matrix(size, file):
    kernel = hq.estimators.QuantumKernel(hq.estimators.zz_feature_map(8))
    return partial(kernel, random_rows(size, 8))


@job(20_000, "nodes of Max-Cut")
def solve(size, file):
    import networkx as nx

    return partial(hq.load(hq.pretrained("gnn_qaoa")).solve, nx.Graph(ring_with_chords(size)))


@job(5_000, "digits from the GAN")
def pictures(size, file):
    return partial(hq.load(hq.pretrained("qcaan")).sample, size)


@job(200, "episodes of CartPole")
def episodes(size, file):
    return partial(hq.load(hq.pretrained("pqc_policy_cartpole")).evaluate, size)


@job(20_000, "rows of 20 columns")
def table_file(size, file):
    from hybridq.data.tabular import TableData

    with open(file, "w") as table:
        print(*(f"x{column}" for column in range(19)), "kind", sep=",", file=table)
        for row in range(size):
            print(*(f"{random.random():.5f}" for _ in range(19)), row % 3, sep=",", file=table)
    return partial(TableData, path=file, target="kind")


@job(50_000, "nodes")
def graph_file(size, file):
    file.write_text("".join(f"{u} {v} 1.5\n" for u, v in ring_with_chords(size)))
    return partial(hq.read_graph, file)


@job(100_000, "strings of 16 bits")
def bit_file(size, file):
    from hybridq.data.bit_strings import read_bit_strings

    file.write_text("".join(f"{random.getrandbits(16):016b}\n" for _ in range(size)))
    return partial(read_bit_strings, file)


def measure(name):
    prepare, size, unit = JOBS[name]
    cells = [f"`{name}`", f"{size:,} {unit}"]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "input.txt"
        prepare(size // 20, file)()
        before = peak_bytes()
        for factor in (1, 10):
            call = prepare(factor * size, file)
            started = time.perf_counter()
            call()
            seconds, mib = time.perf_counter() - started, (peak_bytes() - before) / 2**20
            cells += [f"{seconds:.3f}", f"{mib:,.0f}"]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - JOBS.keys():
        sys.exit(f"unknown job {unknown.pop()!r}; choose from {', '.join(JOBS)}")
    print("| Job | Usual size | Seconds | MiB | Seconds at 10x | MiB at 10x |")
    print("|---|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for row in pool.map(measure, sys.argv[1:] or JOBS):
            print(row, flush=True)
