"""Settings, sheets and the search for slides."""

from pathlib import Path

import numpy as np
import pydicom
import pytest

from ostrich.errors import SettingsError
from ostrich.results.cohort import patient_of
from ostrich.slides.finding import find_slides
from ostrich.slides.identity import slide_hash, stamp
from ostrich.study.settings import checked, read_settings
from ostrich.workflow.batches import grouped
from tests import formats
from tests.running import ROOT, cohort, listed, process


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_only_slides_are_found_and_each_once(tmp_path, tissue):
    slides = ["earlier/scans/y.svs", "a/x.svs", "b/x.svs", "m.mrxs", "é 1.2 (b).NDPI", "h.vms"]
    touch(tmp_path, *slides, "._x.svs", "notes.txt", "m/Data0000.dat", "m/Slidedat.ini", "h-1.jpg")
    for name in ("x.svs", "z.zarr"):
        touch(tmp_path / "earlier" / name, ".ostrich/lock", "nuclei.ome.zarr/zarr.json")
    touch(tmp_path, "out/old.png", "earlier/.ostrich/run.lock")
    (tmp_path / "h.vms").write_text("[Virtual Microscope Specimen]\nImageFile=h-1.jpg\n")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    formats.dicom(tmp_path / "series", tissue), formats.ome_zarr(tmp_path / "z.ome.zarr", tissue)
    tasks, [notice] = listed(tmp_path, tmp_path / "out")
    assert {task.name for task in tasks} == {*slides, "series", "z.ome.zarr"}
    assert "out/old.png" in notice


def test_a_folder_of_dicom_slides_is_read_once_for_all_of_them(tmp_path, tissue, monkeypatch):
    for n in range(6):
        for path in formats.dicom(tmp_path / str(n), tissue[:64, :64]).parent.glob("*.dcm"):
            path.rename(tmp_path / f"{n}-{path.name}")
    slides, reads, read = find_slides(tmp_path), [], pydicom.dcmread
    monkeypatch.setattr(pydicom, "dcmread", lambda *a, **k: reads.append(a) or read(*a, **k))
    assert len({stamp(path) + slide_hash(path) for path in slides.values()}) == 6
    assert len(reads) == len(list(tmp_path.glob("*.dcm")))


def test_text_that_looks_the_same_is_one_group_and_a_note_may_span_lines(tmp_path):
    text = 'path,arm,note\na.svs,Arm é,"two\nlines"\nb\xa0.svs,Arm\xa0e\u0301\u200b,5" disc\n'
    (tmp_path / "s.csv").write_text(text, "utf-8")
    first, second = listed(tmp_path / "s.csv", tmp_path / "out")[0]
    assert first.columns == {"arm": "Arm é", "note": "two\nlines"}
    assert (second.name, second.columns) == ("b\xa0.svs", {"arm": "Arm é", "note": '5" disc'})


def test_an_odd_path_fails_at_most_its_own_slide(tmp_path, tissue):
    formats.tiff(tmp_path / "~scan.tif", tissue[:128, :128])
    (tmp_path / "loop.svs").symlink_to("loop.svs")
    (tmp_path / "s.csv").write_text("path\n~scan.tif\nloop.svs\n~nobody/a.svs\nloop.svs/../b.svs")
    assert set(find_slides(tmp_path)) == {"~scan.tif", "loop.svs"}
    process(tmp_path / "s.csv", tmp_path / "out")
    assert [row["status"] for row in cohort(tmp_path / "out").values()] == ["ok"] + ["failed"] * 3


@pytest.mark.parametrize(
    "text",
    [
        "path,id,mpp,patient\na.svs,007,0.25,Müller\n",
        "\ufeffPath;ID;MPP;patient\r\na.svs;007;0,25;Müller\r\n;;;\r\n",
        'Study 4,,,\n\npath, id, mpp, patient\n\n a.svs ,007,"0,25",Müller\n',
        "path\tid\tmpp\tpatient\t\na.svs\t007\t0.25\tMüller\t\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    [task], _ = listed(tmp_path / "s.csv", tmp_path / "out")
    assert (task.name, task.slide, task.own_mpp, task.columns) == (
        "007",
        str(tmp_path / "a.svs"),
        0.25,
        {"patient": "Müller"},
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"file\na.svs\n", "no row names the columns path"),
        (b"path,mpp\na.svs,0,25\n", "line 2.*more cells"),
        (b"path,mpp\na.svs,fine\n", "line 2.*`mpp`"),
        (b"path,id\na.svs,x\nb.svs,x\n", "share the results"),
        (b"path,id\na.svs,../x\n", "cannot name a folder"),
        (b'path,arm,note\na.svs,A,"5 inch\nb.svs,B,\nc.svs\n', "line 2: a quote"),
        (b'path,arm,note\na.svs,A,"5 inch\nb.svs,B,6 inch"\n', "line 2: a quote"),
        (b'path;note\na.svs;"5 inch\nb.svs;"6 inch\n', "line 2: a quote"),
        (b"path,arm,arm\na.svs,1,2\n", "twice"),
        ("path\né.svs\n".encode("cp1252"), "CSV UTF-8"),
        pytest.param(b"path\n" + b"a.svs\n" * 4_000_000, "over 20 MB", id="huge"),
    ],
)
def test_a_bad_sheet_is_refused_by_name(tmp_path, content, words):
    (tmp_path / "s.csv").write_bytes(content)
    with pytest.raises(SettingsError, match=f"s.csv.*{words}"):
        listed(tmp_path / "s.csv", tmp_path / "out")


