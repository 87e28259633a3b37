import subprocess
import sys

from support import CLEAN, QUERY, REFERENCE, ROOT


def test_weights_keep_the_smear_out_of_the_fit():
    script = ROOT / "bindings/python/examples/weighted_loss.py"
    printed = subprocess.check_output([sys.executable, script, QUERY, REFERENCE, CLEAN], text=True)
    plain, weighted = (float(line.split()[1]) for line in printed.splitlines())
    assert weighted > plain + 1
