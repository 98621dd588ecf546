"""`ostrich synthesize`: draws tissue from label images through G, the generator's inverse."""

from argparse import Namespace

import torch
from PIL import Image

from ostrich.atomic import write_text, writing
from ostrich.datasets.examples import resized
from ostrich.datasets.pictures import read_image, read_labels
from ostrich.errors import DataError, ModelError
from ostrich.models.catalogue import model_path
from ostrich.models.generator import Generator
from ostrich.models.network_file import unpack_embedding, unpack_network
from ostrich.models.storage import read_model
from ostrich.tables import csv_text
from ostrich.training.synthesis import synthesize

_MOST_PX = 25_000_000


def main(arguments: Namespace) -> None:
    file, out = read_model(model_path(arguments.model)), arguments.out
    if "embedding" not in file.header:
        raise ModelError(
            f"{arguments.model}: it has no embedding network. "
            "Use `paper`, or a model trained unpaired."
        )
    if out.exists() and any(out.iterdir()):
        raise DataError(f"{out}: this folder is not empty. Give a new one with -o.")
    generator, embedding, zoom = (
        unpack_network(file),
        unpack_embedding(file),
        arguments.mpp / file.header["mpp"],
    )
    assert isinstance(generator, Generator)  # nothing else has an embedding
    like = arguments.like and resized(
        read_image(arguments.like, file.header["channels"], arguments.mpp), zoom
    )
    torch.manual_seed(arguments.seed)
    rows = [["image", "labels", "mpp", "group"]]
    with writing(out) as folder:
        for name in ("images", "labels"):
            (folder / name).mkdir(parents=True)
        for number, path in enumerate(arguments.labels, 1):
            labels = read_labels(path)
            if labels.size * max(zoom, 1) ** 2 > _MOST_PX or labels.max() >= 2**16:
                raise DataError(
                    f"{path}: it has over {_MOST_PX:,} pixels or 65,535 nuclei. Cut it into pieces."
                )
            image = synthesize(
                generator, embedding, labels, mpp=arguments.mpp, zoom=zoom, like=like
            )
            name = f"{number}-{path.stem}.png"
            Image.fromarray(image.squeeze()).save(folder / "images" / name)
            Image.fromarray(labels.astype("uint16")).save(folder / "labels" / name)
            rows.append([f"images/{name}", f"labels/{name}", arguments.mpp, path.stem])
        write_text(folder / "manifest.csv", csv_text(rows))
    print(f"Wrote {len(rows) - 1} images, and {out / 'manifest.csv'}")
