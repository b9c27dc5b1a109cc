import sys

import torch

mode = sys.argv[1]
m = torch.nn.Sequential(
    *[torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.ReLU()) for _ in range(24)]
).cuda()
o = torch.optim.AdamW(m.parameters())
x = torch.empty(256, 1024, device="cuda")


def step(late):
    if not late:
        o.zero_grad()
    loss = m(x).sum()
    if late:
        o.zero_grad()
    loss.backward()
    o.step()


def snap(name, f):
    torch.cuda.memory._record_memory_history()
    f()
    torch.cuda.memory._dump_snapshot(name)
    torch.cuda.memory._record_memory_history(enabled=None)


if mode == "snap":
    snap("fwd_bwd.pickle", lambda: m(x).sum().backward())
    step(True)
    step(True)
    snap("late_zero_grad.pickle", lambda: step(True))
    snap("early_zero_grad.pickle", lambda: step(False))
    for st in (False, True):
        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True, with_stack=st
        ) as p:
            y = m(x)
        p.export_chrome_trace(f"forward_stack{st:d}.json")
        del y
else:
    m(x).sum().backward()
