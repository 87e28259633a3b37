"""Trains the refinement network, and reports on the scenes that it was neither fitted to nor calibrated on."""

from common.arguments import parse
from common.workers import use_one_thread

from .calibration import calibrate
from .evaluation import report
from .export import export
from .fitting import fit, fit_pose
from .samples import all_rivals


def main() -> None:
    arguments = parse("fidelity", __doc__, "refinement.onnx", steps=8000)
    use_one_thread()
    made = all_rivals(arguments.data, arguments.cache)
    fitted, held_out, checked = (
        [own for own in made if own.setting.split == split] for split in ("train", "held_out", "check")
    )
    network, pose = fit(fitted, arguments.steps, arguments.seed), fit_pose(fitted, arguments.seed)
    calibrate(network, held_out)
    export(network, pose, arguments.output)
    report(network, pose, held_out if arguments.hold_out else checked)


if __name__ == "__main__":
    main()
