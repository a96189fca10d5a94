"""The `sapwood` command. Each subcommand imports the library only when it runs, so help is quick."""

from inspect import cleandoc
from typing import Annotated

import typer

from sapwood import __version__
from sapwood.cli.ask import ask
from sapwood.cli.compare import compare
from sapwood.cli.demo import demo
from sapwood.cli.evaluate import evaluate
from sapwood.cli.export import export
from sapwood.cli.fit import fit
from sapwood.cli.predict import predict
from sapwood.cli.rank import rank
from sapwood.cli.show import show
from sapwood.cli.steps import steps
from sapwood.cli.support.failures import guarded
from sapwood.cli.threshold import threshold

app = typer.Typer(
    name="sapwood",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help needs no Rich, and suits any terminal
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"sapwood {__version__}")
        raise typer.Exit


@app.callback(
    epilog="\b\nExamples:\n  sapwood demo\n  sapwood fit data.csv --target y --out model.sapwood\n"
    "  sapwood predict model.sapwood new.csv --out answers.csv\n  sapwood fit --help"
)
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact, fast decision trees and random forests that take real tables as they are."""


for command in demo, fit, predict, evaluate, threshold, compare, rank, steps, show, export, ask:
    summary, _, examples = cleandoc(command.__doc__ or "").partition("\n\nExamples:")
    app.command(help=summary, epilog=examples and f"\b\nExamples:{examples}")(guarded(command))
