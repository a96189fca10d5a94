"""`sapwood show`."""

from typing import Annotated, Any

import typer

from sapwood.cli.support import flags
from sapwood.cli.support.deciding import DECIDING
from sapwood.cli.support.output import as_records, say, say_json
from sapwood.cli.support.paths import check_outputs


@flags.with_flags(deciding=DECIDING)
def show(
    path: flags.Model,
    tree: flags.TreeNumber = None,
    max_depth: flags.Depth = None,
    rules: Annotated[bool, typer.Option("--rules", help="Print a rule for each leaf.")] = False,
    as_json: flags.Json = False,
    *,
    deciding: dict[str, Any],
) -> None:
    """Print a saved tree, or what matters to a forest.

    Examples:
      sapwood show model.sapwood
      sapwood show forest.sapwood --tree 1 --max-depth 3
    """
    from sapwood.cli.support.models import describe_model, load_model, say_held_out, say_model, source_of

    check_outputs({}, path)
    if max_depth is not None and (rules or as_json):
        raise typer.BadParameter("It does not apply with --rules or --json.", param_hint="--max-depth")
    model = load_model(path, tree, needs_tree=rules or max_depth is not None, deciding=deciding)
    if as_json:
        say_json(as_records(model.rules()) if rules else describe_model(model))
    elif rules:
        say(repr(model.rules()))
    else:
        target = source_of(model).get("target")
        say_model(model, type(model).__name__ + (f" for {target!r}" if target else ""), max_depth)
        say_held_out(model)
