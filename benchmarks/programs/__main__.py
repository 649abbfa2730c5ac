"""python -m programs MODULE.FUNCTION ARGUMENTS_AS_JSON"""

import json
import sys
from pathlib import Path
from pkgutil import resolve_name

from programs import clock

if __name__ == "__main__":
    note = resolve_name(f"programs.{sys.argv[1]}")(*json.loads(sys.argv[2]))
    Path("said.json").write_text(json.dumps(clock | {"note": note or ""}))
