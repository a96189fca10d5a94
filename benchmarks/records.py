"""This module writes the Markdown files in `results/`, and reads their tables back."""

from pathlib import Path

FOLDER = Path(__file__).parent / "results"


def path_of(section, unseen=False):
    return FOLDER / f"{section}{'-unseen' * unseen}.md"


def opening(section, unseen, method, machine, flags=()):
    """Return what stands above a section's tables: its title, method, command and machine."""
    title = section + ", on tables kept out of tuning" * unseen
    command = " ".join(["python -m benchmarks", section, *["--unseen"] * unseen, *flags])
    return f"# Benchmark: {title}\n\n{method.strip()}\n\nCommand: `{command}`. Machine: {machine}"


def save(path, parts):
    """Replace the file in one step, so that an interruption leaves the earlier results whole."""
    draft = path.with_suffix(".part")
    try:
        draft.write_text("\n\n".join(parts) + "\n", encoding="utf-8", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(section, unseen=False):
    """Return a file's tables by title. Each maps a workload's name to its cells by heading."""
    tables = {}
    for part in path_of(section, unseen).read_text(encoding="utf-8").split("\n## ")[1:]:
        title, *lines = part.splitlines()
        (_, *headings), _, *rows = (line[1:-1].split("|") for line in lines if line.startswith("|"))
        tables[title] = {
            name.strip(): dict(zip(map(str.strip, headings), map(value_of, cells), strict=True))
            for name, *cells in rows
        }
    return tables


def value_of(cell):
    """Return a number as a float, a figure that was not measured as None, and anything else as text."""
    text = cell.strip()
    try:
        return float(text.replace(",", ""))
    except ValueError:
        return None if text in ("", "n/a") else text
