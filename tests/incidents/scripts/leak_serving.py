"""An inference loop, with no optimizer to mark its steps, remembers every answer."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 512)).cuda().eval()
answers = {}


@torch.inference_mode()
def serve(request):
    hidden = model(torch.randn(512, 512, device="cuda"))
    answers[request % 8 if FIXED else request] = hidden.softmax(-1)  # blame


for number in range(100):
    serve(number)
