"""A library of models and a training loop. The tests install it as a package."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

WIDTH, VOCABULARY = 512, 20_000


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 6 * WIDTH)
        self.down = nn.Linear(6 * WIDTH, WIDTH)

    def forward(self, x):
        return self.down(F.gelu(self.up(x)))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.key = nn.Linear(WIDTH, WIDTH)
        self.past_keys = None

    def forward(self, x):
        keys = self.key(x)
        if self.past_keys is not None:
            self.past_keys = torch.cat([self.past_keys, keys])
        return keys.tanh()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = Attention()
        self.mlp = Mlp()

    def forward(self, x):
        x = x + self.attention(self.norm(x))
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self, checkpoints=False):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(4))
        self.head = nn.Linear(WIDTH, VOCABULARY)
        self.checkpoints = checkpoints

    def forward(self, x):
        for layer in self.layers:
            if self.checkpoints:
                x = checkpoint(layer, x, use_reentrant=False)
                continue
            x = layer(x)
        return self.head(x)


def train(model, tokens, steps=2, mixed=False, kept=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        with torch.autocast("cuda", torch.bfloat16, enabled=mixed):
            x = torch.zeros(tokens, WIDTH, device="cuda")
            loss = F.cross_entropy(model(x), torch.zeros(tokens, dtype=torch.long, device="cuda"))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if kept is not None:
            kept.append(torch.zeros(64 << 20, dtype=torch.uint8, device="cuda"))


@torch.no_grad()
def generate(model, tokens, rounds):
    for layer in model.layers:
        layer.attention.past_keys = torch.zeros(0, WIDTH, device="cuda")
    for _ in range(rounds):
        model(torch.zeros(tokens, WIDTH, device="cuda"))
