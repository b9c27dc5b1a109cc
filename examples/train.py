"""Trains a small language model on random tokens. It has a memory bug, which vramshim finds."""

import torch
from torch import Tensor, nn

VOCABULARY, WIDTH, BATCH, LENGTH = 32_000, 512, 8, 256


class LanguageModel(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, nhead=8, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, num_layers=4)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.layers(self.embed(tokens)))


def train_step(model: nn.Module, tokens: Tensor, samples: list[Tensor]) -> Tensor:
    logits = model(tokens[:, :-1])
    samples.append(logits[:, -64:].detach().clone())
    return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def main() -> None:
    model = LanguageModel().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    samples: list[Tensor] = []
    for _ in range(10_000):
        tokens = torch.randint(VOCABULARY, (BATCH, LENGTH + 1)).cuda()
        train_step(model, tokens, samples).backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
