# DSNet as Wu et al. train it (sections 3.1, 3.2 and 5), for ILSVRC VID:
#   dsnet-tracker train ILSVRC2015/Data/VID/train --config config/paper/train.yaml --output DIR
# The box head and the target map, which the paper lacks, are trained beside it. With the backbone
# frozen they share no trained weight with DSNet.
network:
  backbone: resnet18  # In place of VGG-M.
  deep_branch: transposed
samples:  # The triplets of CFCF, in MSC-DCF's window.
  side: 208
  context: [2.65, 2.65]
  warp: [1, 1]
  frame_gap: 10
  shift: 0.5
  both_ways: false
  size_jitter: 0.125  # Not in the paper. It changes the search crop alone, and the box head needs it.
  parts: 0
augment: {blur: 0, light: 0, grey: 0, cover: 0, scenery: 0, bend: 0, mirror: 0}
loss:
  regularization: 0.01
  separate_branches: false
  shallow_sigma: 0.1
  confined: false
  ranking: 0
optimizer:
  name: sgd
  # The paper's 1e-5 and 5e-4 go with the plain sum of Eq. 1. The loss here is that sum over the
  # labels' energy, 16 × π × (0.1 × 52 / 2.65)² = 194, so these give like steps.
  rate: 1.94e-3
  weight_decay: 2.6e-6
  backbone_rate: 0  # The paper does not say whether its backbone is trained.
batch: 16
steps: 48275  # 200 epochs, taken as one triplet from each of the 3,862 videos.
held_apart: 0.125  # The paper's share: 555 of 4,417.
mixed_precision: false
