# A recipe for a GPU, which trains a smaller network than the shipped one: see docs/training.md.
# It has not been run to its end, so its accuracy is unmeasured.
network: {backbone: mobilenetv3_pruned, compact_heads: true}
samples: {context: [2.7, 4.0], strays: 0.08}
augment:
  strong_light: 0.15
  channel_shuffle: 0.2
  bars: 0.3
  neighbor: 0.2
  distractor: 0.3
  scenery: 0.3
  spin: 0.12
  quarter_turn: 0.1
loss: {cell_classifier: 0.5, distillation: 2}
optimizer: {rate: 0.004, backbone_rate: 0.001, backbone_stages: 2, relative_backbone_steps: true}
steps: 10000
batch: 128
checkpoint_every: 2000
validation_batches: 12
