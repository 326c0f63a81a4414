"""A NumPy simulator as a PyTorch layer: a network learns to aim a ball through the air."""

import matplotlib.pyplot as plt
import numpy as np
import torch
from tqdm import trange

from srcdiff.interop.torch import wrap

DT, STEPS, DRAG, GRAVITY = 0.04, 50, 0.05, 9.81


@wrap
def fly(velocity):
    """For each throw, the position at every step of two seconds with quadratic drag."""
    path = np.zeros((STEPS + 1, *velocity.shape))
    for step in range(STEPS):
        velocity -= DT * DRAG * np.linalg.norm(velocity, axis=1, keepdims=True) * velocity
        velocity[:, 1] -= DT * GRAVITY
        path[step + 1] = path[step] + DT * velocity
    return path


def draw_targets(count):
    return torch.tensor([4.0, 0.0]) + torch.tensor([12.0, 5.0]) * torch.rand(count, 2)


def throw(targets):
    return fly(3 * network((targets - targets.new_tensor([10.0, 2.5])) / 5) + 10)


torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))
optimiser = torch.optim.Adam(network.parameters(), 0.03)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 400)
for _ in trange(400, desc="Training"):
    targets = draw_targets(64)
    optimiser.zero_grad()
    torch.nn.functional.mse_loss(throw(targets)[-1], targets).backward()
    optimiser.step()
    schedule.step()

targets = draw_targets(8)
paths = throw(targets).detach()
miss = (paths[-1] - targets).norm(dim=1).mean().item()
print(f"Mean miss on new targets: {miss:.2f} m")

_, axes = plt.subplots(figsize=(7, 4), layout="constrained")
axes.plot(paths[..., 0], paths[..., 1], color="C0")
axes.plot(*targets.T, "x", color="C3", markersize=9, label="targets")
axes.set(xlabel="distance (m)", ylabel="height (m)", aspect="equal")
axes.legend()
plt.savefig("torch_layer.png")
