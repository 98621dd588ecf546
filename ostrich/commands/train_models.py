"""`ostrich train` for models: from users' files, or the sets of a recipe, to a model."""

import sys
from argparse import Namespace

from ostrich.datasets.examples import Example
from ostrich.datasets.split import chosen_groups, held_out, own_split
from ostrich.errors import DataError, SettingsError, require
from ostrich.evaluation.metrics import Scores
from ostrich.evaluation.score_table import score_table
from ostrich.evaluation.scoring import score_model
from ostrich.models.catalogue import DEFAULT_MODELS, TRAINED_NAME, model_path
from ostrich.models.devices import choose_device
from ostrich.models.licences import is_non_commercial
from ostrich.models.loading import load_model
from ostrich.models.storage import read_model, write_model
from ostrich.training.recipe import parse_recipe, read_fields
from ostrich.training.session import claim, train_network


def _examples(arguments: Namespace, *, boxed: bool = True) -> list[Example]:
    from ostrich.datasets.labelled import read_labelled, untouched_words  # recipes need no reader

    found = read_labelled(
        arguments.data, arguments.annotations, arguments.mpp, arguments.channel, boxed=boxed
    )
    if words := untouched_words(found):
        print(f"note: {words}", file=sys.stderr)
    return [one.example for one in found]


def _say_held_out(examples: list[Example]) -> None:
    if examples:
        print(f"Held out for validation: {'; '.join(one.name for one in examples)}", flush=True)


def main(arguments: Namespace) -> None:
    require("onnx")  # which would otherwise be missed only at the end
    scores = (
        _compositional(arguments) if arguments.recipe == "compositional" else _network(arguments)
    )
    if scores is None:
        print(f"{arguments.out / TRAINED_NAME} has had all of this training already.")
        return
    if scores:
        print(f"Scores on validation data, which was not trained on:\n{score_table(scores)}")
    print(f"Wrote {arguments.out / TRAINED_NAME}. Use it with model={arguments.out}")
    if is_non_commercial(licence := read_model(model_path(arguments.out)).header["licence"]):
        print(f"It is for non-commercial use only ({licence}), as is what it learned from.")


def _network(arguments: Namespace) -> dict[str, Scores] | None:
    fields = read_fields(arguments.recipe)
    fields |= {
        key: value for key in ("steps", "batch") if (value := getattr(arguments, key)) is not None
    }
    examples = [] if fields.get("data") else _examples(arguments)
    start = arguments.start
    if not start and "model" not in fields and examples:
        start = DEFAULT_MODELS[examples[0].modality]
    first, teacher = (name and read_model(model_path(name)) for name in (start, arguments.teacher))
    for name, file in ((start, first), (arguments.teacher, teacher)):
        if file and file.kind != "generator":
            raise SettingsError(
                f"{name}: a compositional model is not tuned. Use --recipe compositional."
            )
    if first:
        kept = {key: first.header[key] for key in ("thresholds", "patch_px", "halo_px", "gamma")}
        fixed = {key: first.header[key] for key in ("mpp", "topology")}
        fields["model"] = kept | fields.get("model", {}) | fixed
    recipe = parse_recipe(fields, arguments.recipe)
    if examples and examples[0].image.shape[2] != recipe.model.topology.image_channels:
        raise DataError(
            f"{arguments.data}: brightfield needs a model like `he`, and fluorescence one like "
            "`dapi`. Change --from."
        )
    if teacher and teacher.header["channels"] != recipe.model.topology.image_channels:
        raise DataError(f"{arguments.teacher}: it is for another kind of image. Change --teacher.")
    if arguments.hold_out and not examples:
        raise SettingsError(f"{arguments.recipe}: it names its own validation. Drop --hold-out.")
    split = own_split(examples, arguments.hold_out) if examples else recipe.split(arguments.data)
    if examples:
        _say_held_out([one for own in split.validation.values() for one in own])
    device = choose_device(arguments.device)
    return train_network(recipe, split, arguments.out, device, arguments.minutes, first, teacher)


def _compositional(arguments: Namespace) -> dict[str, Scores]:
    from ostrich.training.compositional.fitting import fit_compositional

    examples = _examples(arguments, boxed=False)
    if examples[0].image.shape[2] != 1:
        raise DataError(
            f"{arguments.data}: the compositional model is for fluorescence. Leave out --recipe."
        )
    # Rectangles cannot score masks. Images that are outlined in full can.
    groups = {example.group for example in examples}
    held = (
        held_out(groups)
        if len(groups) > 1 and all(one.labels.min() >= 0 for one in examples)
        else set()
    )
    held = chosen_groups(arguments.hold_out, examples) if arguments.hold_out else held
    _say_held_out(judges := [one for one in examples if one.group in held])
    claim(arguments.out, "compositional", [*examples, *judges])
    write_model(
        arguments.out / TRAINED_NAME,
        fit_compositional([[one for one in examples if one.group not in held]]),
    )
    models = (
        {"before": load_model("compositional"), "after": load_model(arguments.out)} if held else {}
    )
    return {when: score_model(model, judges) for when, model in models.items()}
