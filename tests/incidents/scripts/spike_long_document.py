"""One document has many more positions, in a model that loops over them."""

import random
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(1024, 1024)

    def forward(self, state, length):
        for _ in range(length):
            state = self.cell(state).tanh()  # blame
        return state


lengths = random.Random(0)
model = Reader().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(12):
    length = 400 if step == 9 and not FIXED else lengths.randint(10, 30)
    model(torch.randn(2048, 1024, device="cuda"), length).sum().backward()
    optimizer.step()
