"""Time Sapwood beside its peers and print the results as Markdown."""

import argparse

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


def main():
    sections, options = parse()
    print(f"# Sapwood benchmark\n\n{machine(options)}\n")
    for name in sections:
        section = SECTIONS[name]
        if options.select(section.WORKLOADS):
            print(f"## {name}\n\n{section.__doc__}", flush=True)
            for part in section.run(options):
                print(f"{part}\n", flush=True)


if __name__ == "__main__":
    main()
