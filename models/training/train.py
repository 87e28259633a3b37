"""Trains the completion network and writes it as ONNX. Run it again to resume after any interruption."""

import argparse
from pathlib import Path

import numpy as np
import torch
from aligner import Aligner
from evaluation import LEAST_GAP, correlations, report
from export import export
from labels import label_missing_sets, use_one_thread
from network import Completion
from pairs import Corpus, load_corpus
from torch import Tensor
from torch.nn import functional

STEPS, BATCH = 7000, 16
LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.05
CORRELATION_WEIGHT, ORDER_WEIGHT = 0.05, 0.15
# How often each family is drawn.
FAMILY_SHARES = {"clean": 10, "dense": 10, "extrapolated": 8, "sparse": 14, "splatted": 10, "splatted_in_part": 6}
FAMILY_SHARES |= {"generative": 7, "reimagined": 11, "redrawn": 12, "on_black": 6, "redrawn_object": 5}
FAMILY_SHARES |= {"misplaced": 4, "shuffled": 2, "patched": 7, "ruined": 2}
SAVE_PERIOD = 250


def disorder(predicted: Tensor, wanted: Tensor) -> Tensor:
    """How far rivals are from their right order. Squared errors alone let one plain fault raise a score,
    as a sign that the rest of the image is a real photo."""
    ours, true = ((maps[::2] - maps[1::2]).mean((1, 2, 3)) for maps in (predicted, wanted))
    side = (true / LEAST_GAP).clamp(-1, 1)
    return (side.abs() * functional.softplus(-ours * side.sign(), beta=1 / LEAST_GAP)).mean()


def loss(network: Completion, corpus: Corpus, rows: Tensor) -> Tensor:
    """Squared errors, because a median would call every doubtful view clean: of the cells, of the scores,
    and of the difference between the scores of rivals. Correlation makes faint faults count."""
    wanted, damaged = corpus.wanted(rows), corpus.pairs[rows, 0] != corpus.pairs[rows, 2]
    total = torch.zeros(())
    for maps in network(*corpus.inputs(rows)):
        predicted = corpus.as_labelled(rows, *maps)
        errors = predicted - wanted
        scores = errors.mean((1, 2, 3))
        total += errors.square().mean() + scores.square().mean() + (scores[::2] - scores[1::2]).square().mean()
        total += CORRELATION_WEIGHT * ((1 - correlations(predicted, wanted)) * damaged).mean()
        total += ORDER_WEIGHT * disorder(predicted, wanted)
    return total


def draw_batches(corpus: Corpus, hold_out: bool, seed: int) -> tuple[Tensor, ...]:
    """Rows of the corpus, each followed by a rival: another query with the same truth and reference."""
    families, family_of, counts = np.unique(corpus.families, return_inverse=True, return_counts=True)
    weights = (np.array([FAMILY_SHARES[family] for family in families]) / counts)[family_of]
    weights *= ~(hold_out & corpus.held_out) * (1 + corpus.has_fine.numpy())
    rng, viewpoints, rows = np.random.default_rng(seed), corpus.viewpoints(), []
    for row in rng.choice(len(weights), STEPS * BATCH // 2, p=weights / weights.sum()):
        rivals = [other for other in viewpoints[row] if other != row] or [row]
        rows += [row, rng.choice(rivals, p=weights[rivals] / weights[rivals].sum())]
    return torch.tensor(rows).split(BATCH)


def fit(corpus: Corpus, batches: tuple[Tensor, ...], checkpoint: Path) -> Completion:
    network = Completion()
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)
    first = 0
    if checkpoint.exists():
        first, parameters, moments, generator = torch.load(checkpoint)
        network.load_state_dict(parameters)
        optimiser.load_state_dict(moments)
        torch.set_rng_state(generator)
    for step in range(first, STEPS):
        done = (step + 1) / STEPS
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * float(min(done / 0.05, (1 - done) / 0.95))
        optimiser.zero_grad()
        loss(network, corpus, batches[step]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step()
        if (step + 1) % SAVE_PERIOD == 0 or step + 1 == STEPS:
            unfinished = checkpoint.with_suffix(".part")
            torch.save((step + 1, network.state_dict(), optimiser.state_dict(), torch.get_rng_state()), unfinished)
            unfinished.rename(checkpoint)
            print(f"step {step + 1} of {STEPS}", flush=True)
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with scenes/<scene>/<view> and photos/<collection>/<photo>")
    parser.add_argument("cache", type=Path, help="folder for labels and checkpoints")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent.parent / "completion.onnx")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hold-out", action="store_true", help="leave some sources out, and report on them")
    arguments = parser.parse_args()
    if not all(any(arguments.data.glob(f"{folder}/*/*")) for folder in ("scenes", "photos")):
        parser.error(f"{arguments.data} lacks scenes/ or photos/")

    use_one_thread()
    label_missing_sets(arguments.data, arguments.cache)
    corpus = load_corpus(arguments.cache, Aligner())
    torch.set_flush_denormal(True)
    torch.manual_seed(arguments.seed)
    checkpoint = arguments.cache / f"{'held-out' if arguments.hold_out else 'all'}-{arguments.seed}.pt"
    network = fit(corpus, draw_batches(corpus, arguments.hold_out, arguments.seed), checkpoint)
    if arguments.hold_out:
        report(network, corpus)
    export(network, arguments.output)


if __name__ == "__main__":
    main()
