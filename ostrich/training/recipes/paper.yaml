model:
  mpp: 0.5
  topology: {image_channels: 3, width: 32, hidden: [32, 64, 64], couplings: [[1, 2], [2, 2], [2, 2]]}
  thresholds: {min_score: 0.5}
licence: CC BY-NC-SA 4.0
data:
  - {manifest: monuseg/train/manifest.csv, only: {paper_split: train}, share: 1, use: images}
  - {manifest: monuseg/train/manifest.csv, only: {paper_split: train}, share: 1, use: maps}
  - {manifest: monuseg/train/manifest.csv, only: {paper_split: val}, share: 0}
unpaired: {}
augmentation: {zoom: 1.2, edge: 0.05, fade: 0.1, dab: 0, grey: 0, blur: 0.15, jpeg: 0.15}
steps: 1600
batch: 6
patch_px: 96
learning_rate: 0.002
validations: 8
choose_by: dice
patience: 5
