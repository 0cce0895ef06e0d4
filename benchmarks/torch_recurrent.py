"""Keras's recurrent layers, on PyTorch's fused ones."""

import torch
from torch import nn
from torch.nn import functional

KINDS = {"LSTM": nn.LSTM, "GRU": nn.GRU, "SimpleRNN": nn.RNN}


class OneDirection(nn.Module):
    """Padding is on the right, so it changes no earlier step. That saves packing, which is slow on a CPU."""

    def __init__(self, spec, width, backwards):
        super().__init__()
        self.rnn = KINDS[spec["type"]](width, spec["units"], batch_first=True)
        self.backwards = backwards
        self.dropout = spec.get("dropout", 0)
        self.returns_sequences = spec.get("return_sequences", False)
        _initialise_as_keras(self.rnn)

    def forward(self, x, mask):
        if self.dropout:  # the same features at every step
            x = x * functional.dropout(torch.ones_like(x[:, :1]), self.dropout)
        if self.backwards:
            x = _reversed(x, mask)
        states, _ = self.rnn(x)  # (batch, steps, units)
        if self.returns_sequences:
            return _reversed(states, mask) if self.backwards else states
        if mask is None:
            return states[:, -1]
        return states[torch.arange(len(x)), mask.sum(1) - 1]


class BothDirections(nn.Module):
    """Keras's Bidirectional."""

    def __init__(self, spec, width):
        super().__init__()
        self.directions = nn.ModuleList(OneDirection(spec, width, backwards) for backwards in (False, True))

    def forward(self, x, mask):
        return torch.cat([direction(x, mask) for direction in self.directions], -1)


def _reversed(x, mask):
    """Each row's real steps in the opposite order, with the padding still on the right."""
    if mask is None:
        return x.flip(1)
    steps = (mask.sum(1, keepdim=True) - 1 - torch.arange(x.shape[1])).clamp(min=0)
    return x.gather(1, steps[..., None].expand_as(x))


def _initialise_as_keras(rnn):
    nn.init.xavier_uniform_(rnn.weight_ih_l0)
    nn.init.orthogonal_(rnn.weight_hh_l0)
    nn.init.zeros_(rnn.bias_ih_l0)
    nn.init.zeros_(rnn.bias_hh_l0)
    if isinstance(rnn, nn.LSTM):
        forget_gate = slice(rnn.hidden_size, 2 * rnn.hidden_size)
        nn.init.ones_(rnn.bias_ih_l0[forget_gate])
    rnn.bias_hh_l0.requires_grad = isinstance(rnn, nn.GRU)  # in Keras, only a GRU has a second bias
