model:
  mpp: 0.5
  halo_px: 16
  gamma: 0.5
  topology:
    image_channels: 1
    width: 32
    hidden: [32, 64, 96, 64]
    couplings: [[1, 2], [2, 2], [2, 2], [1, 1]]
    map_channels: 3
  thresholds: {prominence: 0.5}
licence: CC BY 4.0
data:
  - {manifest: dsb2018/train/manifest.csv, share: 0.24, validation: 8}
  - manifest: intestine/train/manifest.csv
    share: 0.28
    validation: [E2F3A_E2F8_mouse1, E2F4_EdU_mouse2, E2F8_pH3_mouse1]
  - {manifest: bitdepth/train/manifest.csv, share: 0.14, validation: [heart]}
  - {manifest: kromp/train/manifest.csv, share: 0.18, validation: [Neuroblastoma_Tumor_touch_imprint]}
  - {manifest: tnbc/train/manifest.csv, share: 0.06, hematoxylin: true}
  - {manifest: nuinsseg/train/manifest.csv, share: 0.1, hematoxylin: true, complete: false}
  - {manifest: slides/test3-DAPI-2-(387).ndpi, share: 0.015, annotations: no-nuclei/test3-DAPI-2-(387).geojson}
  - {manifest: monuseg/train/manifest.csv, share: 0, hematoxylin: true, only: {paper_split: val}}
augmentation: {zoom: 1.6, fade: 0.3, paste: 0.25, litter: 0.1}
steps: 100000
validations: 2
batch: 8
patch_px: 128
compiled: true