def test_a_sheets_columns_are_copied_as_text(tmp_path, tissue):
    formats.tiff(tmp_path / "a.tif", tissue[:128, :128])
    (tmp_path / "s.csv").write_text(
        "path,id,patient,arm,nuclei\na.tif,one,007,=cmd(),-3\ngone.tif,,008,b,\n"
    )
    process(tmp_path / "s.csv", tmp_path / "out")
    one, gone = cohort(tmp_path / "out").values()
    assert [one[key] for key in ("slide", "patient", "arm", "sheet_nuclei")] == [
        "one",
        "007",
        "'=cmd()",
        "-3",
    ]
    assert gone["patient"] == "008" and "does not exist" in gone["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_read_the_same_from_windows_editors(tmp_path, encoding):
    text = (
        "Slides: C:\\scans\\007\r\nMPP: 0,25\r\noutputs: GeoJSON, zarr\r\nstain: H&E\r\nmodel:\r\n"
    )
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    expected = {
        "slides": "C:\\scans\\007",
        "mpp": 0.25,
        "outputs": ["geojson", "zarr"],
        "stain": "he",
        "model": None,
    }
    assert read_settings(tmp_path / "c.yaml") == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("modle: he", "Did you mean `model`"),
        ("mpp: 1000", "`mpp` cannot be"),
        ("mpp: nan", "`mpp` cannot be"),
        ("mpp: 1\nmpp: 2", "twice"),
        ("positive: dab_mean", "`positive` cannot be"),
        ("a: &a [1]\nb: *a", "aliases"),
        pytest.param("a: " + "[" * 5000, "nests", id="deep"),
        pytest.param("# " + "x" * 200_000, "over 100 kB", id="huge"),
    ],
)
def test_bad_settings_are_refused_by_name(tmp_path, text, words):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(SettingsError, match=f"c.yaml.*{words}"):
        read_settings(tmp_path / "c.yaml")


def test_positive_takes_each_form_that_snakemake_hands_over():
    forms = [
        "DAB: Mean > 0.2",
        {"DAB": "Mean > 0.2"},
        ["DAB: Mean", "0,2"],
        {"measurement": "DAB: Mean", "threshold": "0.2"},
    ]
    assert {checked({"positive": one}, "")["positive"] for one in forms} == {"DAB: Mean > 0.2"}


def test_the_docs_name_every_setting():
    docs = (ROOT / "docs/settings.md").read_text("utf-8")
    assert all(f"| `{key}` |" in docs for key in read_settings(ROOT / "config.yaml"))


def test_2000_slides_go_in_100_batches_of_like_size(tmp_path):
    sizes = np.random.default_rng(0).lognormal(20, 1, 2000).astype(int)
    for n, size in enumerate(sizes):
        with (tmp_path / f"{n}.svs").open("wb") as file:
            file.truncate(size // 1000)
    tasks, _ = listed(tmp_path, tmp_path / "out")
    needs = {task.name: ["segment" if n % 10 else "report"] for n, task in enumerate(tasks)}
    groups = grouped(tasks, needs, cluster=True)
    assert len(groups) == 100 and sorted(one.name for g in groups for one in g) == sorted(needs)
    heavy = [group for group in groups if ["segment"] in [needs[one.name] for one in group]]
    assert sum(map(len, heavy)) == 1800
    loads = [sum(Path(one.slide).stat().st_size for one in group) for group in heavy]
    assert max(loads) < 1.6 * min(loads)


def test_a_sheets_header_may_be_in_words(tmp_path):
    (tmp_path / "s.csv").write_text("Path,Cell um,Patient ID\na.svs,2,P1\n")
    [task], _ = listed(tmp_path / "s.csv", tmp_path / "out")
    assert task.cell_um == 2 and patient_of(task.columns) == "P1"
