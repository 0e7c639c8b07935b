import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_hybrid_network_learns_and_survives_noise():
    names = runpy.run_path(str(EXAMPLES / "hybrid_network.py"))
    assert names["accuracy"] > 0.95 and names["noisy_accuracy"] > 0.9


def test_the_variational_energy_is_just_above_the_exact_one():
    names = runpy.run_path(str(EXAMPLES / "ground_state.py"))
    assert 0 < names["energy"] - names["exact"] < 0.05
