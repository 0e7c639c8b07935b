"""Train a network with a quantum layer in a plain torch loop, then export one of its circuits."""

import torch
from sklearn.datasets import make_moons
from torch import nn

import hybridq as hq

torch.manual_seed(0)
points, labels = map(torch.as_tensor, make_moons(600, noise=0.1, random_state=0))
(x, test_x), (y, test_y) = points.float().split(400), labels.split(400)

front, layer = nn.Linear(2, 4), hq.ReuploadingLayer(4, 2)
model = nn.Sequential(front, layer, nn.Linear(2, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
for _ in range(400):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()

with torch.no_grad():
    accuracy = (model(test_x).argmax(1) == test_y).float().mean()
    model[1] = layer.variant(shots=1000, noise=hq.Noise(depolarizing=0.005, readout=0.02))
    noisy_accuracy = (model(test_x).argmax(1) == test_y).float().mean()
    exported = hq.export(layer, front(test_x[0]))

print(f"Test accuracy: {accuracy:.1%} exact, {noisy_accuracy:.1%} with shots and noise")
print(f"The first test point as OpenQASM: {exported.costs[0]}")
