"""`sapwood ask`."""

import sapwood
from sapwood.cli.support import flags
from sapwood.cli.support.paths import check_outputs


def ask(path: flags.Model, tree: flags.TreeNumber = None) -> None:
    """Twenty questions: ask only what a tree needs, then answer.

    Examples:
      sapwood ask model.sapwood
    """
    from sapwood.cli.support.models import load_model

    check_outputs({}, path)
    sapwood.ask(load_model(path, tree, needs_tree=True))
