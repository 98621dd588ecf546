"""`ostrich train`. Types need no torch, so each kind of training is imported when asked for."""

import os
from argparse import Namespace

from ostrich.errors import SettingsError


def main(arguments: Namespace) -> None:
    is_types = arguments.recipe == "types"
    for name in ("teacher", "steps", "batch", "hold_out") if is_types else ("stain", "cell_um"):
        if getattr(arguments, name) is not None:
            raise SettingsError(
                f"--{name.replace('_', '-')} means nothing to the recipe {arguments.recipe}. "
                "Leave it out."
            )
    # torch reads it on import. Threads that spin take twenty times as long beside a busy core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if is_types:
        from ostrich.commands.train_types import main as train
    else:
        from ostrich.commands.train_models import main as train
    train(arguments)
