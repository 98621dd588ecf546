model:
  mpp: 0.5
  halo_px: 16
  topology:
    image_channels: 3
    width: 32
    hidden: [32, 64, 96, 64]
    couplings: [[1, 2], [2, 2], [2, 2], [1, 1]]
    map_channels: 3
  thresholds: {prominence: 0.5}
licence: CC BY-NC-SA 4.0
data:
  - manifest: monuseg/train/manifest.csv
    share: 0.29
    validation: [TCGA-49-4488, TCGA-A7-A13E, TCGA-B0-5711, TCGA-G9-6363, TCGA-NH-A8F7]
  - manifest: consep/train/manifest.csv
    share: 0.26
    validation: [train_3, train_8, train_13, train_19, train_24]
  - manifest: tnbc/train/manifest.csv
    share: 0.08
    validation: [patient03, patient10]
  - manifest: nuinsseg/train/manifest.csv
    share: 0.14
    complete: false
    validation: [human_cardia, human_melanoma, human_rectum, mouse_spleen]
  - manifest: brca-m2c/train/manifest.csv
    share: 0.14
    validation: [TCGA-A7-A13E, TCGA-A7-A26E, TCGA-A7-A4SC, TCGA-A8-A06O, TCGA-A8-A079, TCGA-A8-A081, TCGA-A8-A0A1, TCGA-AC-A2FE]
  - {manifest: bcdata/train/manifest.csv, share: 0.04, complete: false, validation: 4}
  - {manifest: monusac/train/manifest.csv, share: 0.03, use: types}
  - {manifest: slides/CMU-1-Small-Region.svs, share: 0.012, annotations: no-nuclei/CMU-1-Small-Region.geojson}
  - {manifest: slides/ihc-jpeg2000.svs, share: 0.012, annotations: no-nuclei/ihc-jpeg2000.geojson}
  - {manifest: epcam/validation/manifest.csv, share: 0}
  - {manifest: glioblastoma/validation/manifest.csv, share: 0}
augmentation: {paste: 0.15, dab: 0.3, litter: 0.1}
loss: {teacher: 0.5, types: 6}
learning_rate: 0.003
steps: 100000
validations: 2
batch: 8
patch_px: 128
compiled: true
