# The published size: 7.271 million parameters in all, on 256 × 256 patches at 40×. It needs a GPU.
model:
  mpp: 0.25
  topology:
    image_channels: 3
    width: 48
    hidden: [372, 372, 376]
    couplings: [[2, 2], [2, 2], [2, 2]]
    squeeze: quadrants
  thresholds: {min_score: 0.5}
licence: CC BY-NC-SA 4.0
data:
  - {manifest: monuseg/train/manifest.csv, only: {paper_split: train}, share: 1, use: images}
  - {manifest: monuseg/train/manifest.csv, only: {paper_split: train}, share: 1, use: maps}
  - {manifest: monuseg/train/manifest.csv, only: {paper_split: val}, share: 0}
unpaired: {embedding: 8, hidden: 120, learning_rate: 0.0004}
augmentation: {zoom: 1.2, edge: 0.05, fade: 0.1, dab: 0, grey: 0, blur: 0.15, jpeg: 0.15}
steps: 30000
batch: 8
patch_px: 256
learning_rate: 0.001
validations: 30
choose_by: dice
patience: 5
