"""A checkpoint from any release opens in every later one, and gives the same answers.

The files in format_1/ are frozen: if a test here fails, mend the code, never the file. For a new
model, `PYTHONPATH=tests python tests/models/test_promise.py MODEL` adds one.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import networkx as nx
import pytest
import torch
from tiny_runs import predict_command, train_command, write_inputs

import hybridq as hq
from hybridq.cli.main import main
from hybridq.models.checkpoint import pretrained_checkpoints, read_checkpoint
from hybridq.models.registry import BUILT_IN, model_class

FROZEN = Path(__file__).resolve().with_name("format_1")
FILES = sorted(FROZEN.glob("*.ckpt"))


@torch.no_grad()
def answer(name, model):
    """What the model gives for a fixed input, with no random draw."""
    row = torch.tensor([[0.1, -0.4, 0.2, 0.8]])
    match name:
        case "classifier" | "qsvm":
            values = model.predict_proba([[6.0, 2.9, 4.9, 1.6]])
        case "gnn_qaoa":
            qaoa = model.qaoa(nx.wheel_graph(5))
            values = torch.cat([qaoa.gammas, qaoa.betas])
        case "qcaan":
            values = torch.cat([model.from_bits(row > 0).flatten(), model.prior.log_prob(row > 0)])
        case "qcbm":
            values = model.layer()
        case "stabilizer_seq":
            values = model.unrolled("XX ZY")()
        case "stochastic_process":
            values = list(model.predict_proba("001").values())
        case _:
            values = model(row)
    return torch.as_tensor(values).flatten().tolist()


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()


def test_every_model_has_a_frozen_file():
    assert [path.stem for path in FILES] == sorted(BUILT_IN)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_frozen_file_gives_its_answers_and_resumes(path, inputs):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert answer(path.stem, hq.load(path)) == pytest.approx(expected, abs=2e-5)
    assert main(predict_command(path.stem, path)) == 0
    assert main(["train", f"resume={path}", "trainer.max_epochs=2"]) == 0
    (last,) = Path().glob("checkpoints/*/*/last.ckpt")
    assert (read_checkpoint(path)["epoch"], read_checkpoint(last)["epoch"]) == (0, 1)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_frozen_file_starts_a_new_run_at_its_own_sizes(path, inputs):
    sizes = tuple(f"model.{name}=" for name in model_class(path.stem).sizes)
    command = [each for each in train_command(path.stem, 1) if not each.startswith(sizes)]
    assert main([*command, f"init_from={path}"]) == 0
    (last,) = Path().glob("checkpoints/*/*/last.ckpt")
    old, new = ([each.shape for each in hq.load(file).parameters()] for file in (path, last))
    assert old == new


def test_a_gan_goes_on_without_the_losses_that_were_added_later(inputs):
    assert main(["train", f"resume={FROZEN / 'qcaan.ckpt'}", "trainer.max_epochs=2"]) == 0
    (last,) = Path().glob("checkpoints/*/*/last.ckpt")
    for settings in hq.load(FROZEN / "qcaan.ckpt").hparams, torch.load(last)["hyper_parameters"]:
        assert settings["slope_penalty"] == settings["code_pull"] == 0


@pytest.mark.parametrize("name", pretrained_checkpoints())
def test_a_shipped_file_predicts(name, inputs, capsys):
    command = predict_command(read_checkpoint(hq.pretrained(name))["hybridq"]["model"], name)
    if name.startswith("classifier") and len(hq.load(hq.pretrained(name)).shape) == 3:
        command[-1] = "pictures/0.png"
    assert main(command) == 0
    assert capsys.readouterr().out


def freeze(name):
    path = FROZEN / f"{name}.ckpt"
    if path.exists():
        sys.exit(f"{path} is frozen")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        assert main([*train_command(name, epochs=1), "trainer.logger=false"]) == 0
        shutil.copy(*Path().glob("checkpoints/*/*/last.ckpt"), path)
    values = [round(value, 6) for value in answer(name, hq.load(path))]
    path.with_suffix(".json").write_text(json.dumps(values) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        freeze(name)
