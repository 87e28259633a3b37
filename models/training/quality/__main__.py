"""Trains the completion network, and reports on the scenes that it was not fitted to."""

from common.arguments import parse
from common.pairs import fitted_splits
from common.workers import use_one_thread

from .corpus import load_corpus
from .evaluation import report
from .export import export
from .fitting import fit
from .sets import labelled_sets


def main() -> None:
    arguments = parse("quality", __doc__, "completion.onnx", steps=5000)
    use_one_thread()
    corpus = load_corpus(labelled_sets(arguments.data, arguments.cache))
    network = fit(corpus, fitted_splits(arguments.hold_out), arguments.steps, arguments.seed)
    export(network, arguments.output)
    report(network, corpus, ["held_out", "check"] if arguments.hold_out else ["check"])


if __name__ == "__main__":
    main()
