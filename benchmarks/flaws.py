"""What blur, folds and a wrong pixel size do to held-out H&E, and how often they are caught."""

import argparse
import csv
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.validation import held_out
from benchmarks.workbench import Workbench, parse, print_table
from ostrich.datasets.examples import resized
from ostrich.demo import GLASS
from ostrich.tables import csv_text

SIGMAS_UM, ERRORS = (0.5, 1, 1.5, 2), (1, 1 / 4, 1 / 2, 2, 4)
SIDE_PX, EACH_SET = 750, 4


def tissues(bench: Workbench) -> Iterator[np.ndarray]:
    """Squares at 0.5 µm, made up with mirror images."""
    sets = held_out(bench, "he")
    for name in ("monuseg", "consep", "brca-m2c", "glioblastoma"):
        for example in sets[name][:EACH_SET]:
            image = resized(example.image, example.mpp / 0.5)
            yield np.pad(image, ((0, SIDE_PX), (0, SIDE_PX), (0, 0)), "symmetric")[
                :SIDE_PX, :SIDE_PX
            ]


def write_cases(bench: Workbench, folder: Path) -> int:
    """A sheet of slides, named CASE/NUMBER. Gives how many each case has."""
    lines = [["path", "id", "mpp", "artefacts"]]

    def add(case: str, pixels: np.ndarray, mpp: object = 0.5, artefacts: str = "") -> None:
        Image.fromarray(pixels).save(folder / f"{len(lines)}.png", compress_level=1)
        lines.append([f"{len(lines)}.png", f"{case}/{number}", mpp, artefacts])

    for number, tissue in enumerate(tissues(bench)):  # noqa: B007 (`add` reads it)
        for sigma_um in SIGMAS_UM:
            blurred = ndimage.gaussian_filter(tissue, 2 * sigma_um, axes=(0, 1))
            add(f"blur {sigma_um}", blurred)
            add(f"kept {sigma_um}", blurred, artefacts="keep")
        folded, band = tissue.copy(), np.s_[:, SIDE_PX // 3 : -SIDE_PX // 3]
        folded[band] = (tissue[band] / GLASS * np.rot90(tissue)[band]).clip(0, 255)
        add("fold", folded)
        for error in ERRORS:  # a finer scan is cut, and a coarser one made up, to a like size
            wide = np.pad(tissue, ((0, 3 * SIDE_PX), (0, 3 * SIDE_PX), (0, 0)), "symmetric")
            side = round(SIDE_PX / min(error, 2))
            add(f"size {error}", resized(wide[:side, :side], error), mpp="")
    (folder / "sheet.csv").write_text(csv_text(lines), "utf-8")
    return number + 1


def main() -> None:
    bench, _ = parse(argparse.ArgumentParser(description=__doc__))
    shutil.rmtree(folder := bench.work / "flaws", ignore_errors=True)
    folder.mkdir(parents=True)
    count = write_cases(bench, folder)
    options = "-o", folder / "results", "--mpp", "0.5", "--outputs", "geojson"
    subprocess.run(
        [sys.executable, "-m", "ostrich", "run", folder / "sheet.csv", *options],
        capture_output=True,
    )
    with (folder / "results/cohort.csv").open(encoding="utf-8-sig") as file:
        rows = {row["slide"]: row for row in csv.DictReader(file)}

    def column(case: str, name: str) -> np.ndarray:
        return np.array([float(rows[f"{case}/{n}"][name] or "nan") for n in range(count)])

    def left_out(case: str) -> np.ndarray:
        """A slide that failed has lost all."""
        lost = column(case, "artefact_mm2")
        return np.nan_to_num(lost / (lost + column(case, "tissue_mm2")), nan=1)

    def change(sigma_um: float, name: str) -> str:
        return f"{np.nanmean(column(f'kept {sigma_um}', name) / column('size 1', name)) - 1:+.0%}"

    print_table(
        [f"Of {count} images", "Count", "Mean area", "Left out"],
        [
            ["Clean", "", "", f"{left_out('size 1').mean():.1%}"],
            *(
                [
                    f"Blurred, σ = {s} µm",
                    change(s, "nuclei"),
                    change(s, "area_um2_mean"),
                    f"{left_out(f'blur {s}').mean():.0%}",
                ]
                for s in SIGMAS_UM
            ),
        ],
    )
    print(
        f"\nA fold over a third of the image is found in {(left_out('fold') > 0.2).sum()} of them."
    )
    print_table(
        ["`mpp` over the true size", "Failed for that", "Failed otherwise"],
        (
            [
                f"{error:g}",
                sum("nuclei fit" in one for one in errors),
                sum(bool(one) and "nuclei fit" not in one for one in errors),
            ]
            for error in ERRORS
            for errors in [[rows[f"size {error}/{n}"]["error"] for n in range(count)]]
        ),
    )


if __name__ == "__main__":
    main()
