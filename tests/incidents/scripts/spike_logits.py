"""The logits of every position are copied to fp32."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(32000, 128)
        self.body = nn.Sequential(nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128))
        self.head = nn.Linear(128, 32000)

    def forward(self, tokens):
        hidden = self.body(self.embed(tokens))
        logits = self.head(hidden[:, -1:] if FIXED else hidden)
        return logits.float()  # blame


model = LanguageModel().cuda().half()
for _ in range(5):
    model(torch.zeros(4, 1024, dtype=torch.long, device="cuda")).sum().backward()
