"""The `ostrich` command. It imports a subcommand's code only once that is asked for."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from ostrich import __version__
from ostrich.errors import OstrichError, explained

SETTINGS = {
    "model": "he, he-large, he-open, dapi, compositional, paper, or the path of a trained model",
    "mpp": "µm per pixel, for slides that state none",
    "regions": "a folder of QuPath GeoJSON files named after the slides",
    "outputs": "any of geojson,qupath,zarr,cells,anndata,tiatoolbox",
    "stain": "he, hdab, or QuPath's stain vectors",
    "positive": "a rule such as 'dab_mean > 0.2', or grades: 'dab_mean > 0.2 0.4 0.6'",
    "types": "none, a classifier's folder, or rules: '{T: CD3_cell_mean > 20, B: ...}'",
    "cell_um": "how far nuclei are grown into cells; by default 3, but 0 on H&E",
    "channel": "the nuclear channel of fluorescence slides: a name, or an index from 0",
    "artefacts": "exclude, the default, or keep areas of blur, folds, keratin and dye",
    "device": "auto, cpu or cuda",
    "scheduler": "the address of a running dask cluster",
    "upgrade": "redo or keep the results of another release",
}


def _positive(text: str) -> float:
    if not 0 < (value := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return value


def _setting(parser: argparse._ActionsContainer, name: str) -> None:
    spellings = dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}"))
    parser.add_argument(*spellings, help=SETTINGS[name])


def _reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mpp", type=_positive, help=SETTINGS["mpp"])
    parser.add_argument("--channel", help=SETTINGS["channel"])


def _labelled_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, help="a folder of slides or images, one of them, or a manifest"
    )
    parser.add_argument(
        "--annotations",
        type=Path,
        help="GeoJSON, Aperio XML or label images, named after the slides",
    )
    _reading_options(parser)
    parser.add_argument("--device", default="auto", choices=("auto", "cpu", "cuda"))


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="ostrich", description="Finds and measures every cell nucleus in whole-slide images."
    )
    root.add_argument("--version", action="version", version=f"Ostrich {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, out: str, *, required: bool = True
    ) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.add_argument("-o", "--out", type=Path, required=required, help=out)
        return own

    run = command("run", "segment and measure slides", "the folder of results")
    run.epilog = (
        "Any other option, such as --cores 4, --dry-run or --profile slurm, goes to Snakemake."
    )
    run.add_argument("slides", type=Path, help="a folder of slides, one slide, or a CSV sheet")
    for name in SETTINGS:
        _setting(run, name)
    run.add_argument("--config", nargs="+", action="extend", default=[], help=argparse.SUPPRESS)

    summary = "look at results and their slides in a browser"
    view = commands.add_parser("view", help=summary, description=summary, allow_abbrev=False)
    view.add_argument("results", type=Path, help="the folder of results, or that of one slide")
    view.add_argument("--slides", type=Path, help="where the slides are now, if they have moved")
    view.add_argument("--port", type=int, default=0, help="by default, any that is free")

    train = command(
        "train", "fine-tune a model, or train one by a recipe", "a folder for the model"
    )
    _labelled_data(train)
    train.add_argument(
        "--recipe",
        default="fine-tune",
        help="`types` for a classifier of cells; the name of a shipped recipe; or a YAML file",
    )
    for_types = train.add_argument_group("with --recipe types")
    for name in ("stain", "cell_um"):
        _setting(for_types, name)
    train.add_argument(
        "--from", "--model", dest="start", help="the model to start from, or to find nuclei with"
    )
    train.add_argument(
        "--teacher", help="a model whose maps are blended into the targets, and fill their gaps"
    )
    train.add_argument(
        "--hold-out", nargs="+", metavar="NAME", help="slides or groups to validate on"
    )
    train.add_argument("--steps", type=int, help="in place of the recipe's")
    train.add_argument("--batch", type=int, help="in place of the recipe's")
    train.add_argument(
        "--minutes", type=_positive, default=float("inf"), help="fit training into this time"
    )

    evaluate = command(
        "evaluate", "score models and other tools", "a CSV of each image's scores", required=False
    )
    _labelled_data(evaluate)
    evaluate.add_argument("--positive", help="a rule on area_um2 or a stain's mean, to compare by")
    evaluate.add_argument("--model", action="append", help="may be given several times")
    evaluate.add_argument(
        "--predictions",
        type=Path,
        action="append",
        default=[],
        help="GeoJSON named after the slides, or results",
    )

    synthesize = command(
        "synthesize", "draw tissue from label images", "a folder for images and manifest"
    )
    synthesize.add_argument("labels", type=Path, nargs="+", help="label images")
    synthesize.add_argument("--mpp", type=_positive, required=True, help="their µm per pixel")
    synthesize.add_argument("--model", default="paper", help="a model that was trained unpaired")
    synthesize.add_argument("--like", type=Path, help="take z from this image, at the same --mpp")
    synthesize.add_argument("--seed", type=int, default=0)

    explain = command("explain", "draw what a compositional model has learned", "a PNG file")
    explain.add_argument("slide", type=Path, nargs="?", help="the slide of a nucleus to explain")
    explain.add_argument("--at", type=float, nargs=2, metavar=("X", "Y"), help="its x_px and y_px")
    explain.add_argument("--model", default="compositional")
    _reading_options(explain)
    return root


def main(argv: Sequence[str] | None = None) -> None:
    root = parser()
    arguments, passed_on = root.parse_known_args(argv)
    if passed_on and arguments.command != "run":
        root.error(f"unrecognized arguments: {' '.join(passed_on)}")
    arguments.passed_on = passed_on
    try:
        importlib.import_module(f"ostrich.commands.{arguments.command}").main(arguments)
    except (OstrichError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"Ostrich: {explained(error)}")
    except KeyboardInterrupt:
        sys.exit("Ostrich: interrupted. The same command goes on from here.")
