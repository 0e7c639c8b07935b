"""`model=gnn_qaoa`: a graph network, trained without labels, that warm-starts QAOA."""

import io
import math
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import networkx as nx
import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor

from hybridq.data.files import output_path, write_atomically
from hybridq.data.graph_files import read_graph, write_partition
from hybridq.data.graphs import GraphData
from hybridq.models.arguments import construct, require_choice, require_positive, require_range
from hybridq.models.base import Model
from hybridq.models.maxcut import classical, starts
from hybridq.models.maxcut.classical import Cut
from hybridq.models.maxcut.networks import AngleNet, LineGraphNet, RecurrentNet, SpinNet, pack
from hybridq.models.maxcut.solution import Solution, check_drawable, draw_cut
from hybridq.nn import QAOA, QuantumLayer
from hybridq.nn.weighted_graph import GraphLike, WeightedGraph
from hybridq.sim.modes import seeded

_MAX_RESTARTS, _NODES_PER_CALL = 16, 1024  # Small graphs get as many restarts as fill this.
_VAL_CIRCUITS = 4  # in each batch
_MAX_SCORED_NODES = 22
_MAX_PRINTED_NODES = 200


class GNNQAOA(Model):
    """Max-Cut in three stages: the network's cut, QAOA warm-started from it, and its samples.

    The network learns to raise the expected cut of independent spins. A second, small one learns
    QAOA's angles through the circuit. `layer` is the circuit for a ring of four nodes, as an
    example; `qaoa(graph)` gives the one for any other graph. docs/maxcut.md has the arguments.
    """

    monitor, mode = "val/loss", "min"
    adjustable = ("data.path",)
    sizes = ("net", "hidden", "layers", "depth")

    def __init__(
        self,
        net: Literal["recurrent", "line_graph"] = "recurrent",
        hidden: int = 8,
        layers: int = 12,
        steps: int = 48,
        train_steps: Sequence[int] = (6, 12),
        train_restarts: int = 4,
        depth: int = 3,
        epsilon: float = 0.1,
        max_qubits: int = 20,
        circuits_per_step: int = 1,
        end_to_end: bool = False,
        lr: float = 0.01,
        decay_steps: int = 2560,
    ) -> None:
        super().__init__()
        require_choice(("recurrent", "line_graph"), net=net)
        require_positive(hidden=hidden, layers=layers, steps=steps, depth=depth, lr=lr)
        require_positive(train_restarts=train_restarts, decay_steps=decay_steps)
        require_range(0, max_qubits=max_qubits, circuits_per_step=circuits_per_step)
        require_range(0, 0.5, epsilon=epsilon)
        if len(train_steps) != 2 or not 1 <= train_steps[0] <= train_steps[1]:
            raise ValueError(f"train_steps must be [fewest, most], from 1 up; got {train_steps}")
        if end_to_end and not circuits_per_step:
            raise ValueError("end_to_end needs circuits_per_step of 1 or more")
        self.save_hyperparameters()
        self.steps, self.train_steps, self.train_restarts = steps, train_steps, train_restarts
        self.depth, self.epsilon, self.max_qubits = depth, epsilon, max_qubits
        self.circuits_per_step, self.end_to_end = circuits_per_step, end_to_end
        self.lr, self.decay_steps = lr, decay_steps
        self.network: SpinNet
        self.network = RecurrentNet(hidden) if net == "recurrent" else LineGraphNet(hidden, layers)
        self.angles = AngleNet(depth)
        self.layer = QAOA(nx.cycle_graph(4), depth, [0.5] * 4, epsilon=epsilon).layer

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, LightningDataModule]:
        model = construct(cls, settings["model"], "model")
        return model, construct(GraphData, settings["data"], "data")

    def solve(
        self,
        graph: GraphLike,
        *,
        restarts: int | None = None,
        steps: int | None = None,
        samples: int = 1024,
        optimise: int = 0,
        local_search: bool = False,
        max_qubits: int | None = None,
    ) -> Solution:
        """A large cut of a networkx graph. Randomness comes from torch's generator.

        Args:
            restarts: passes of the network; by default 1024 // nodes, but from 1 to 16.
            steps: message-passing steps in a pass. More give better cuts of large graphs.
            samples: shots of the QAOA state.
            optimise: Adam steps on the angles before sampling.
            local_search: whether to end by moving single nodes while that helps.
            max_qubits: a graph with more nodes gets the network's cut, and no circuit runs.
        """
        graph = WeightedGraph.of(graph)
        max_qubits = self.max_qubits if max_qubits is None else max_qubits
        require_positive(samples=samples)
        require_range(0, optimise=optimise, max_qubits=max_qubits)
        best, spins, restarts = self._propose(graph, restarts, steps)
        found: dict[str, Any] = {"gnn_cut": best.cut, "restarts": restarts}
        if not len(graph):
            note = "No circuit ran: the graph has no nodes."
        elif len(graph) > max_qubits:
            note = f"No circuit ran: {len(graph)} nodes are above the limit of {max_qubits} qubits."
        else:
            note = f"QAOA had depth {self.depth}, clipping {self.epsilon} and {samples} samples."
            with torch.inference_mode(False), torch.no_grad():
                qaoa = starts.optimise(self._started(graph, spins), optimise)
                sampled = Cut.best(graph, bits := qaoa.sample(samples).numpy(force=True))
                found["expected_cut"] = qaoa().item()
            found["sampled_cut"] = float(graph.cut(bits).max())
            best = sampled if sampled.cut > best.cut else best
        if local_search:
            best = classical.polish(best)
            found["polished_cut"] = best.cut
        return Solution(best, best.partition, note=note, **found)

    def qaoa(self, graph: GraphLike, depth: int | None = None, restarts: int | None = None) -> QAOA:
        """The circuit for a graph, with the network's warm start and angles.

        The angles were learned at the model's depth; another depth starts from a linear schedule.
        """
        graph = WeightedGraph.of(graph)
        return self._started(graph, self._propose(graph, restarts, None)[1], depth)

    def _propose(
        self, graph: WeightedGraph, restarts: int | None, steps: int | None
    ) -> tuple[Cut, np.ndarray, int]:
        """The network's best cut, the spins that it was rounded from, and the restarts made."""
        if restarts is None:
            restarts = min(max(_NODES_PER_CALL // max(len(graph), 1), 1), _MAX_RESTARTS)
        steps = self.steps if steps is None else steps
        require_positive(restarts=restarts, steps=steps)
        spins = self.network.infer(graph, restarts, steps)
        chosen = spins[graph.cut(spins > 0).argmax() if restarts > 1 else 0]
        return Cut.best(graph, chosen[None] > 0), chosen, restarts

    def _started(self, graph: WeightedGraph, spins: np.ndarray, depth: int | None = None) -> QAOA:
        depth = self.depth if depth is None else depth
        qaoa = self._circuit(graph, torch.from_numpy(spins), depth)
        if depth == self.depth:
            return qaoa.set_angles(*self.angles(graph))
        gammas, betas = starts.warm_angles(depth)
        return qaoa.set_angles(gammas / starts.gamma_unit(graph), betas)

    def _circuit(self, graph: WeightedGraph, spins: Tensor, depth: int) -> QAOA:
        # Squeezed into the clipped range, since clipping would stop a confident spin's gradient.
        warm_start = 0.5 + (0.5 - self.epsilon) * spins.double()
        qaoa = QAOA(graph, depth, warm_start, epsilon=self.epsilon, **self.simulation)
        return qaoa.to(self.angles.output.bias)

    def training_step(self, batch: list[WeightedGraph], batch_idx: int) -> Tensor:
        steps = int(torch.randint(self.train_steps[0], self.train_steps[1] + 1, ()))
        loss, _ = self._loss(batch, steps, self.circuits_per_step)
        self.log("train/loss", loss, batch_size=len(batch), sync_dist=True)
        return loss

    def _loss(
        self, graphs: list[WeightedGraph], steps: int, circuits: int
    ) -> tuple[Tensor, dict[int, Tensor]]:
        """Minus the network's and QAOA's gains over a random cut, and the cuts QAOA expects.

        A gain is in units of the sum of the nodes' fields, so that graphs of all kinds count alike.
        """
        data = pack(graphs, self.angles.output.bias)
        spins = self.network(data, self.train_restarts, steps)
        source, target = (spins.index_select(0, ends) for ends in data.edge_index)
        fields = torch.where(data.norm > 0, 1 / data.norm, 0)
        loss = data.edge_weight @ (source * target).mean(1) / fields.sum().clamp_min(1) / 2
        loss = loss + 0 * sum(p.sum() for p in self.parameters())  # DDP wants all gradients

        fitting = [i for i, g in enumerate(graphs) if len(g) <= self.max_qubits and g.weights.any()]
        expected = {}
        for index in fitting[:circuits]:
            graph, own = graphs[index], data.batch == index
            if self.end_to_end and self.training:
                start = spins[own].T
            else:
                start = torch.from_numpy(self.network.infer(graph, self.train_restarts, self.steps))
            expected[index] = self._circuit(graph, start, self.depth)(*self.angles(graph)).mean()
            gain = (expected[index] - graph.weights.sum() / 2) / graph.scale / fields[own].sum()
            loss = loss - 2 * gain / len(fitting[:circuits])
        return loss, expected

    def validation_step(self, batch: list[WeightedGraph], batch_idx: int) -> None:
        # The same noise in every epoch, so that scores differ by the weights alone.
        with seeded(batch_idx, self.device):
            circuits = _VAL_CIRCUITS if self.circuits_per_step else 0
            loss, expected = self._loss(batch, self.train_steps[1], circuits)
            cuts = [self._propose(graph, 1, None)[0] for graph in batch]
            optima = np.array([_reference(graph) for graph in batch])
        scores: dict[str, Tensor | float] = {"val/loss": loss}
        scores["val/gnn_ratio"] = _ratio([cut.cut for cut in cuts], optima)
        if circuits and self.trainer.strategy.reduce_boolean_decision(bool(expected)):
            values = [value.item() for value in expected.values()]
            scores["val/qaoa_ratio"] = _ratio(values, optima[list(expected)])
        self.log_dict(scores, batch_size=len(batch), prog_bar=True, sync_dist=True)
        logger, due = self.logger, batch_idx == 0 and self.current_epoch % 5 == 0
        if due and isinstance(logger, TensorBoardLogger) and self.trainer.is_global_zero:
            figures = [draw_cut(cut) for cut in cuts[:2] if len(cut.graph) <= _MAX_PRINTED_NODES]
            for number, figure in enumerate(figures):
                logger.experiment.add_figure(f"cuts/{number}", figure, self.global_step)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for part in self.network, self.angles:  # A chaotic unroll gives a rare, huge gradient.
            torch.nn.utils.clip_grad_norm_(part.parameters(), 0.1)

    def configure_optimizers(self) -> Any:
        def share(step: int) -> float:
            progress = min((step + 1) / self.decay_steps, 1)
            return min(10 * progress, 0.505 + 0.495 * math.cos(math.pi * progress))

        adam = torch.optim.Adam(self.parameters(), self.lr, betas=(0.9, 0.99), foreach=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, share)
        return [adam], [{"scheduler": schedule, "interval": "step"}]

    def summary(self, data: LightningDataModule | None) -> dict[str, str]:
        if not isinstance(data, GraphData):
            return {}
        graphs = data.val_set
        optima = np.array([_reference(graph) for graph in graphs])
        solvers = {
            "one GNN pass": lambda graph: self._propose(graph, 1, None)[0],
            "one local search": classical.local_search,
            "Goemans-Williamson": classical.goemans_williamson,
        }
        return {
            f"ratio of {name}": f"{_ratio([solver(g).cut for g in graphs], optima):.4f}"
            for name, solver in solvers.items()
        }

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("graph", metavar="GRAPH_FILE", help="an edge list, Gset, Biq Mac, GraphML or GML")
        add("-o", "--output", metavar="FILE", help="write the partition, as CSV or .json")
        add("--draw", metavar="FILE", help="draw the cut, as .png, .svg or .pdf")
        add("--restarts", type=int, help="passes of the network (default: 1 to 16, by size)")
        add("--steps", type=int, help="message-passing steps in a pass (default: the model's)")
        add("--samples", type=int, default=1024, help="shots of the circuit (default: 1024)")
        add("--optimise", type=int, default=0, metavar="STEPS", help="tune the angles first")
        add("--local-search", action="store_true", help="end by moving single nodes")
        add("--max-qubits", type=int, help="the most nodes for a circuit (default: the model's)")

    def run_predict(self, arguments: Namespace) -> None:
        output, picture = (
            output_path(path, arguments.force) if path else None
            for path in (arguments.output, arguments.draw)
        )
        kind = picture.suffix.lower()[1:] if picture else "png"
        require_choice(("png", "svg", "pdf"), picture_format=kind)
        paths = [Path(p).expanduser().resolve() for p in (arguments.graph, output, picture) if p]
        if len(set(paths)) < len(paths):
            raise ValueError("the graph, --output and --draw must be different files")
        graph = read_graph(arguments.graph)
        if picture:
            check_drawable(len(graph), graph.number_of_edges())
        names = ("restarts", "steps", "samples", "optimise", "local_search", "max_qubits")
        solution = self.solve(graph, **{name: getattr(arguments, name) for name in names})

        titles = ", ".join(map(str, graph.graph.get("skipped", ())))
        titles = f"; line {titles} taken for titles" if titles else ""
        print(f"{len(graph)} nodes, {graph.number_of_edges()} edges{titles}\n{solution}")
        if output:
            write_partition(output, graph, solution.partition)
            print(f"Wrote {output}")
        elif len(graph) > _MAX_PRINTED_NODES:
            print("Add --output FILE for the partition.")
        else:
            for side in (0, 1):
                print(f"Side {side}:", [n for n in graph if (n in solution.partition) == side])
        if picture:
            solution.draw().savefig(content := io.BytesIO(), format=kind, dpi=150)
            write_atomically(picture, content.getvalue())
            print(f"Wrote {picture}")

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("graph", nargs="?", metavar="GRAPH_FILE", help="the graph to cut")

    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        if not arguments.graph:
            raise ValueError("the circuit depends on the graph; add a GRAPH_FILE")
        qaoa = self.qaoa(read_graph(arguments.graph))
        return {"qaoa": (qaoa.layer, tuple(each.detach() for each in qaoa.inputs()))}


def _reference(graph: WeightedGraph) -> float:
    """The optimum of a small graph; of a larger one, the relaxation's value, which is higher."""
    small = len(graph) <= _MAX_SCORED_NODES
    return classical.exact(graph).cut if small else classical.relax(graph, 1e-4).value


def _ratio(cuts: Sequence[float], optima: np.ndarray) -> float:
    return float(np.divide(cuts, optima, out=np.ones(len(optima)), where=optima > 0).mean())
