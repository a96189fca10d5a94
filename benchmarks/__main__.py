"""Time Sapwood beside its peers, and print the results as Markdown.

A full run of a section also replaces its file in benchmarks/results. A run with --only, --trees or --repeats, or
without one of the libraries or peers, only prints.
"""

import argparse
import sys

from benchmarks import records
from benchmarks.libraries import LIBRARIES, installed
from benchmarks.options import Options
from benchmarks.report import machine
from benchmarks.sections import SECTIONS


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse():
    """The sections to run, and how."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add("--only", nargs="+", metavar="WORKLOAD", help="run these workloads only")
    add("--libraries", nargs="+", choices=LIBRARIES, default=installed(), help="default: all that are installed")
    add("--trees", type=positive, help="trees a forest (default: each workload's own)")
    add("--repeats", type=positive, help="runs a timing (default: short runs are repeated, long ones are not)")
    add("--threads", type=positive, default=Options.threads, help="threads for every library (default: %(default)s)")
    add("--unseen", action="store_true", help="run `forests` and `tuning` on tables kept out of tuning")
    arguments = vars(parser.parse_args())
    sections = arguments.pop("sections") or (["forests", "tuning"] if arguments["unseen"] else list(SECTIONS))
    options = Options(**arguments)

    def require(kind, names, known):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"no such {kind}: {', '.join(unknown)}; choose from {', '.join(known)}")

    require("section", sections, SECTIONS)
    require("library installed", options.libraries, installed())
    offered = {name: section for section in sections for name in options.offered(SECTIONS[section].WORKLOADS)}
    require("workload in this run", options.only or (), offered)
    return sections, options


def narrowing_flags(options):
    """List the flags that make this run less than a full one."""
    given = {
        "--only": options.only and " ".join(options.only),
        "--libraries": set(options.libraries) != set(LIBRARIES) and " ".join(options.libraries),
        "--trees": options.trees,
        "--repeats": options.repeats,
    }
    return [f"{flag} {value}" for flag, value in given.items() if value]


def run_section(name, options):
    section, path, flags = SECTIONS[name], records.path_of(name, options.unseen), narrowing_flags(options)
    if partial := flags + [f"without {peer}" for peer in getattr(section, "missing", list)()]:
        print(f"{path.name} will stay as it is, since this run is partial: {', '.join(partial)}.", file=sys.stderr)
    parts = [records.opening(name, options.unseen, section.__doc__, machine(options), flags)]
    print(f"{parts[0]}\n", flush=True)
    for part in section.run(options):
        parts.append(part)
        print(f"{part}\n", flush=True)
    if not partial:
        records.save(path, parts)
        print(f"Wrote {path}.", file=sys.stderr)


def main():
    sections, options = parse()
    for name in sections:
        if options.select(SECTIONS[name].WORKLOADS):
            run_section(name, options)


if __name__ == "__main__":
    main()
