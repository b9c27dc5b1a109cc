"""A metric that is never reset. Lightning moves it to the host before the OOM is reported."""

import lightning
import torch
import torchmetrics


class Curve(torchmetrics.Metric):
    def __init__(self):
        super().__init__()
        self.add_state("preds", default=[])

    def update(self, scores):
        self.preds.append(scores.detach())

    def compute(self):
        return len(self.preds)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(8, 1 << 18)
        self.curve = Curve()

    def training_step(self, batch, _):
        scores = self.head(batch)
        self.curve.update(scores)
        return scores.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


model = Model()
trainer = lightning.Trainer(accelerator="cuda", devices=1, max_epochs=1, barebones=True)
trainer.fit(model, torch.utils.data.DataLoader(torch.zeros(4096, 8), batch_size=16))
