"""A PyTorch loop over tensors in memory: NAME DATA EPOCHS. Prints each epoch's seconds and the test accuracy."""

import itertools
import json
import sys
import time

import torch
from torch import nn
from torch.nn import functional
from workloads import WORKLOADS, load


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


class Augment(nn.Module):
    """A random flip and shift for each image, in one resampling."""

    def forward(self, x):
        if not self.training:
            return x
        theta = torch.zeros(len(x), 2, 3)
        theta[:, 0, 0], theta[:, 1, 1], theta[:, :, 2] = (
            torch.randint(2, (len(x),)) * 2 - 1,
            1,
            torch.rand(len(x), 2) * 0.4 - 0.2,
        )
        moved = functional.grid_sample(
            x, functional.affine_grid(theta, x.shape, align_corners=False), align_corners=False
        )
        return moved.contiguous(memory_format=torch.channels_last)


def mlp(*sizes):
    return [layer for a, b in itertools.pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU())][:-1]


def stage(before, after, normed=False):
    return [nn.Conv2d(before, after, 3), *[nn.BatchNorm2d(after)] * normed, nn.ReLU(), nn.MaxPool2d(2)]


channels_first = Apply(lambda x: x.permute(0, 3, 1, 2))
MODELS = {
    "table": lambda: [nn.Linear(20, 64), nn.ReLU(), nn.Dropout(0.2), *mlp(64, 64, 10)],
    "small": lambda: [nn.Flatten(), *mlp(784, 20, 14, 10)],
    "wide": lambda: [nn.Flatten(), *mlp(784, 512, 512, 10)],
    "conv": lambda: [channels_first, *stage(1, 32), *stage(32, 64), nn.Flatten(), nn.Dropout(0.5), nn.Linear(1600, 10)],
    "lstm": lambda: [
        Apply(lambda x: x[..., 0]),
        nn.LSTM(28, 64, batch_first=True),
        Apply(lambda out: out[1][0][0]),
        nn.Linear(64, 10),
    ],
    "transformer": lambda: [
        nn.Embedding(2500, 64),
        nn.TransformerEncoderLayer(64, 2, 128, 0, batch_first=True),
        Apply(lambda x: x.mean(1)),
        nn.Linear(64, 77),
    ],
    "colour": lambda: [
        channels_first,
        Augment(),
        *stage(3, 32, True),
        *stage(32, 64, True),
        nn.Flatten(),
        nn.Linear(2304, 10),
    ],
    "embeddings": lambda: [nn.Embedding(100_000, 32), nn.Flatten(), *mlp(128, 64, 10)],
}

name, path, epochs = sys.argv[1], sys.argv[2], int(sys.argv[3])
_, kind, batch_size = WORKLOADS[name]
torch.manual_seed(0)
x, y, x_test, y_test = map(torch.as_tensor, load(path))
model, y = nn.Sequential(*MODELS[name]()).to(memory_format=torch.channels_last), y.long()
for part in model.modules():  # Keras's initial weights
    if isinstance(part, nn.Linear | nn.Conv2d):
        nn.init.xavier_uniform_(part.weight)
    elif isinstance(part, nn.Embedding):
        nn.init.uniform_(part.weight, -0.05, 0.05)
optimizer = (
    torch.optim.Adam(model.parameters(), fused=True)
    if kind == "Adam"
    else torch.optim.RMSprop(model.parameters(), 1e-3, 0.9, foreach=True)
)
seconds = []
for _ in range(epochs):
    start, right = time.perf_counter(), 0
    for rows in torch.randperm(len(x)).split(batch_size):
        optimizer.zero_grad()
        logits = model(x[rows])
        functional.cross_entropy(logits, y[rows]).backward()
        optimizer.step()
        right += (logits.argmax(1) == y[rows]).sum()
    seconds.append(time.perf_counter() - start)
with torch.no_grad():
    accuracy = (model.eval()(x_test).argmax(1) == y_test).float().mean().item()
print(json.dumps({"epochs": seconds, "accuracy": accuracy}))
