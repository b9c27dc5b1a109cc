"""An inference job collects a small result for each batch, and joins them."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 256)).cuda().eval()
embeddings = []
with torch.no_grad():
    for _ in range(50):
        embeddings.append(model(torch.randn(256, 1024, device="cuda")))
torch.cat(embeddings).norm()
