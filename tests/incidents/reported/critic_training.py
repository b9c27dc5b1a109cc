"""Train a critic with a gradient penalty."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
D = 3 * 128 * 128
with torch.device("cuda"):
    painter = nn.Sequential(nn.Linear(128, 512), nn.ReLU(), nn.Linear(512, D))
    critic = nn.Sequential(nn.Linear(D, 512), nn.LeakyReLU(0.2), nn.Linear(512, 1))
opt_p, opt_c = torch.optim.Adam(painter.parameters()), torch.optim.Adam(critic.parameters())


def penalty(real, fake):
    blend = torch.lerp(real, fake, 0.5).requires_grad_()  # <- site
    score = critic(blend).sum()
    if FIXED:
        (slope,) = torch.autograd.grad(score, blend, create_graph=True)
    else:
        score.backward(create_graph=True)
        slope = blend.grad
    return (slope.norm(dim=1) - 1).square().mean()


for _step in range(120):
    real = torch.randn(256, D, device="cuda")
    fake = painter(torch.randn(256, 128, device="cuda"))
    loss = critic(fake.detach()).mean() - critic(real).mean() + 10 * penalty(real, fake.detach())
    opt_c.zero_grad()
    loss.backward()
    opt_c.step()
    opt_p.zero_grad()
    (-critic(fake).mean()).backward()
    opt_p.step()
