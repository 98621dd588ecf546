"""The import script, run by Groovy against stand-ins that check each polygon with JTS."""

import json
import subprocess
from pathlib import Path

from ostrich.demo import write_slide
from tests import formats
from tests.running import process, summary, table


def run_script(need, results, images):
    arguments = [
        Path(__file__).parent / "qupath/Project.groovy",
        results / "import_nuclei.groovy",
        results,
    ]
    listed = json.dumps(
        [dict(zip(("file", "width", "height", "series"), image, strict=False)) for image in images]
    )
    groovy = [need("groovy"), "-cp", need("/usr/share/java/jts-core.jar")]
    done = subprocess.run([*groovy, *arguments, listed], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), done.stdout


def test_each_image_gets_its_own_nuclei_once(need, tmp_path, tissue):
    write_slide(tmp_path / "in/a/x y.svs", tissue[:200, :300], mpp=0.5)
    write_slide(tmp_path / "in/b/x y.svs", tissue[200:400, :300], mpp=0.5)
    process(tmp_path / "in", tmp_path / "out", cell_um=3, outputs="qupath,cells")
    a, b = (table(tmp_path / f"out/{name}/x y.svs") for name in "ab")
    images = [(f"/desk/{name}.svs", 300, 200) for name in ("a/x y", "b/x y", "c/x y", "other")] + [
        ("/a/x y.svs", 0, 0),
        ("/b/x y.svs", 9, 9),
    ]
    counts, output = run_script(need, tmp_path / "out", images)
    assert counts["selected"] == [1 + ((a.x_px < 100) & (a.y_px < 100)).sum(), 0, 0, 0, 0, 0]
    assert (
        counts["first"] == counts["second"] == [1 + len(a), len(b), 0, 0, 0, 0] and counts["kept"]
    )
    assert all(
        words in output
        for words in ("fit it equally", "has no results", "is missing", "measures 9 x 9")
    )
    [(own_class, names)] = counts["restained"]
    assert own_class == "Mine" and "Eosin: Mean" in names and "DAB: Mean" not in names
    retyped, corrected = counts["given"]
    assert counts["classes"] == [retyped, "Stromal" if corrected == "Immune" else "Immune"]
    assert retyped in set(a.cell_type.str.title())
    assert counts["cells"] == len(a)


def test_each_scene_gets_its_own_nuclei(need, tmp_path, tissue):
    images = {"a": tissue[:200, :300], "b": tissue[200:400, :300]}
    process(formats.scenes(tmp_path / "a.ome.tif", images), tmp_path / "out")
    a, b = (summary(tmp_path / f"out/a.ome.tif.scene-{n}")["nuclei"] for n in (1, 2))
    entries = [("/desk/a.ome.tif", 300, 200, series) for series in (1, 0, 2)]
    assert run_script(need, tmp_path / "out", entries)[0]["second"] == [1 + b, a, 0] and a != b


def test_every_polygon_of_a_real_slide_is_valid_in_jts(need, shared, tmp_path):
    name = "CMU-1-Small-Region.svs"
    process(shared / "data/slides" / name, tmp_path)
    counts, _ = run_script(need, tmp_path, [(f"/desk/{name}", 2220, 2967)])
    assert counts["second"] == [1 + summary(tmp_path / name)["nuclei"]]
