"""The ground-state energy of an Ising chain in a transverse field, by a variational circuit."""

import math

import torch

import hybridq as hq

SPINS = 8

torch.manual_seed(0)
hamiltonian = {f"Z{q} Z{q + 1}": -1.0 for q in range(SPINS - 1)}
hamiltonian |= {f"X{q}": -1.0 for q in range(SPINS)}
circuit = hq.templates.hardware_efficient(hq.Circuit(SPINS), 4, rotations=["ry"], init=0.1)
layer = hq.QuantumLayer(circuit, hq.expval(hamiltonian))

optimizer = torch.optim.Adam(layer.parameters(), lr=0.05)
for _ in range(400):
    optimizer.zero_grad()
    energy = layer().sum()
    energy.backward()
    optimizer.step()

exact = 1 - 1 / math.sin(math.pi / (4 * SPINS + 2))  # for an open chain at the critical field
print(f"Energy {energy.item():.4f}; the exact one is {exact:.4f}")
