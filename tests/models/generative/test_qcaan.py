import json
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from PIL import Image
from qiskit import qasm2
from qiskit.quantum_info import Statevector
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader

import hybridq as hq
from hybridq.cli.main import main
from hybridq.data.bit_strings import as_text
from hybridq.models import QCAAN
from hybridq.models.checkpoint import read_checkpoint
from hybridq.models.generative.pictures import grid
from hybridq.models.generative.scores import digit_classifier, inception_score

TINY = "model=qcaan data=folder data.root=pictures data.size=9 data.batch_size=8 model.width=4"
TINY += " model.hidden=[8] model.n_qubits=2 model.refit_every=3 model.score_samples=32"


@pytest.fixture
def gan(train):
    Path("pictures").mkdir()
    for number, colour in enumerate(np.random.default_rng(0).integers(256, size=(36, 3))):
        Image.new("RGB", (9, 9), tuple(colour.tolist())).save(f"pictures/{number}.png")
    return lambda *settings: train(
        *TINY.split(), "trainer.max_epochs=1", "trainer.logger=false", *settings
    )


@pytest.fixture(scope="module")
def shipped():
    return hq.load(hq.pretrained("qcaan"))


def test_every_prior_trains_the_same_networks(gan):
    shapes = set()
    for prior in ("single", "orthogonal", "trained", "bernoulli", "gaussian", "rbm"):
        model = hq.load(gan(f"prior={prior}") / "best.ckpt")
        pictures = model.sample(3, seed=0)
        assert pictures.shape == (3, 3, 9, 9) and 0 <= pictures.min() < pictures.max() <= 1
        assert (model.layer is None) == (prior in ("bernoulli", "gaussian", "rbm"))
        shapes.add(repr((model.generator, model.discriminator)))
    assert len(shapes) == 1


def test_the_smallest_pictures_with_one_held_out(gan):
    for path in sorted(Path("pictures").iterdir())[10:]:
        path.unlink()
    assert hq.load(gan("data.size=4") / "best.ckpt").sample(1).shape == (1, 3, 4, 4)


def test_tensorboard_gets_samples_scores_and_the_prior(gan):
    gan("trainer.logger=true", "shots=100", "noise.readout=0.02")
    tags = EventAccumulator(str(next(Path("logs/qcaan").iterdir()))).Reload().Tags()
    assert "samples" in tags["images"] and "prior/second_half" in tags["histograms"]
    assert {"val/frechet_distance", "prior/entropy", "prior/time_share"} <= set(tags["scalars"])


