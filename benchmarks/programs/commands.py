"""The commands, and the inputs that they make for each other."""

import wardlight
from programs import timed
from wardlight.cli import app

FUNCTIONS = {"import": "import_source", "antibiotic-use": "antibiotic_use"}


def command(name, *arguments):
    """The command line, with a clock around the one public function that it calls. So one run measures both."""
    if not name.startswith("-"):
        public = FUNCTIONS.get(name, name)
        function = getattr(wardlight, public)
        setattr(wardlight, public, timed()(function))
    app([name, *map(str, arguments)], standalone_mode=False)


def import_source(source):
    command("import", source, "--to", "record")
    return "takes the listed chart items, all labs, drugs and cultures; maps, converts, checks and counts"
