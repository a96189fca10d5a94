"""Check a wheel that is installed with nothing else: it compiles nothing, and its levels agree to the bit."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from sapwood.engine.compiler.levels import usable_levels


def run(*arguments, **variables):
    with TemporaryDirectory() as folder:
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=folder, env=os.environ | variables, check=True, stdout=subprocess.PIPE
        ).stdout


if __name__ == "__main__":
    assert find_spec("numba") is None, "with Numba installed, something might compile unseen"
    run("-m", "sapwood", "demo")
    script, levels = Path(__file__).resolve().with_name("model_bytes.py"), [level.name for level in usable_levels()]
    (digests,) = {run(script, SAPWOOD_LEVEL=level) for level in levels}
    print(f"The levels {', '.join(levels)} agree.", file=sys.stderr)
    sys.stdout.buffer.write(digests)
