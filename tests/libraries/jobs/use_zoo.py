"""Jobs that are one call of a library each. Each runs in a process and a folder of its own."""

import json
import os
import sys
import traceback
from pathlib import Path

import torch
import torch._dynamo
import zoo
from torch import nn


def fail_in(module, when):
    getattr(module, when)(lambda *_: torch.empty(1 << 40, device="cuda"))


def run(name):
    model = zoo.Model(checkpoints=name == "checkpointed").cuda()
    if name == "evaluation":
        zoo.train(model, 100)
    if name in ("forward", "evaluation"):
        fail_in(model.head, "register_forward_hook")
    if name in ("backward", "checkpointed"):
        fail_in(model.layers[-1].mlp.down, "register_full_backward_pre_hook")
    if name in ("evaluation", "cache"):
        zoo.generate(model, 256, 100)
    elif name == "wide":
        # Without autocast, each output has half the size of the weights.
        layers = [nn.Linear(2048, 2048) if i % 2 else nn.Tanh() for i in range(12)]
        nn.Sequential(*layers, nn.Linear(2048, 2048)).cuda()(torch.zeros(1024, 2048, device="cuda"))
    else:
        tokens = {"larger": 6000, "mixed": 100, "leak": 1000}.get(name, 3000)
        if name == "mixed":
            fail_in(model.head, "register_forward_hook")
        steps, kept = (200, []) if name == "leak" else (2, None)
        zoo.train(model, tokens, steps, name == "mixed", kept)  # <- site


pids = {}
for name in sys.argv[1:]:
    if (pid := os.fork()) == 0:
        try:
            run(name)
        except torch.OutOfMemoryError:
            sys.exit(1)
        except BaseException:
            Path("error").write_text(traceback.format_exc())
        sys.exit(0)
    pids[name] = pid
    os.waitpid(pid, 0)
print(json.dumps(pids))
