"""Weights a PyTorch loss, so that a model learns from a generated view only where that view is right.

Usage: weighted_loss.py VIEW PHOTO TRUTH

A tensor of pixels stands in for the renderer, and a noisy copy of TRUTH for what the real photos have taught it so far.
It is fitted to VIEW with and without weights, and the PSNR of each fit is printed. priqa sees only VIEW and PHOTO.
"""

import sys

import torch
from torchvision.io import ImageReadMode, decode_image

import priqa


def fit(start: torch.Tensor, view: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    render = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([render], lr=0.02)
    for _ in range(100):
        from_view = (weights * (render - view).square()).mean()
        from_photos = (render - start).square().mean()
        optimiser.zero_grad()
        (from_view + 0.5 * from_photos).backward()
        optimiser.step()
    return render.detach()


def main() -> None:
    view, photo, truth = (decode_image(file, ImageReadMode.RGB) / 255 for file in sys.argv[1:])

    engine = priqa.Engine()
    references = engine.prepare([photo])
    result = engine.assess(view, references)
    # HxW, which broadcasts over the channels. The view never changes, so once is enough.
    weights = torch.from_numpy(result.weights()).to(view.device)

    torch.manual_seed(0)
    start = truth + 0.03 * torch.randn_like(truth)
    for name, each in [("plain", torch.ones_like(weights)), ("weighted", weights)]:
        error = (fit(start, view, each) - truth).square().mean()
        print(f"{name}: {-10 * error.log10():.1f} dB")


if __name__ == "__main__":
    main()