@pytest.mark.parametrize("prior", ["trained", "rbm"])
def test_a_run_that_dies_mid_epoch_resumes_bit_for_bit(gan, train, monkeypatch, prior):
    settings = (f"prior={prior}", "trainer.max_epochs=4")
    whole = gan(*settings)
    step = QCAAN.training_step

    def die(self, batch, index):
        if (self.current_epoch, index) == (2, 3):
            raise MemoryError
        return step(self, batch, index)

    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(QCAAN, "training_step", die)
        gan(*settings)
    (broken,) = set(whole.parent.iterdir()) - {whole}
    assert read_checkpoint(broken / "last.ckpt")["epoch"] == 1
    resumed = train(f"resume={broken / 'last.ckpt'}")

    def state(folder):
        saved = read_checkpoint(folder / "last.ckpt")
        optimizers = (saved["optimizer_states"][0], saved["training_state"]["prior_optimizer"])
        assert all(each["state"] for each in optimizers)
        return saved["state_dict"], [each["state"] for each in optimizers]

    torch.testing.assert_close(state(resumed), state(whole), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore")
def test_one_backward_pass_gives_each_network_its_own_gradient():
    torch.manual_seed(0)
    weights = {"code_loss": 0.7, "code_pull": 0.4, "slope_penalty": 3.0}
    model = QCAAN((1, 8, 8), {"kind": "bernoulli"}, 2, 4, [8], **weights).double()
    real, codes = torch.rand(8, 1, 8, 8).double(), model.prior(8)
    model._codes = [codes]
    model.training_step(real, 0).backward()
    is_real = torch.sigmoid(model.discriminator(2 * real - 1)[0])
    fools, bits = map(torch.sigmoid, model.discriminator(model.generator(codes)))
    misread = torch.nn.functional.binary_cross_entropy(bits, (codes + 1) / 2)
    slopes = torch.func.grad(lambda x: model.discriminator(x)[0].sum())(2 * real - 1)
    fooled = -(is_real.log() + (1 - fools).log()).mean()
    losses = {
        model.generator.paint.weight: -fools.log().mean() + 0.4 * misread,
        model.discriminator.shrink[0].weight: fooled + 0.7 * misread + 1.5 * slopes.norm() ** 2 / 8,
    }
    for weight, loss in losses.items():
        (expected,) = torch.autograd.grad(loss, weight, retain_graph=True)
        torch.testing.assert_close(weight.grad, expected)


@pytest.mark.filterwarnings("ignore")
def test_it_learns_two_shapes_with_a_plain_trainer_and_a_circuit_of_ones_own():
    torch.manual_seed(0)
    shapes = torch.zeros(2, 1, 8, 8)
    shapes[0, :, :4], shapes[1, :, :, :4] = 1, 1
    circuit = hq.templates.hardware_efficient(hq.Circuit(3), 1)
    model = QCAAN((1, 8, 8), width=8, hidden=[16], lr_dense=2e-3, bfloat16=False, circuit=circuit)
    pictures = DataLoader(shapes.repeat(5600, 1, 1, 1), 16, shuffle=True)
    Trainer(accelerator="cpu", max_epochs=1, barebones=True).fit(model, pictures)
    errors, nearest = (model.sample(200)[:, None] - shapes).abs().mean((2, 3, 4)).min(1)
    assert errors.median() < 0.1 and 0.2 < nearest.float().mean() < 0.8


def test_the_shipped_model_draws_all_digits_clearly(shipped):
    assert hq.pretrained("qcaan").stat().st_size < 5 * 2**20
    state, pictures = torch.get_rng_state(), shipped.sample(4000, seed=0)
    probabilities = digit_classifier()(pictures).softmax(1)
    assert inception_score(probabilities) > 9.5
    assert 0.07 < probabilities.mean(0).min() < probabilities.mean(0).max() < 0.13
    assert torch.equal(shipped.sample(5, seed=0), shipped.sample(5, seed=0))
    assert torch.equal(state, torch.get_rng_state())
    assert shipped.sample(0).shape == (0, 1, 28, 28)


def test_predict_draws_a_grid_and_replaces_nothing(shipped, tmp_path, capsys):
    bits = shipped.prior.sample(6)
    (tmp_path / "bits.txt").write_text("\n".join(as_text(bits.tolist())))
    command = ["predict", "qcaan", "-o", str(tmp_path / "a.png"), "--columns", "3"]
    assert main([*command, "--bits", str(tmp_path / "bits.txt")]) == 0
    sheet = np.array(Image.open(tmp_path / "a.png"))
    assert sheet.shape == (60, 90)
    np.testing.assert_allclose(sheet[31:59, 1:29], 255 * shipped.from_bits(bits)[3, 0], atol=0.51)
    assert main(command) == 1
    (tmp_path / "bits.txt").write_text("0101")
    assert main([*command, "--force", "--bits", str(tmp_path / "bits.txt")]) == 1
    assert "one file of 16-bit strings" in capsys.readouterr().err


def test_the_exported_bases_run_in_qiskit_and_their_counts_draw_pictures(
    shipped, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "qcaan", "--version", "2", "-o", "prior"]) == 0
    likeliest = []
    for name, expected in zip(("z", "rotated"), shipped.prior.machine(), strict=True):
        circuit = qasm2.load(f"prior/{name}.qasm").remove_final_measurements(inplace=False)
        state = Statevector(circuit)
        np.testing.assert_allclose(state.reverse_qargs().probabilities(), expected, atol=1e-5)
        Path(f"{name}.json").write_text(json.dumps({f"{state.probabilities().argmax():08b}": 9}))
        likeliest += map(int, f"{expected.argmax():08b}")
        state.seed(0)
        counts = {str(key): int(count) for key, count in state.sample_counts(5000).items()}
        Path(f"{name}_shots.json").write_text(json.dumps(counts))
    assert main(["predict", "qcaan", "--bits", "z.json", "rotated.json", "-n", "1"]) == 0
    expected = grid(shipped.from_bits([likeliest]))[..., 0]
    np.testing.assert_array_equal(Image.open("samples.png"), expected)

    capsys.readouterr()
    command = ["predict", "qcaan", "--force", "--bits", "z_shots.json", "rotated_shots.json"]
    assert main(command) == 0 and not capsys.readouterr().err
    assert main([*command, "--qubit0", "left"]) == 0 and "other end" in capsys.readouterr().err
