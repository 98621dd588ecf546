# Settings of the workflow. `--config key=value` overrides them. See docs/settings.md.

slides:     # a folder, one slide, or a CSV sheet
results:    # the output folder

outputs: [geojson, qupath, zarr]  # and cells, anndata, tiatoolbox
model:      # unset: he for brightfield, dapi for fluorescence
mpp:        # microns per pixel, only for slides that state none, or an impossible one
regions:    # a folder of QuPath GeoJSON files named after the slides
stain:      # he, hdab, or QuPath's stain vectors; unset: detected
positive:   # a rule such as dab_mean > 0.2, or three grades: dab_mean > 0.2 0.4 0.6
types:      # none, a trained classifier's folder, or rules by name; unset: the shipped ones on H&E
cell_um:    # how far nuclei are grown into cells; unset: 3, but 0 on H&E
channel:    # the nuclear channel of fluorescence slides: its name, or its index from 0
artefacts:  # keep measures blur, folds, keratin and dye too; unset: exclude

device: auto  # auto, cpu or cuda
scheduler:    # the address of a running dask cluster; unset: each job starts its own
upgrade:      # redo or keep, once a new Ostrich has stopped at older results
