"""A run never loses a user's file, and never gives one slide another's results."""

import os
import shutil

import pytest
import shapely

from tests import formats
from tests.running import cohort, files_in, process, snakemake, summary


@pytest.fixture
def study(tmp_path, tissue):
    """Two slides of one size and date, as from an archive."""
    for n, name in enumerate(("a.tif", "b.tif")):
        os.utime(formats.tiff(tmp_path / name, tissue[:150, 200 * n :][:, :200]), (9, 9))
    (tmp_path / "s.csv").write_text("path,id\na.tif,P01\nb.tif,P02\n")
    return tmp_path


def refused(folder, named, *arguments, **settings):
    def kept():
        return {
            path: one for path, one in files_in(folder).items() if ".snakemake" not in path.parts
        }

    before = kept()
    code, output = snakemake(*arguments, **settings)
    assert code and f"Ostrich: {named}: " in output and "Traceback" not in output, output
    assert kept() == before
    return output


@pytest.mark.parametrize("name", ["cohort.csv", "index.html", "P01/nuclei.geojson", "P02"])
def test_a_users_file_in_the_way_stops_the_run_before_anything_is_written(study, name):
    (study / name).parent.mkdir(exist_ok=True)
    shutil.copy(study / "s.csv", study / name)
    refused(study, study / name, study / (name if name == "cohort.csv" else "s.csv"), study)
    assert not (study / ".ostrich").exists()


def test_users_files_stay_among_the_results_and_so_do_their_changes(study):
    sheet, regions = (
        study / "s.csv",
        formats.geojson(study / "r.geojson", [formats.feature(shapely.box(0, 0, 99, 99))]),
    )
    (study / "regions.csv").write_text("mine")
    process(sheet, study)
    assert (study / "regions.csv").read_text() == "mine"
    refused(study, study / "regions.csv", sheet, study, regions=regions)
    (study / "P01/nuclei.geojson").write_text("corrected in QuPath")
    assert process(sheet, study) == {}
    refused(study, study / "P01/nuclei.geojson", sheet, study, positive="area_um2 > 9")
    with (study / "cohort.csv").open("a") as file:
        file.write("my note")
    refused(study, study / "cohort.csv", sheet, study)


def test_results_follow_the_slide_and_no_other_study_replaces_them(study, tmp_path_factory, tissue):
    sheet, results = study / "s.csv", study / "out"
    process(sheet, results)
    before = [(results / name / "nuclei.geojson").read_bytes() for name in ("P01", "P02")]
    sheet.write_text("path,id\na.tif,P02\nb.tif,P01\n")
    process(sheet, results)
    after = [(results / name / "nuclei.geojson").read_bytes() for name in ("P02", "P01")]
    assert before == after and before[0] != before[1]
    assert summary(results / "P01")["path"] == str(study / "b.tif")

    other = tmp_path_factory.mktemp("other")
    formats.tiff(other / "b.tif", tissue[200:350, :200])
    (other / "s.csv").write_text("path,id\nb.tif,P01\n")
    assert str(study / "b.tif") in refused(study, results / "P01", other / "s.csv", results)

    sheet.write_text("path,id\nb.tif,P01\n")
    code, output = snakemake(sheet, results)
    assert code == 0 and f"left out of cohort.csv: {results / 'P02'}\n" in output
    assert list(cohort(results)) == ["P01"] and (results / "P02/nuclei.geojson").exists()


def test_results_in_an_archive_hide_none_of_its_slides(tmp_path, tissue):
    (tmp_path / "archive/2023/scans").mkdir(parents=True)
    formats.tiff(tmp_path / "archive/2023/scans/a.tif", tissue[:150, :150])
    process(tmp_path / "archive/2023/scans", tmp_path / "archive/2023")
    code, output = snakemake(tmp_path / "archive", tmp_path / "all", "--dry-run")
    assert code == 0 and "1 of 1 slides have work left.\n  2023/scans/a.tif: tile" in output
