"""Running the `kubeling` command."""

import subprocess
import sys
from pathlib import Path

KUBELING = str(Path(sys.executable).with_name("kubeling"))


def kubeling(*arguments, check=True, **options):
    done = subprocess.run(
        [KUBELING, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def failure_of(*arguments, **options):
    done = kubeling(*arguments, check=False, **options)
    assert done.returncode == 1 and done.stderr.startswith("error: ") and "Traceback" not in done.stderr
    return done.stderr
