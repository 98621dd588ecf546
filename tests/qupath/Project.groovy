/*
 * Runs the import script against stand-ins for the few QuPath classes that it calls. Like QuPath,
 * they build every polygon with JTS at a precision of 0.01 px, and refuse an invalid one.
 *
 * Arguments: the script, the results, and a JSON list of images: {file, width, height, series}.
 */
import groovy.json.JsonOutput
import groovy.json.JsonSlurper

def loader = new GroovyClassLoader()
loader.parseClass('''package qupath.lib.scripting
class QP { static project, currentImageData, projectEntry }''')
loader.parseClass('''package qupath.lib.io
import groovy.json.JsonSlurper
import org.locationtech.jts.geom.*
class GsonTools { static getInstance() { new GsonTools() }; def fromJson(String text, Class type) { new JsonSlurper().parseText(text) } }
class Roi {
    Geometry shape
    double getArea() { shape.area }
    double getCentroidX() { shape.centroid.x }
    double getCentroidY() { shape.centroid.y }
    boolean contains(double x, double y) { shape.contains(shape.factory.createPoint(new Coordinate(x, y))) }
}
class PathObject { UUID ID; Roi ROI, nucleus; def pathClass; Map measurements = [:]; boolean annotation }
class PathIO {
    static factory = new GeometryFactory(new PrecisionModel(100))
    static PathObject of(List ring, UUID id, Map measured = [:]) {
        def points = ring.collect { new Coordinate(it[0] as double, it[1] as double) }
        points.each { factory.precisionModel.makePrecise(it) }
        def shape = factory.createPolygon(points as Coordinate[])
        assert shape.isValid()
        new PathObject(ID: id, ROI: new Roi(shape: shape), measurements: measured)
    }
    static List readObjectsFromGeoJSON(InputStream stream) {
        new JsonSlurper().parse(stream, 'UTF-8').features.collect {
            def object = of(it.geometry.coordinates[0], UUID.fromString(it.id), new HashMap(it['properties'].measurements))
            object.pathClass = it['properties'].classification?.name
            if (it['properties'].objectType == 'cell') object.nucleus = of(it.nucleusGeometry.coordinates[0], null).ROI
            object
        }
    }
}''')
def (QP, PathIO) = ['qupath.lib.scripting.QP', 'qupath.lib.io.PathIO'].collect { loader.loadClass(it) }

class Image {  // a project entry, its image data, its server and its hierarchy in one
    String file
    int width, height
    Integer series
    List detectionObjects = [], selectedObjects = [], saved = []
    def getURIs() { [new File(file).toURI()] }
    def getPath() { "BioFormatsImageServer: file:${file}" + (series == null ? '' : "[--series, ${series}]") }
    def getImageName() { file }
    def readImageData() { this }
    def getServer() { if (!width) throw new RuntimeException('the image is missing'); this }
    def getHierarchy() { this }
    def getSelectionModel() { this }
    void saveImageData(data) { saved = detectionObjects.clone() }
    void addObjects(Collection objects) { detectionObjects.addAll(objects) }
    void removeObjects(Collection objects, boolean keepChildren) { detectionObjects.removeAll(objects) }
    void close() {}
}

def square = { side, id -> PathIO.of([[0, 0], [side, 0], [side, side], [0, side], [0, 0]], id) }
def images = new JsonSlurper().parseText(args[2]).collect { new Image(it) }
def own = square(9, UUID.randomUUID())
images[0].detectionObjects << own
images[0].selectedObjects << square(100, UUID.randomUUID())
images[0].selectedObjects[0].annotation = true
QP.project = [getImageList: { images }] as Expando
QP.currentImageData = QP.projectEntry = images[0]

def source = new File(args[0]).getText('UTF-8').replace("RESULTS = ''", "RESULTS = '${args[1]}'")
def run = { text ->
    new GroovyShell(loader).evaluate(text)
    images.collect { it.saved.size() }
}
def counts = [selected: run(source.replace('ONLY_SELECTED = false', 'ONLY_SELECTED = true')), first: run(source)]
def nucleus = images[0].saved[-1]
images[0].detectionObjects << square(9, new UUID(nucleus.ID.mostSignificantBits, 1))  // of an earlier model
def restained = images[0].saved[-2]  // as if it had been measured with another stain
restained.measurements = ['DAB: Mean': 1]
restained.pathClass = 'Mine'
nucleus.measurements['My own'] = 1
counts.second = run(source)
counts.restained = images[0].saved.findAll { it.ID == restained.ID }.collect { [it.pathClass, it.measurements.keySet()] }
counts.kept = images[0].saved.containsAll([own, nucleus])
def (retyped, corrected) = images[0].saved[1..2]
counts.given = [retyped.pathClass, corrected.pathClass]
retyped.pathClass = 'Earlier'  // as if an earlier rule had given it
retyped.measurements['Ostrich class code'] = ('Earlier'.hashCode() & 0x7fffff) as double
corrected.pathClass = corrected.pathClass == 'Immune' ? 'Stromal' : 'Immune'
run(source.replace('CELLS = false', 'CELLS = true'))
counts.classes = [retyped, corrected].collect { one -> images[0].saved.find { it.ID == one.ID }.pathClass }
counts.cells = images[0].saved.count { it.nucleus }
println JsonOutput.toJson(counts)
