import subprocess
import sys
from pathlib import Path

import pytest

COMPARE = Path(__file__).parents[1] / "benchmarks" / "compare.py"


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")
def test_a_job_is_measured_beside_its_peer_once_and_then_reused(tmp_path):
    command = [sys.executable, COMPARE, "donors", "import-mimic", "--sizes", "small", "--work", tmp_path]
    command += ["--tools", "wardlight", "scikit-learn"]
    first, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))

    head, _, *lines = ([cell.strip() for cell in line.split("|")] for line in first.stdout.splitlines() if "|" in line)
    unavailable, ours, theirs = (dict(zip(head, line, strict=True)) for line in lines)
    assert "needs --scaler" in unavailable["Notes"]
    assert (ours["Tool"], theirs["Tool"]) == ("wardlight", "scikit-learn")
    assert 0.05 < float(ours["Peak, GB"]) < 2
    assert float(theirs["Ratio"]) == pytest.approx(float(theirs["Work, s"]) / float(ours["Work, s"]), rel=0.2)
    assert float(theirs["Notes"].rpartition("largest difference")[2]) < 1e-9
    assert second.stdout == first.stdout
    assert "Measuring" in first.stderr and "Measuring" not in second.stderr
