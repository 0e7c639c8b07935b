"""A GAN whose prior is refitted to its discriminator's latent layer (Rudolph et al., 2021)."""

import copy
import math
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any, Literal, Self

import torch
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor
from torch.nn.functional import softplus

from hybridq.circuit import Circuit
from hybridq.data.images import ImageData, Images
from hybridq.models.arguments import construct, require_choice, require_positive, require_range
from hybridq.models.base import Model, as_circuit
from hybridq.models.generative import pictures
from hybridq.models.generative.networks import Discriminator, Generator
from hybridq.models.generative.priors import BornPrior, LearnedPrior, default_circuit, make_prior
from hybridq.models.generative.scores import Judge, Scores
from hybridq.models.generative.sharing import share_buffers
from hybridq.nn import QuantumLayer
from hybridq.nn.born import as_bits
from hybridq.sim.modes import seeded

_CHOOSING_SEED, _REPORTING_SEED = 1, 2  # reported samples are not those that chose best.ckpt
_AVERAGE_EVERY = 10
_CHUNK = 125  # pictures whose activations stay in the cache


class QCAAN(Model):
    """A DCGAN whose generator takes ``2 * n_qubits`` values from a prior.

    Every ``refit_every`` steps, a learned prior is moved towards the discriminator's latent codes
    of real pictures. ``prior`` holds the keys of a file in configs/prior, and ``circuit`` replaces
    the Born machine's. A batch is pictures in [0, 1] of ``shape``, or a tuple that starts with
    them. Epochs are scored when the data is an ``ImageData``. configs/model/qcaan.yaml explains
    the other arguments.
    """

    monitor, mode = "val/merit", "max"
    adjustable = ("data.root", "model.anneal_epochs", "model.bfloat16")
    sizes = ("n_qubits", "width", "hidden", "batch_statistics")
    thresholds: Tensor

    def __init__(
        self,
        shape: Sequence[int] = (1, 28, 28),
        prior: dict | None = None,
        n_qubits: int = 8,
        width: int = 32,
        hidden: Sequence[int] = (256, 256, 256, 96),
        lr_dense: float = 2e-4,
        lr_generator: float = 5e-4,
        lr_discriminator: float = 1e-3,
        code_loss: float = 0.05,
        picture_noise: float = 0.25,
        anneal_epochs: int | None = None,
        average_steps: int = 700,
        refit_every: int = 200,
        uniform_share: float = 0.2,
        score_samples: int = 10_000,
        bfloat16: bool = True,
        circuit: Circuit | dict | None = None,
        slope_penalty: float = 1.0,
        code_pull: float = 0.2,
        batch_statistics: Literal["norm", "spread"] = "norm",
    ) -> None:
        super().__init__()
        require_positive(width=width, hidden=min(hidden, default=1), refit_every=refit_every)
        require_positive(lr_generator=lr_generator, lr_discriminator=lr_discriminator)
        require_range(2, score_samples=score_samples, average_steps=average_steps)
        require_range(0, code_loss=code_loss, picture_noise=picture_noise)
        require_range(0, slope_penalty=slope_penalty, code_pull=code_pull)
        require_choice(("norm", "spread"), batch_statistics=batch_statistics)
        require_positive(lr_dense=lr_dense)
        require_range(0, 1, uniform_share=uniform_share)
        require_range(1, 20, n_qubits=n_qubits)
        prior = prior or {}
        circuit = as_circuit(circuit) if circuit else default_circuit(prior, n_qubits)
        n_qubits = circuit.n_qubits if circuit else n_qubits
        self.save_hyperparameters()

        self.generator = Generator(2 * n_qubits, shape, width, hidden)
        self.discriminator = Discriminator(2 * n_qubits, shape, width, batch_statistics)
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
        self.prior = make_prior(prior, 2 * n_qubits, circuit)
        self.register_buffer("thresholds", torch.zeros(2 * n_qubits))

        self._prior_optimizer: torch.optim.Optimizer | None = None
        self._resumed_optimizer: dict[str, Any] | None = None
        self._codes: list[Tensor] = []  # drawn ahead, a batch each
        self._latents: list[Tensor] = []  # of real pictures since the last refit
        self._losses: list[Tensor] = []
        self._judge: Judge | None = None
        self._started = self._prior_seconds = self._noise = 0.0

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, ImageData]:
        if settings["data"].get("name") not in ("mnist", "fashion_mnist", "folder"):
            raise ValueError("qcaan takes data=mnist, data=fashion_mnist or data=folder")
        data = construct(ImageData, settings["data"], "data")
        require_range(
            2, **{"data.batch_size": data.batch_size, "training pictures": len(data.train)}
        )
        given = {"shape": data.shape, "prior": settings["prior"]}
        model = construct(cls, settings["model"] | given, "model")
        model.generator.start_near(2 * data.train[:1000][0] - 1)
        return model, data

    @property
    def layer(self) -> QuantumLayer | None:
        return self.prior.machine.layer if isinstance(self.prior, BornPrior) else None

    def sample(self, n: int, seed: int | None = None) -> Tensor:
        """New pictures in [0, 1], shape ``(n, channels, height, width)``."""
        require_range(0, n=n)
        with seeded(seed, self.device):
            return self(self.prior(n))

    def from_bits(self, bits: Any) -> Tensor:
        """The picture for each row of 0 and 1, such as shots measured on a device."""
        return self((2 * as_bits(bits, self.prior.size) - 1).to(self.thresholds))

    @torch.no_grad()
    def forward(self, codes: Tensor) -> Tensor:
        self.averaged.eval()
        return torch.cat([(self.averaged(part) + 1) / 2 for part in codes.split(_CHUNK)])

    @torch.no_grad()
    def latent_bits(self, real: Tensor) -> Tensor:
        """The codes that the prior is fitted to, for a shuffled batch of pictures in [0, 1]."""
        # Batch norm needs company, so the parts are even and a lone picture is doubled.
        signed = (2 * real.to(self.thresholds) - 1).expand(max(len(real), 2), -1, -1, -1)
        parts = signed.tensor_split(math.ceil(len(signed) / _CHUNK))
        latent = torch.cat([self.discriminator(part)[1] for part in parts])
        return latent[: len(real)] > self.thresholds

    def evaluate(self, data: ImageData) -> Scores:
        """Scores of fresh samples against the test pictures. Neither chose ``best.ckpt``."""
        judge = Judge(self._some(data.test), data.name == "mnist")
        return judge(self.sample(self.hparams["score_samples"], _REPORTING_SEED))

    def held_out_likelihood(self, data: ImageData) -> float:
        """The mean log₂ likelihood of the test pictures' codes. A uniform prior has ``-size``."""
        if not isinstance(self.prior, LearnedPrior):
            return -self.prior.size
        bits = self.latent_bits(self._some(data.test))
        return float(self.prior.log_prob(bits).mean()) / math.log(2)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if isinstance(self.prior, LearnedPrior):
            self._prior_optimizer = torch.optim.Adam(self.prior.parameters(), self.prior.lr)
            if self._resumed_optimizer:
                self._prior_optimizer.load_state_dict(self._resumed_optimizer)
        convolutions = [*self.generator.grow.parameters(), *self.generator.paint.parameters()]
        weights = (self.generator.dense.parameters(), convolutions, self.discriminator.parameters())
        # No momentum: both networks step at once, and with it they circle each other.
        return torch.optim.Adam([{"params": w} for w in weights], betas=(0.0, 0.99), fused=True)

    def on_train_epoch_start(self) -> None:
        self._started, self._prior_seconds = time.perf_counter(), 0.0
        self._codes = []  # so that an epoch depends on nothing that a checkpoint lacks
        epochs = self.hparams["anneal_epochs"] or 0
        scale = (
            min(1, max(0.05, 2 * (1 - (self.current_epoch + 0.5) / epochs))) if epochs > 1 else 1
        )
        self._noise = scale * self.hparams["picture_noise"]
        rates = ("lr_dense", "lr_generator", "lr_discriminator")
        for group, rate in zip(self.trainer.optimizers[0].param_groups, rates, strict=True):
            group["lr"] = scale * self.hparams[rate]
        if self._prior_optimizer and isinstance(self.prior, LearnedPrior):
            self._prior_optimizer.param_groups[0]["lr"] = scale * self.prior.lr

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        real = 2 * (batch if isinstance(batch, Tensor) else batch[0]).to(self.dtype) - 1
        codes = self._next_codes(len(real))
        noise = self._noise * torch.randn_like(real)
        noisy_real = (real + noise).requires_grad_(bool(self.hparams["slope_penalty"]))
        fast = self.hparams["bfloat16"] and self.device.type == "cpu" and _cpu_has_bfloat16()
        with torch.autocast("cpu", enabled=fast or torch.is_autocast_enabled("cpu")):
            fake = self.generator(codes)
            shown = fake.detach().requires_grad_()
            real_logits, latent = self.discriminator(noisy_real)
            fake_logits, guess = self.discriminator(shown + noise)
        discriminator_loss = softplus(-real_logits).mean() + softplus(fake_logits).mean()
        generator_loss = softplus(-fake_logits).mean()
        # The latent layer learns to read a fake's code, so a real picture's latent values mean
        # "the code that would draw this", and fitting the prior to them favours such codes.
        code_loss = softplus(-guess * codes.sign()).mean()
        self._latents.append(latent.detach())
        self._losses.append(torch.stack([generator_loss, discriminator_loss, code_loss]).detach())

        discriminator_loss = discriminator_loss + self.hparams["code_loss"] * code_loss
        generator_loss = generator_loss + self.hparams["code_pull"] * code_loss
        if penalty := self.hparams["slope_penalty"]:
            # Mescheder et al.'s R1. Without it, a deep generator collapses to a few pictures.
            (steepness,) = torch.autograd.grad(real_logits.sum(), noisy_real, create_graph=True)
            discriminator_loss += penalty / 2 * steepness.square().sum() / len(real)

        # One pass through each network serves both losses: the generator's reaches its weights
        # by way of its slope in the fake pictures, and so never touches the discriminator's.
        (slope,) = torch.autograd.grad(generator_loss, shown, retain_graph=True)
        return discriminator_loss + (fake * slope).sum()

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        # Naming the weights spares a second, unused gradient in the fake pictures.
        groups = self.trainer.optimizers[0].param_groups
        loss.backward(inputs=[weight for group in groups for weight in group["params"]])

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if batch_idx % _AVERAGE_EVERY == 0:
            self._update_average()
        if len(self._latents) >= self.hparams["refit_every"]:
            self._refit()

    def on_train_epoch_end(self) -> None:
        for each in (self.generator, self.averaged):  # so that all score the model that is saved
            share_buffers(each)
        self._refit()
        losses, self._losses = torch.stack(self._losses).mean(0), []
        names = ("train/generator", "train/discriminator", "train/code")
        self.log_dict(dict(zip(names, losses, strict=True)), sync_dist=True)
        share = self._prior_seconds / (time.perf_counter() - self._started)
        self.log("prior/time_share", share, sync_dist=True)
        if isinstance(data := getattr(self.trainer, "datamodule", None), ImageData):
            with seeded(_CHOOSING_SEED, self.device):
                self._score_epoch(data)

    def training_state(self) -> dict[str, Any]:
        return {"prior_optimizer": self._prior_optimizer and self._prior_optimizer.state_dict()}

    def load_training_state(self, state: dict[str, Any]) -> None:
        self._resumed_optimizer = state["prior_optimizer"]

    def summary(self, data: Any) -> dict[str, str]:
        scores = self.evaluate(data)
        rows = {"scored on": f"{self.hparams['score_samples']:,} fresh samples and the test set"}
        if scores.shares:
            rows["Inception Score"] = f"{scores.inception_score:.3f}"
            rows["share of each digit"] = " ".join(f"{share:.1%}" for share in scores.shares)
        rows["Frechet distance"] = f"{scores.frechet_distance:.3f}"
        if not scores.shares:
            rows["Frechet distance"] += " (of 8x8 thumbnails)"
        if isinstance(self.prior, LearnedPrior):
            likelihood, uniform = self.held_out_likelihood(data), -self.prior.size
            rows["prior's entropy"] = f"{self.prior.entropy():.2f} of {self.prior.size} bits"
            rows["held-out log2 likelihood"] = f"{likelihood:.2f} (uniform: {uniform})"
        return rows

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        pictures.add_arguments(parser)

    def run_predict(self, arguments: Namespace) -> None:
        pictures.predict(self, arguments)

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        """The prior takes no input."""

    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        if not isinstance(self.prior, BornPrior):
            raise ValueError("this GAN has a classical prior, so there is no circuit to export")
        return self.prior.machine.measurements()

    def _next_codes(self, n: int) -> Tensor:
        """Codes are drawn in one go for all steps up to the next refit, as a device would be."""
        if not self._codes or len(self._codes[-1]) < n:
            started, steps = time.perf_counter(), min(self.hparams["refit_every"], 1000)
            with torch.autocast(self.device.type, enabled=False):
                self._codes = list(self.prior(n * steps).split(n))
            self._prior_seconds += time.perf_counter() - started
        return self._codes.pop()[:n]

    def _refit(self) -> None:
        latents, self._latents = self._latents, []
        if not (latents and self._prior_optimizer and isinstance(self.prior, LearnedPrior)):
            return
        started = time.perf_counter()
        latent = torch.cat(latents)[-4096:]  # the newest, as the layer itself is moving
        self.thresholds.copy_(self.trainer.strategy.reduce(latent.median(0).values))
        # Split at the medians and mixed with coin flips, or the prior narrows with each refit.
        bits = latent > self.thresholds
        bits[: round(self.hparams["uniform_share"] * len(bits))].bernoulli_(0.5)
        self.prior.refit(bits, self._prior_optimizer)
        self._codes = []
        self._prior_seconds += time.perf_counter() - started

    @torch.no_grad()
    def _update_average(self) -> None:
        # A short memory at first, so that the random start is soon forgotten.
        memory = min(self.hparams["average_steps"], 1 + self.global_step / 8)
        weight = min(1.0, _AVERAGE_EVERY / memory)
        newest = self.generator.state_dict()
        for name, average in self.averaged.state_dict().items():
            if average.is_floating_point():
                average.lerp_(newest[name], weight)

    def _some(self, images: Images) -> Tensor:
        return images[: self.hparams["score_samples"]][0].to(self.device)

    def _score_epoch(self, data: ImageData) -> None:
        self._judge = self._judge or Judge(self._some(data.train), data.name == "mnist")
        codes = self.prior(self.hparams["score_samples"])
        samples = self(codes)
        scores = self._judge(samples)
        shown = {"val/frechet_distance": scores.frechet_distance}
        others = {"val/merit": scores.merit}
        if scores.inception_score and scores.shares:
            shown["val/inception_score"] = scores.inception_score
            others["val/rarest_digit"] = min(scores.shares)
            others["val/commonest_digit"] = max(scores.shares)
        shown["prior/entropy"] = self.prior.entropy()
        if isinstance(self.prior, LearnedPrior):
            others["prior/held_out_likelihood"] = self.held_out_likelihood(data)
        self.log_dict(shown, prog_bar=True, sync_dist=True)
        self.log_dict(others, sync_dist=True)
        if isinstance(self.logger, TensorBoardLogger) and self.trainer.is_global_zero:
            pictures.log(self.logger.experiment, self.current_epoch, samples, codes)


def _cpu_has_bfloat16() -> bool:
    """Elsewhere bfloat16 is emulated, and slower than float32."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
