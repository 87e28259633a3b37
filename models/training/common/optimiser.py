"""The loop that lowers a network's losses."""

import collections
from collections.abc import Callable

import torch
from torch import Tensor

REPORT_PERIOD = 1000


def minimise(
    network: torch.nn.Module,
    losses: Callable[[], dict[str, Tensor]],
    weights: dict[str, float],
    steps: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    """`losses` draws a batch, and gives a term for each of `weights`."""
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, total_steps=steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    recent: dict[str, float] = collections.defaultdict(float)
    for step in range(1, steps + 1):
        terms = losses()
        optimiser.zero_grad()
        torch.stack([weights[name] * term for name, term in terms.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step()
        schedule.step()
        for name, term in terms.items():
            recent[name] += term.item() / REPORT_PERIOD
        if step % REPORT_PERIOD == 0:
            print(f"step {step}:", *(f"{name} {value:.4f}" for name, value in recent.items()), flush=True)
            recent.clear()
    network.eval()
