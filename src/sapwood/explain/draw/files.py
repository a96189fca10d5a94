"""Write a picture where the user asked."""

import os
from pathlib import Path
from typing import Any

from sapwood.runtime.files import replace_file
from sapwood.runtime.kinds import Kind


def write_out(out_file: Any, text: str, kind: Kind) -> None:
    """Write to an open file, or replace the file at a path in one step."""
    if not isinstance(out_file, str | os.PathLike):
        if not hasattr(out_file, "write"):
            raise TypeError(f"out_file must be a path, a file that is open for text, or None. Got {out_file!r}.")
        out_file.write(text)
        return
    path = Path(out_file)
    if path.is_dir():
        raise IsADirectoryError(f"out_file is the folder {str(path)!r}. Add the name of a file.")
    if not (folder := path.resolve().parent).is_dir():
        raise FileNotFoundError(f"out_file is in the folder {str(folder)!r}, which does not exist. Create it.")
    replace_file(path, text.encode(), kind)
