"""Wall-clock time of the commands, each as a whole process: python -m benchmarks.commands"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import networkx as nx
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = f"import sys; sys.path.insert(0, {str(ROOT)!r}); "
PROGRAM += "from hybridq.cli.main import main; sys.exit(main())"
COMMANDS = [
    "train --help",
    "train",
    "train model=qcaan --cfg",
    "train model=pqc_policy",
    "train model=classifier data=iris",
    "train model=qsvm data=wine",
    "train model=qcbm",
    "predict pqc_policy_cartpole",
    "predict qcaan --force",
    "predict gnn_qaoa graph.txt",
    "predict classifier_mnist digit.png",
    "export pqc_policy_cartpole",
    "export gnn_qaoa graph.txt",
]


def seconds(folder: str, *arguments: str) -> float:
    """The median of three runs, so that a first one that compiles does not count."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        nx.write_edgelist(nx.random_regular_graph(3, 16, 0), Path(folder, "graph.txt"), data=False)
        Image.new("L", (28, 28)).save(Path(folder, "digit.png"))
        print("| Command | Seconds |\n|---|--:|")
        for module in ("torch", "lightning.pytorch"):
            print(f"| `import {module}` alone | {seconds(folder, '-c', f'import {module}'):.2f} |")
        for command in COMMANDS:
            taken = seconds(folder, "-c", PROGRAM, *command.split())
            print(f"| `hybridq {command}` | {taken:.2f} |", flush=True)


if __name__ == "__main__":
    main()
