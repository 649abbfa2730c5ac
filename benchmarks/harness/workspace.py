"""The work folder: environments, inputs and results, each made once and then reused."""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.measure import Measured, measure

ENVIRONMENTS = {
    "duckdb": ["duckdb==2.0.1"],
    "mimic-iv-meds": ["MIMIC_IV_MEDS==0.2.0", "meds-extract==0.7.0"],
    "meds-tab": ["meds-tab==0.2.0"],
    "aces": ["es-aces==0.7.3"],
}


class UnavailableError(Exception):
    """A peer or an input cannot be had. The table says why."""


@dataclass(frozen=True)
class Workspace:
    folder: Path
    scaler: Path | None = None

    def python(self, environment: str | None) -> Path:
        """The Python of a peer's environment, or this one."""
        if environment is None:
            return Path(sys.executable)
        folder = self.folder / "environments" / environment
        python, installed, wanted = folder / "bin" / "python", folder / "installed.txt", ENVIRONMENTS[environment]
        if not installed.exists() or installed.read_text().split() != wanted:
            print(f"Installing {' '.join(wanted)}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *wanted]
            if (outcome := subprocess.run(install, capture_output=True, text=True)).returncode:
                raise UnavailableError(f"cannot be installed: {outcome.stderr.strip().splitlines()[-1]}")
            installed.write_text("\n".join(wanted))
        return python

    def input(self, name: str, program: str, *arguments: object) -> Path:
        """The folder that `program` fills."""
        folder = self.folder / "inputs" / name
        if not folder.exists():
            print(f"Preparing {name}", file=sys.stderr)
            draft = self.empty(f"inputs/.{name}")
            measure(program, arguments, draft)
            draft.rename(folder)
        return folder

    def mimic(self, copies: int) -> Path:
        folder = self.folder / "inputs" / f"mimic-{copies}"
        if not folder.exists():
            if self.scaler is None:
                raise UnavailableError(f"needs --scaler, or {copies} copies of the demo in WORK/inputs/{folder.name}")
            print(f"Preparing {folder.name}", file=sys.stderr)
            draft = self.empty(f"inputs/.{folder.name}")
            subprocess.run([self.python("duckdb"), self.scaler, str(copies), draft], check=True)
            draft.rename(folder)
        return folder

    def empty(self, name: str) -> Path:
        shutil.rmtree(folder := self.folder / name, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def result(self, name: str) -> Measured | None:
        file = self.folder / "results" / f"{name}.json"
        return Measured(**json.loads(file.read_text())) if file.exists() else None

    def keep(self, name: str, result: Measured) -> None:
        (folder := self.folder / "results").mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(asdict(result)))
