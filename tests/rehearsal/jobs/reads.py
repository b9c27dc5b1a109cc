"""Ways of reading values from the GPU. Just the lines that are marked should get a doubt."""

import json
import logging
import math
import sys
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

x = torch.randn(64, 8, device="cuda")
labels = torch.randint(8, (64,), device="cuda")
model = nn.Linear(8, 8).cuda()
cases = []
case = cases.append


def new_loss():
    return model(x).square().mean()


@case
def operators():
    x[x > 0]  # doubt
    x.nonzero()  # doubt
    torch.where(labels == 3)  # doubt
    labels.unique()  # doubt
    torch.unique_consecutive(labels)  # doubt
    x.masked_select(x > 0)  # doubt
    x.repeat_interleave(labels, dim=0)  # doubt
    labels.bincount()  # doubt
    nn.functional.one_hot(labels)  # doubt


@case
def operators_of_known_size():
    x[labels].sum()
    x.clone()[x > 0] = 0
    torch.where(x > 0, x, 0)
    x.repeat_interleave(2, dim=0)
    x.masked_fill(x > 0, x.min())
    nn.functional.one_hot(labels, 8)
    nn.Embedding(8, 4).cuda()(labels.repeat(64)).sum().backward()
    model(x)[labels].sum().backward()


@case
def routing():
    counts = (labels[:, None] == torch.arange(8, device="cuda")).sum(0).tolist()  # doubt
    start = 0
    for count in counts:
        model(x[start : start + count])
        start += count
    rows_by_expert = defaultdict(list)
    for row, expert in enumerate(labels.tolist()):  # doubt
        rows_by_expert[expert].append(row)
    for rows in rows_by_expert.values():
        model(x[rows])


@case
def sizes():
    torch.empty(labels.max().item(), 8, device="cuda")  # doubt
    longest = int(labels.max())  # doubt
    print(longest)
    x[:, : longest + 1]
    x[: labels.max()]  # doubt
    torch.zeros(labels.sum())  # doubt
    width = math.ceil(new_loss().item() * 8)  # doubt
    x.new_empty(width)
    keep = (labels > 2).cpu()  # doubt
    x[keep]


@case
def loops():
    for _ in range(labels.max()):  # doubt
        model(x)
    rounds = labels.sum().item()  # doubt
    for _ in range(rounds):
        model(x)
    while new_loss() > 0.1:  # doubt
        model(x)
    while True:
        if (model(x).argmax() == 0).item():  # doubt
            break


@case
def branches():
    taken = 0
    for _ in range(3):
        loss = new_loss()
        if loss < 0.1:  # doubt
            break
        if not loss > 0.2:  # doubt
            continue
        if float(loss) > 5:  # doubt
            torch.empty(1 << 20, device="cuda")
        is_hard = loss.item() > 2  # doubt
        batch = 512 if is_hard else 8
        torch.empty(batch, device="cuda")
        taken += 1
    assert taken == 3


@case
def settings():
    model.bias.requires_grad = new_loss().item() > 0.5  # doubt
    if new_loss() > 0.5:  # doubt
        model.weight.requires_grad = True
    nn.Dropout().p = new_loss().item() / 10


class Stopper:
    def __init__(self):
        self.lowest, self.waited = math.inf, 0

    def __call__(self, score):
        if score < self.lowest:
            self.lowest, self.waited = score, 0
        else:
            self.waited += 1
        return self.waited > 3


def validate():
    scores = []
    for _ in range(2):
        scores.append(new_loss().item())  # doubt
    return {"batches": 2, "score": sum(scores) / len(scores)}


@case
def from_afar():
    stopper = Stopper()
    for _ in range(2):
        if stopper(validate()["score"]):
            break


class Meter:
    def __init__(self):
        self.sum = self.count = 0

    def update(self, value, weight=1):
        self.sum += value * weight
        self.count += weight

    @property
    def mean(self):
        return self.sum / self.count if self.count else 0.0


@dataclass
class Summary:
    right: int
    rows: int


def measure():
    right = int((model(x).argmax(1) == labels).sum())
    return Summary(right, len(labels)), new_loss().item()


@case
def logging_only():
    meter, history, total, tokens, best = Meter(), defaultdict(list), 0.0, 0, math.inf
    estimates = torch.zeros(3)
    for step in range(3):
        loss = new_loss()
        print(loss, x[:2], f"{loss:.3f}", "%.3f" % loss, "{}".format(loss.item()))  # noqa: UP031, UP032
        logging.info("loss %s", loss.item())
        total += float(loss)
        tokens += (labels != 0).sum().item()
        meter.update(loss.item(), len(x))
        history["loss"].append(loss.detach().cpu())
        estimates[step] = loss.detach()
        record = {"step": step, "loss": round(loss.item(), 3), "labels": labels.tolist()}
        if record["step"] % 2 == 0 and history["loss"]:
            model(x)
        json.dumps(record)
        summary, score = measure()
        torch.empty(summary.rows, device="cuda")
        print(summary.right / summary.rows, total / tokens, math.log(meter.mean))
        if score < best:
            best = score
            torch.save({"model": model.state_dict(), "best": best}, "best.pt")
        loss = loss.item()
    guesses = model(x).argmax(1)
    model(x[guesses])
    guesses = guesses.cpu()
    confusion = np.zeros((8, 8))
    np.add.at(confusion, (labels.cpu().numpy(), guesses.numpy()), 1)
    print(confusion)
    print(torch.cat([guesses, guesses]).float().mean())


@case
def checks():
    loss = new_loss()
    assert not torch.isnan(loss).any()
    assert torch.isfinite(x).all()
    assert labels.max() < 8
    assert (labels >= 0).all(), "a label is negative"
    if labels.min() < 0:
        raise ValueError("a label is negative")
    if torch.isnan(loss) or torch.isinf(loss):
        sys.exit(3)
    if not torch.isfinite(loss).item():
        sys.exit(4)
    if not math.isfinite(loss.item()):
        sys.exit(5)
    if torch.isnan(x).sum().item() > 0 or loss != loss:
        sys.exit(6)
    is_broken = any(not weight.isfinite().all() for weight in model.parameters())
    is_sound = loss.isfinite()
    if is_broken or not is_sound:
        sys.exit(7)
    is_in_range = bool(labels.max() < 8)
    if not is_in_range:
        raise ValueError("a label is too large")
    torch.distributions.Categorical(logits=model(x)).sample()
    if loss.isnan() or loss > 100:  # doubt
        sys.exit(8)


@case
def what_was_just_uploaded_is_real():
    size = torch.tensor(48).cuda()
    assert len(torch.empty(size.item(), device="cuda")) == 48


@case
def junk_is_always_the_same():
    stale = [torch.rand(100).cuda() for _ in range(256)]
    del stale
    result = model(x[:8])
    print("junk", new_loss().item(), labels.sum().item(), set(result.flatten().tolist()) == {0})


for each in cases:
    each()
