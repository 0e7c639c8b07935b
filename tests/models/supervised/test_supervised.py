import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer
from PIL import Image
from qiskit import qasm3
from qiskit.quantum_info import Statevector
from sklearn import datasets
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader, TensorDataset

import hybridq as hq
from hybridq.cli.main import main
from hybridq.data.tabular import TableData
from hybridq.estimators import QuantumSVC, zz_feature_map
from hybridq.models import QSVM, HybridClassifier
from hybridq.models.base import as_circuit

TABLE = ["data=csv", "data.path=plants.csv", "data.target=Art"]
QUIET = "trainer.logger=false"
EPOCHS = {"classifier": "trainer.max_epochs=8", "qsvm": "trainer.max_epochs=1"}


@pytest.fixture
def plants(tmp_path, monkeypatch):
    """Two columns of very different size, one of which float32 cannot tell apart."""
    monkeypatch.chdir(tmp_path)
    X, y = datasets.make_blobs(
        150, centers=[[0, 0], [0, 4], [4, 0]], cluster_std=0.6, random_state=0
    )
    names = np.array(["Löwenzahn", "=oak", "$^$"])[y]
    frame = pd.DataFrame({"Höhe": 1e-4 * X[:, 0], "time": 1e10 + X[:, 1], "Art": names})
    frame.to_csv("plants.csv", index=False)
    return frame


def train(*settings):
    before = set(Path().glob("checkpoints/*/*"))
    assert main(["train", *settings]) == 0
    (folder,) = set(Path().glob("checkpoints/*/*")) - before
    return folder


@pytest.mark.parametrize("name", EPOCHS)
def test_from_a_table_to_the_labels_of_another(name, plants, capsys):
    folder = train(f"model={name}", *TABLE, EPOCHS[name])
    assert "102 rows for training" in capsys.readouterr().out
    images = EventAccumulator(str(Path("logs", *folder.parts[1:]))).Reload().Tags()["images"]
    assert {"val/confusion", "val/boundary"} <= set(images)

    Path("plants.csv").unlink()
    best, new = str(folder / "best.ckpt"), plants[["time", "Art", "Höhe"]].rename(columns=str.upper)
    model = hq.load(best)
    assert (model.predict(new) == plants["Art"]).mean() > 0.97
    chances = model.predict_proba(plants[["Höhe", "time"]].to_numpy())
    np.testing.assert_allclose(chances.sum(1), 1)
    assert chances.max(1).mean() > 0.85

    new.assign(id="007").to_csv("new.csv", sep=";", decimal=",", index=False)
    assert main(["predict", best, "new.csv"]) == 0
    out, err = capsys.readouterr()
    written = pd.read_csv(io.StringIO(out), dtype={"id": str})
    assert (written["predicted"].str.lstrip("'") == model.predict(new)).all()
    assert "=oak" not in set(written["predicted"]) and set(written["id"]) == {"007"}
    np.testing.assert_allclose(written.iloc[:, -3:], chances, atol=1e-4)
    assert "does not use the columns 'id'" in err and "of 150 agree with 'Art'" in err

    assert main(["predict", best, "new.csv", "-o", "labels.csv"]) == 0
    assert Path("labels.csv").read_text("utf-8-sig") == out
    assert main(["predict", best, "new.csv", "-o", "labels.csv"]) == 1
    new.drop(columns="TIME").to_csv("new.csv")
    assert main(["predict", best, "new.csv"]) == 1
    assert "has no column 'time'" in capsys.readouterr().err
    with pytest.raises(ValueError, match="row 1, column 'time' is NaN"):
        model.predict([[0, 0], [0, np.nan]])


def test_qsvm_is_the_estimator(tmp_path):
    data = TableData("wine")
    (X, y), (new, _) = data.train[:], data.test[:]
    folder = tmp_path / "checkpoints/qsvm"
    assert main(["train", "model=qsvm", "data=wine", QUIET, f"output_dir={tmp_path}"]) == 0
    model, svc = hq.load(next(folder.glob("*/best.ckpt"))), QuantumSVC().fit(X, y)
    np.testing.assert_allclose(model.solution["intercept"], svc.intercept_, atol=1e-2)
    assert (model.predict_proba(new).argmax(1) == svc.predict(new)).all()


@pytest.mark.parametrize("name", EPOCHS)
def test_export_is_the_circuit_of_that_sample(name, plants, capsys):
    best = str(train(f"model={name}", *TABLE, "trainer.max_epochs=1", QUIET) / "best.ckpt")
    model, row = hq.load(best), torch.tensor(plants.iloc[:1, :2].to_numpy())
    assert main(["export", best, "--input", *(f"{v:.10f}" for v in row[0]), "--output", "out"]) == 0
    texts = [path.read_text() for path in sorted(Path().glob("out*/*.qasm"))]
    states = [Statevector(qasm3.loads(t).remove_final_measurements(inplace=False)) for t in texts]
    if name == "qsvm":
        expected = model.kernel(model.encode(row), model.solution["support_vectors"])[0, 0]
        assert states[0].probabilities()[0] == pytest.approx(expected, abs=1e-5)
    else:
        measured = sorted(state.probabilities([0]) @ [1, -1] for state in states)
        expected = model.layer(model.encode(row))[0, ::6].detach().sort().values
        np.testing.assert_allclose(measured, expected, atol=1e-4)


