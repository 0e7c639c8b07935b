"""What every classifier does: scale its input, name its classes, validate, predict."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor, nn

from hybridq.circuit.checks import whole_number
from hybridq.data.tabular import TableData
from hybridq.models.base import Model
from hybridq.models.supervised import figures, labelling

_ROWS_AT_ONCE = 1000
_FROM_DATA = ("inputs", "classes", "features", "mean", "std")


class Classifier(Model):
    """A model whose ``forward`` takes unscaled samples to logits.

    Its hyperparameters hold these, so they travel in the checkpoint:
        inputs: the number of features, or a picture's ``(channels, height, width)``.
        classes: their number, or their labels. A batch is ``(x, y)``, and ``y`` indexes them.
        features, target: the names of a table's columns.
        mean, std: of each feature, to standardise it.
    """

    monitor, mode = "val/loss", "min"
    adjustable = ("data.root", "data.path")
    sizes = ("quantum", "n_qubits", "depth", "front", "hidden")

    def describe_data(self) -> None:
        """Check the hyperparameters above, once they are saved."""
        inputs, classes = self.hparams["inputs"], self.hparams["classes"]
        sizes = inputs if isinstance(inputs, Sequence) else [inputs]
        self.shape = tuple(whole_number(size, "inputs", least=1) for size in sizes)
        self.classes = list(classes if isinstance(classes, Sequence) else range(classes))
        if len(self.shape) not in (1, 3):
            raise ValueError(f"inputs is a number, or (channels, height, width); got {inputs}")
        if len(self.classes) < 2:
            raise ValueError(f"a classifier needs two or more classes; got {classes}")
        for key in ("features", "mean", "std"):
            if (given := self.hparams[key]) is not None and (len(given),) != self.shape:
                raise ValueError(f"{key} has {len(given)} entries, but inputs is {inputs}")
        self.features: list[str] | None = self.hparams["features"]

    def scaled(self, x: Tensor) -> Tensor:
        # In float64, which keeps the digits of a column such as a time stamp.
        if (mean := self.hparams["mean"]) is not None:
            x = x.double() - x.new_tensor(mean, dtype=torch.float64)
        if (std := self.hparams["std"]) is not None:
            x = x / x.new_tensor(std, dtype=torch.float64)
        return x

    @torch.no_grad()
    def predict_proba(self, x: Any) -> np.ndarray:
        """``(n, classes)`` for unscaled rows, a data frame, or pictures in [0, 1]."""
        was_training, samples = self.training, self.samples(x)
        self.eval()
        try:
            logits = [self(part.to(self.device)) for part in samples.split(_ROWS_AT_ONCE)]
        finally:
            self.train(was_training)
        return torch.cat(logits).double().softmax(1).numpy(force=True)

    def predict(self, x: Any) -> np.ndarray:
        """The label of each sample, as it was written in the training data."""
        return np.array(self.classes)[self.predict_proba(x).argmax(1)]

    def samples(self, x: Any) -> Tensor:
        """``x`` as a checked batch. A data frame's columns are matched by name."""
        if hasattr(x, "columns") and self.features:
            x = labelling.frame_numbers(x, self.features)
        x = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x))
        if x.dtype == torch.uint8 and len(self.shape) == 3:
            x = x / 255
        if self.shape[:-2] == (1,) and x.shape[-2:] == self.shape[1:] and x.ndim < 4:
            x = x.unsqueeze(-3)  # grey pictures, with no channel
        x = x[None] if x.shape == self.shape else x
        if x.shape[1:] != self.shape:
            wanted = ", ".join(map(str, self.shape))
            raise ValueError(
                f"this classifier takes samples of shape (n, {wanted}), not {tuple(x.shape)}"
            )
        for row, column in (~x.isfinite()).flatten(1).nonzero()[:1].tolist():
            name = repr(self.features[column]) if self.features else column
            raise ValueError(f"row {row}, column {name} is NaN or infinite")
        return x if x.is_floating_point() else x.double()

    def on_validation_start(self) -> None:
        self._confusion = torch.zeros((len(self.classes),) * 2, device=self.device)
        self._points: list[tuple[Tensor, Tensor]] = []

    def validation_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        x, y = batch
        guesses = self._score("val", x, y)
        self._confusion.index_put_((y, guesses), self._confusion.new_ones(()), accumulate=True)
        if self.shape == (2,):
            self._points.append((x, y))

    def test_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        self._score("test", *batch)

    def on_validation_epoch_end(self) -> None:
        self._confusion = self.trainer.strategy.reduce(self._confusion, reduce_op="sum")
        # A figure takes longer than an epoch on a small table.
        if (self.current_epoch + 1).bit_count() == 1 and not self.trainer.sanity_checking:
            self._draw()

    def on_train_end(self) -> None:
        if hasattr(self, "_confusion") and self.current_epoch.bit_count() != 1:
            self._draw()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        for key in _FROM_DATA:
            if checkpoint["hyper_parameters"][key] != self.hparams[key]:
                raise ValueError(
                    f"the data has changed since this checkpoint was trained (its {key} did); "
                    "restore it, or use init_from= to start a new run from the weights"
                )

    def summary(self, data: Any) -> dict[str, str]:
        name, held_out = ("test", data.test) if len(data.test) else ("validation", data.val)
        x, y = held_out[:]
        right = int((self.predict_proba(x).argmax(1) == y.numpy()).sum())
        rows = {f"{name} accuracy": f"{right / len(y):.2%} ({right} of {len(y)})"}
        if isinstance(data, TableData) and len(data.train) <= 10_000:
            from sklearn.pipeline import make_pipeline  # slow to import, and only needed here
            from sklearn.preprocessing import StandardScaler
            from sklearn.svm import SVC

            baseline = make_pipeline(StandardScaler(), SVC()).fit(*map(np.asarray, data.train[:]))
            rows["a scaled RBF SVM's"] = f"{baseline.score(x.numpy(), y.numpy()):.2%}"
        return rows

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        labelling.add_arguments(parser)

    def run_predict(self, arguments: Namespace) -> None:
        labelling.label_files(self, arguments)

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        super().add_export_arguments(parser)
        parser.add_argument("--picture", type=Path, help="the sample, for a model of pictures")

    def sample_to_export(self, arguments: Namespace) -> Tensor:
        """The batch of one unscaled sample that ``--input`` or ``--picture`` gives."""
        is_picture, size = len(self.shape) == 3, math.prod(self.shape)
        if is_picture and arguments.picture:
            return self.samples(labelling.read_pictures([arguments.picture], self.shape))
        if arguments.picture or [len(values) for values in arguments.input] != [size]:
            names = f" ({', '.join(self.features)})" if self.features else ""
            wanted = "--picture FILE" if is_picture else f"--input with {size} numbers{names}"
            raise ValueError(f"give {wanted}, or --symbolic")
        return self.samples(np.reshape(arguments.input, self.shape))

    def _score(self, split: str, x: Tensor, y: Tensor) -> Tensor:
        logits = self(x)
        scores = {
            f"{split}/loss": nn.functional.cross_entropy(logits, y),
            f"{split}/accuracy": (logits.argmax(1) == y).float().mean(),
        }
        self.log_dict(scores, prog_bar=True, sync_dist=True, batch_size=len(y))
        return logits.argmax(1)

    def _draw(self) -> None:
        if not (isinstance(self.logger, TensorBoardLogger) and self.trainer.is_global_zero):
            return
        drawn = {
            "confusion": figures.confusion_matrix(self._confusion.numpy(force=True), self.classes)
        }
        if self._points:
            x, y = (torch.cat(part).numpy(force=True) for part in zip(*self._points, strict=True))
            side = 12 if self.simulation.get("noise") else 80
            with torch.random.fork_rng([self.device] if self.on_gpu else []):  # shots draw from it
                drawn["boundary"] = figures.decision_boundary(
                    self.predict_proba, x, y, self.classes, self.features or ["x0", "x1"], side
                )
        for name, figure in drawn.items():
            self.logger.experiment.add_figure(f"val/{name}", figure, self.global_step)
