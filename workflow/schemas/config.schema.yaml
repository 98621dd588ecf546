# Each description completes the sentence "Set it to ...". Unset keys are left out before validation.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
properties:
  slides:
    type: string
    description: a folder of slides, one slide, or a CSV sheet
  results:
    type: string
    description: the output folder
  outputs:
    type: array
    items: {enum: [geojson, qupath, zarr, cells, anndata, tiatoolbox]}
    description: any of geojson, qupath, zarr, cells, anndata and tiatoolbox, with commas between them
  model:
    type: string
    description: the name of a shipped model, or the path of a trained one
  mpp:
    type: number
    minimum: 0.02
    maximum: 10
    description: the microns per pixel, such as 0.25
  regions:
    type: string
    description: a folder of QuPath GeoJSON files named after the slides
  stain:
    description: he, hdab, or two stain vectors and a background as QuPath states them
    oneOf:
      - enum: [he, hdab]
      - type: object
        additionalProperties: false
        required: [Stain 1, Values 1, Stain 2, Values 2]
        properties:
          Name: {type: string}
          Stain 1: {type: string, minLength: 1}
          Stain 2: {type: string, minLength: 1}
          Stain 3: {const: Residual}
        patternProperties:
          ^(Values [123]|Background)$: {type: array, items: {type: number}, minItems: 3, maxItems: 3}
  positive:
    type: string
    description: a rule such as 'dab_mean > 0.2', or three thresholds as in 'dab_mean > 0.2 0.4 0.6'
  types:
    type: [string, array]
    description: >-
      none, the folder of a trained classifier, or names with their rules, as in
      '{T: CD3_cell_mean > 20, B: CD20_cell_mean > 15}'
  cell_um:
    type: number
    minimum: 0
    maximum: 15
    description: how many µm a nucleus is grown into its cell, from 0 to 15
  channel:
    type: string
    description: the name of the nuclear channel, or its index from 0
  artefacts:
    enum: [exclude, keep]
    description: exclude or keep
  device:
    enum: [auto, cpu, cuda]
    description: auto, cpu or cuda
  scheduler:
    type: string
    description: the address of a dask scheduler, such as tcp://node7:8786
  upgrade:
    enum: [redo, keep]
    description: redo or keep
