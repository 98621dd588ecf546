/*
 * Imports Ostrich's nuclei into every image of the open project. For QuPath 0.4.1 and later.
 *
 * Set RESULTS, then choose Run (not "Run for project"). Your own objects stay, and a second run
 * adds no duplicates. Nuclei from an earlier run of Ostrich on the same slide are brought up to date.
 */
// Edition 3
import java.util.zip.ZipFile
import qupath.lib.io.GsonTools
import qupath.lib.io.PathIO
import qupath.lib.scripting.QP

// The folder that holds cohort.csv. On Windows write it with forward slashes: "D:/study/results".
RESULTS = ''
// With true, only the open image is filled, and only inside its selected annotations.
ONLY_SELECTED = false
// With true, cells are imported in place of nuclei, for slides that have a cells.zip.
CELLS = false
// A measurement that notes the class which Ostrich gave, so that a class of yours can be told from it.
GIVEN = 'Ostrich class code'

/** How many names, from the end, two paths have in common. */
int sharedEnding(String a, String b) {
    def (x, y) = [a, b].collect {
        java.text.Normalizer.normalize(it, java.text.Normalizer.Form.NFC).tokenize('/\\').reverse()
    }
    int count = 0
    while (count < Math.min(x.size(), y.size()) && x[count] == y[count]) count++
    return count
}

/** Which image of its file a slide is, from 1, or null if the file holds no other. */
Integer scene(Map slide) {
    return slide.path.find(/(?<=\.scene-)\d+$/) as Integer
}

/** The slides whose path has the longest ending in common with the image's. */
List candidates(entry, List slides) {
    def paths = entry.getURIs().collect { it.getPath() ?: '' }
    def shared = slides.collect { slide ->
        paths.collect { path ->
            if (scene(slide)) return 2 * sharedEnding(path, slide.path.replaceAll(/\.scene-\d+$/, ''))
            // Any file of a DICOM series opens it, so the series is known by its folder.
            def dicom = [path, slide.path].every { it.toLowerCase().endsWith('.dcm') }
            def byFolder = dicom ? sharedEnding(new File(path).parent, new File(slide.path).parent) : 0
            Math.max(2 * sharedEnding(path, slide.path), 2 * byFolder + (byFolder ? 1 : 0))
        }.max() ?: 0
    }
    def longest = shared.max()
    return longest ? (0..<slides.size()).findAll { shared[it] == longest }.collect { slides[it] } : []
}

/** Calls back with the nuclei, at most 50,000 at a time. */
void eachPart(File folder, Closure use) {
    def archive = new File(folder, CELLS && new File(folder, 'cells.zip').exists() ? 'cells.zip' : 'qupath.zip')
    if (!archive.exists()) {
        use(new File(folder, 'nuclei.geojson').withInputStream { PathIO.readObjectsFromGeoJSON(it) })
        return
    }
    def zip = new ZipFile(archive)
    try {
        zip.entries().each { use(PathIO.readObjectsFromGeoJSON(zip.getInputStream(it))) }
    } finally {
        zip.close()
    }
}

/** Small enough to be exact in a list of floats. */
double classCode(nucleus) {
    return (nucleus.getPathClass()?.toString() ?: '').hashCode() & 0x7fffff
}

boolean hasYourClass(nucleus) {
    def (name, given) = [nucleus.getPathClass()?.toString(), nucleus.getMeasurements().get(GIVEN)]
    if (given == null || Double.isNaN(given as double)) return !(name in [null, 'Positive', 'Negative'])
    return name != null && classCode(nucleus) != given
}

/** Whether an imported nucleus is still the one in the results. What you added to it is no change. */
boolean isCurrent(old, fresh) {
    def (was, now) = [old, fresh].collect { it.getPathClass()?.toString() }
    def (a, b) = [old, fresh].collect { it.getROI().getArea() }
    def measured = old.getMeasurements()
    return (was == now || hasYourClass(old)) && Math.abs(a - b) <= 1e-3 * b &&
        fresh.getMeasurements().every { name, value -> measured.get(name) == value }
}

String fill(imageData, Map slide, File folder) {
    def server = imageData.getServer()
    if (server.getWidth() != slide.width_px as int || server.getHeight() != slide.height_px as int) {
        throw new IOException("it measures ${server.getWidth()} x ${server.getHeight()} px, but " +
            "${slide.folder} measures ${slide.width_px as int} x ${slide.height_px as int}")
    }
    def hierarchy = imageData.getHierarchy()
    def areas = hierarchy.getSelectionModel().getSelectedObjects().findAll { it.isAnnotation() }*.getROI()
    if (ONLY_SELECTED && !areas) throw new IOException('no annotation is selected')
    def wanted = { nucleus ->
        def roi = nucleus.getROI()
        !ONLY_SELECTED || areas.any { it.contains(roi.getCentroidX(), roi.getCentroidY()) }
    }
    def present = hierarchy.getDetectionObjects().findAll(wanted).collectEntries { [(it.getID()): it] }
    def added = []
    Long slideMark = null  // the first half of the ID, which all nuclei of one slide share
    int kept = 0
    eachPart(folder) { nuclei ->
        if (nuclei) slideMark = nuclei[0].getID().getMostSignificantBits()
        nuclei.findAll(wanted).each { fresh ->
            def old = present[fresh.getID()]
            if (fresh.getPathClass() != null) fresh.getMeasurements().put(GIVEN, classCode(fresh))
            if (old != null && isCurrent(old, fresh)) {
                present.remove(fresh.getID())
                kept++
            } else {
                if (old != null && hasYourClass(old)) fresh.setPathClass(old.getPathClass())
                added << fresh
            }
        }
    }
    def outdated = present.values().findAll { it.getID().getMostSignificantBits() == slideMark }
    hierarchy.removeObjects(outdated, true)
    hierarchy.addObjects(added)
    return "${added.size()} nuclei added, ${kept} already there, ${outdated.size()} outdated ones removed"
}

def listing = new File(RESULTS, 'slides.json')
if (!RESULTS || !listing.exists()) throw new IOException('Set RESULTS, at the top, to the folder that holds cohort.csv.')
if (QP.getProject() == null) throw new IOException('Open a project first.')
def slides = GsonTools.getInstance().fromJson(listing.getText('UTF-8'), Map).slides
def open = QP.getCurrentImageData() == null ? null : QP.getProjectEntry()

for (entry in (ONLY_SELECTED ? [open] - null : QP.getProject().getImageList())) {
    def imageData = null
    try {
        def found = candidates(entry, slides)
        if (found) imageData = entry == open ? QP.getCurrentImageData() : entry.readImageData()
        if (found.any { scene(it) }) {
            def series = imageData.getServer().getPath().find(/(?<=--series, )\d+/) as Integer
            found = found.findAll { series != null && scene(it) == series + 1 }
        }
        if (found.size() != 1) throw new IOException(found ? "${found*.folder.join(' and ')} fit it equally" : 'it has no results')
        if (found[0].status == 'failed') throw new IOException('Ostrich failed on it; see cohort.csv')
        def outcome = fill(imageData, found[0], new File(RESULTS, found[0].folder))
        entry.saveImageData(imageData)
        println "${entry.getImageName()}: ${outcome}"
    } catch (IOException | RuntimeException error) {  // from 0.6, a missing image raises the second
        println "${entry.getImageName()}: SKIPPED, ${error.message}"
    } finally {
        try {
            if (entry != open) imageData?.getServer()?.close()
        } catch (RuntimeException ignored) {  // it was never opened
        }
    }
}