@pytest.mark.parametrize("name", EPOCHS)
def test_shots_noise_and_backend_reach_the_circuit(name, plants):
    small = {"classifier": "model.n_qubits=2", "qsvm": "model.max_qubits=2"}[name]
    settings = [f"model={name}", *TABLE, small, "trainer.max_epochs=1", QUIET]
    best = train(*settings, "shots=200", "noise.depolarizing=0.001") / "best.ckpt"

    def chances(**options):
        return hq.load(best, **options).predict_proba(plants[:4])

    np.testing.assert_allclose(chances(backend="torch"), chances(), atol=1e-5)
    assert np.abs(chances(shots=20) - chances()).max() > 1e-4
    assert np.abs(chances(noise=hq.Noise(depolarizing=0.2)) - chances()).max() > 1e-2


def test_resuming_equals_an_unbroken_run_and_refuses_other_data(plants, capsys):
    settings = ["model=classifier", *TABLE, QUIET, "trainer.max_epochs=4"]
    whole = hq.load(train(*settings) / "last.ckpt")
    half = train(*settings, "trainer.max_time=00:00:00:00", "trainer.min_epochs=2") / "last.ckpt"
    assert not torch.equal(hq.load(half).head.weight, whole.head.weight)
    resumed = hq.load(train(f"resume={half}", "trainer.max_time=null") / "last.ckpt")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    plants.replace("=oak", "elm").to_csv("plants.csv", index=False)
    assert main(["train", f"resume={half}"]) == 1
    assert "the data has changed" in capsys.readouterr().err


@pytest.mark.parametrize("settings", [["model=qsvm"], ["model=classifier", "model.front=false"]])
def test_a_circuit_too_narrow_for_the_table_names_the_column(settings, plants, capsys):
    Path("map.json").write_text(json.dumps(zz_feature_map(1).to_dict()))
    assert main(["train", *settings, *TABLE, "model.circuit=map.json"]) == 1
    assert re.search("takes 1 features.* column 'time'", capsys.readouterr().err)
    assert not Path("checkpoints").exists()


def test_the_inputs_of_a_qasm_file_are_the_features_in_order(tmp_path):
    (path := tmp_path / "map.qasm").write_text(
        'OPENQASM 3.0; include "stdgates.inc"; input float b; input float a; qubit[2] q;'
        "ry(b) q[0]; ry(2 * a) q[1];"
    )
    values = hq.QuantumLayer(as_circuit(path), hq.expval(["Z0", "Z1"]))([0.3, 0.5])
    np.testing.assert_allclose(values, np.cos([0.3, 1.0]), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "epochs"), [(HybridClassifier, 15), (QSVM, 1)])
def test_a_plain_trainer_with_the_users_circuit(kind, epochs, tmp_path):
    torch.manual_seed(0)
    X, y = map(torch.tensor, datasets.make_circles(128, factor=0.3, noise=0.05, random_state=0))
    circuit = hq.Circuit(2)
    hq.templates.angle_encoding(circuit, circuit.input("x", 2))
    model, loader = kind(2, ["out", "in"], circuit=circuit), DataLoader(TensorDataset(X, y), 32)
    trainer = Trainer(
        accelerator="cpu", max_epochs=epochs, logger=False, enable_checkpointing=False
    )
    trainer.fit(model, loader, loader)
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    assert ((hq.load(tmp_path / "model.ckpt").predict(X) == "in") == y.numpy()).mean() > 0.95


def test_the_penalties_restrain_the_head(plants):
    settings = ["model=classifier", *TABLE, QUIET, "trainer.max_epochs=6", "model.lr=0.03"]
    free, frobenius, rank = (
        hq.load(train(*settings, penalty) / "last.ckpt").head.weight.abs().mean()
        for penalty in ("seed=0", "model.frobenius_penalty=0.01", "model.rank_penalty=0.01")
    )
    assert max(frobenius, rank) < free / 2


@pytest.mark.parametrize("quantum", ["true", "false"])
def test_pictures(quantum, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    digits = datasets.load_digits(n_class=3)
    for index, (pixels, label) in enumerate(zip(digits.images[:150], digits.target, strict=False)):
        Path(f"in/digit{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * pixels).astype(np.uint8)).save(f"in/digit{label}/{index}.png")
    data = ["data=folder", "data.root=in", "data.size=8", "data.batch_size=16"]
    folder = train(
        "model=classifier", *data, f"model.quantum={quantum}", "trainer.max_epochs=6", QUIET
    )
    model = hq.load(folder / "best.ckpt")
    assert (model.layer is None) == (quantum == "false")
    assert (
        model.predict_proba(digits.images[150:] / 17).argmax(1) == digits.target[150:]
    ).mean() > 0.85
    capsys.readouterr()
    assert main(["predict", str(folder / "best.ckpt"), "in/digit2/2.png", "in/digit0/0.png"]) == 0
    assert list(pd.read_csv(io.StringIO(capsys.readouterr().out))["predicted"]) == [
        "digit2",
        "digit0",
    ]


def test_the_shipped_model_reads_digits_from_another_source():
    digits = datasets.load_digits()
    small = torch.tensor(digits.images[:300, None] / 16).float()
    pictures = torch.nn.functional.pad(
        torch.nn.functional.interpolate(small, 20, mode="bilinear"), [4] * 4
    )
    labels = hq.load(hq.pretrained("classifier_mnist")).predict(pictures)
    assert (labels.astype(int) == digits.target[:300]).mean() > 0.6
