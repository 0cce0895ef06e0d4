"""A PyTorch loop over tensors in memory, for a prepared workload. It takes turns. Usage: with_torch.py FOLDER"""

import sys
import time
from pathlib import Path

import torch
from arithmetic import count_layers, sources_of
from script_job import ScriptJob
from torch import nn
from torch.nn import functional
from torch_layers import make_module, reads_mask
from turns import report_and_wait


class Network(nn.Module):
    """The layers of the specs, wired as they say."""

    def __init__(self, job, input_shape):
        super().__init__()
        self.is_text = job.is_text
        self.layers = nn.ModuleList()
        self.wiring = []
        shape = input_shape
        for spec, count in zip(job.layers, count_layers(job.layers, input_shape), strict=True):
            self.layers.append(make_module(spec, shape))
            self.wiring.append((spec.get("name"), sources_of(spec), reads_mask(spec, job.is_text)))
            shape = count.shape

    def forward(self, x):
        mask = None
        if self.is_text:
            longest = x.count_nonzero(1).max()
            x = x[:, :longest]
            mask = x != 0
        if x.ndim == 4:
            x = x.permute(0, 3, 1, 2)  # the channels stay last in memory
        named = {}
        for layer, (name, sources, takes_mask) in zip(self.layers, self.wiring, strict=True):
            inputs = [named[source] for source in sources] or [x]
            x = layer(*inputs, mask) if takes_mask else layer(*inputs)
            named[name] = x
        return x.permute(0, 2, 3, 1) if x.ndim == 4 else x


def make_optimizer(spec, parameters):
    """With Keras's defaults."""
    rate = spec.get("learning_rate", 1e-3)
    match spec["type"]:
        case "Adam":
            return torch.optim.Adam(parameters, rate, eps=1e-7, fused=True)
        case "AdamW":
            return torch.optim.AdamW(parameters, rate, eps=1e-7, weight_decay=0.004, fused=True)
        case "RMSprop":
            return torch.optim.RMSprop(parameters, rate, alpha=0.9, eps=1e-7**0.5, foreach=True)  # outside the root
        case "SGD":
            return torch.optim.SGD(parameters, rate, spec["momentum"], fused=True)
    raise ValueError(f"with_torch.py has no {spec['type']}.")


def train_epoch(job, model, optimizer, x, y):
    """Returns the mean loss, and the metric that the other contenders keep too."""
    loss_sum = 0.0
    metric_sum = 0.0
    for rows in torch.randperm(len(x)).split(job.batch_size):
        optimizer.zero_grad()
        outputs = model(x.index_select(0, rows))
        truth = y.index_select(0, rows)
        if job.has_classes:
            loss = functional.cross_entropy(outputs.flatten(0, -2), truth.flatten())
            metric_sum += (outputs.argmax(-1) == truth).sum().item()
        else:
            loss = functional.mse_loss(outputs, truth)
            metric_sum += functional.l1_loss(outputs.detach(), truth, reduction="sum").item()
        loss.backward()
        optimizer.step()
        loss_sum += loss.item() * len(rows)
    return loss_sum / len(x), metric_sum / y.numel()


def main(folder):
    # The first epoch shares the cores with the other contenders, and OpenMP's threads would spin for each other.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    job = ScriptJob.load(folder)
    x, y = map(torch.as_tensor, job.rows("train"))
    if job.has_classes:
        y = y.long()
    model = Network(job, tuple(x.shape[1:])).to(memory_format=torch.channels_last)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = make_optimizer(job.optimizer, trained)
    while True:
        start = time.perf_counter()
        loss, _ = train_epoch(job, model, optimizer, x, y)
        report_and_wait(time.perf_counter() - start, loss, sum(parameter.numel() for parameter in trained))
        torch.set_num_threads(threads)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
