# `he` on the openly licensed sets alone. The others only judge it.
like: he
licence: CC BY 4.0
data:
  - manifest: tnbc/train/manifest.csv
    share: 0.36
    validation: [patient03, patient10]
  - manifest: nuinsseg/train/manifest.csv
    share: 0.42
    complete: false
    validation: [human_cardia, human_melanoma, human_rectum, mouse_spleen]
  - manifest: brca-m2c/train/manifest.csv
    share: 0.2
    validation: [TCGA-A7-A13E, TCGA-A7-A26E, TCGA-A7-A4SC, TCGA-A8-A06O, TCGA-A8-A079, TCGA-A8-A081, TCGA-A8-A0A1, TCGA-AC-A2FE]
  - {manifest: slides/CMU-1-Small-Region.svs, share: 0.012, annotations: no-nuclei/CMU-1-Small-Region.geojson}
  - {manifest: slides/ihc-jpeg2000.svs, share: 0.012, annotations: no-nuclei/ihc-jpeg2000.geojson}
  - {manifest: monuseg/train/manifest.csv, share: 0, only: {paper_split: train}}
  - {manifest: epcam/validation/manifest.csv, share: 0}
  - {manifest: glioblastoma/validation/manifest.csv, share: 0}
augmentation: {paste: 0.3, dab: 0.3, litter: 0.1}
loss: {teacher: 0, types: 2}
learning_rate: 0.004
