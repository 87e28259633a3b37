"""Trains the refinement network on the completion network's maps, and reports on the scenes that it was not fitted to."""

from common.arguments import parse
from common.pairs import fitted_splits
from common.workers import use_one_thread

from .batches import Example
from .evaluation import report
from .export import export
from .fitting import fit
from .inputs import upper_row
from .samples import CHECKED_KINDS, samples


def split(examples: list[Example], splits: list[str]) -> tuple[list[Example], list[Example]]:
    """Those to fit to, and those to judge by."""
    fitted: list[Example] = []
    judged: list[Example] = []
    for example in examples:
        pair, kind, _ = example.sample.recipe
        if pair.split not in splits:
            judged.append(example)
        elif kind not in CHECKED_KINDS:
            fitted.append(example)
    return fitted, judged


def main() -> None:
    arguments = parse("fidelity", __doc__, "refinement.onnx", steps=5000)
    use_one_thread()
    made = samples(arguments.data, arguments.cache)
    examples = [Example(sample, upper_row(sample.recipe.pair, arguments.cache)) for sample in made]
    fitted, judged = split(examples, fitted_splits(arguments.hold_out))
    network = fit(fitted, arguments.steps, arguments.seed)
    export(network, arguments.output)
    report(network, judged)


if __name__ == "__main__":
    main()
