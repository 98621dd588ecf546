like: he
model:
  mpp: 0.5
  halo_px: 16
  topology: {image_channels: 3, blocks: [2, 2, 1], decoder: [32, 64, 96]}
  thresholds: {prominence: 0.5}
pretrained: resnet18.a1_in1k
loss: {teacher: 0, types: 6}
steps: 100000
batch: 6
patch_px: 96
learning_rate: 0.003
