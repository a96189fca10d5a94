"""Check where a command will write, before it does any work."""

import os
import stat
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from sapwood.runtime.kinds import Kind, is_other_kind, word_refusal


def _identity(path: Any, stream: Any) -> tuple[int, int] | None:
    """What a regular file has in common with every link to it. "-" stands for the stream."""
    try:
        status = os.fstat(stream.fileno()) if str(path) == "-" else Path(path).expanduser().stat()
    except OSError, ValueError, AttributeError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def check_outputs(outputs: Mapping[str, tuple[Path | None, Kind]], *inputs: Any) -> None:
    """`outputs` has each option's file and kind. Standard output counts too: the shell can append it to an input."""
    sources = {_identity(path, sys.stdin) for path in inputs if path is not None} - {None}
    if _identity("-", sys.stdout) in sources:
        raise typer.BadParameter("Standard output goes to one of the inputs. Send it to another file.")
    taken = set()
    for option, (path, kind) in outputs.items():
        if path is None:
            continue
        folder = path.resolve().parent
        problems = {
            "is standard output, which cannot take this. Name a file": str(path) == "-",
            "is an input of this command. Choose another file": _identity(path, sys.stdout) in sources,
            "is named for two outputs. Choose another file": path.resolve() in taken,
            "is a folder. Add the name of a file": path.is_dir(),
            "is in a folder that does not exist. Create it first": not (path.exists() or folder.is_dir()),
            "cannot be written. Choose another place": not os.access(path if path.exists() else folder, os.W_OK),
        }
        if problem := next((words for words, applies in problems.items() if applies), None):
            raise typer.BadParameter(f"{path} {problem}.", param_hint=option)
        if is_other_kind(path, kind):
            raise typer.BadParameter(word_refusal(path, kind), param_hint=option)
        taken.add(path.resolve())
