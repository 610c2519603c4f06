# MSC-DCF as Wu et al. describe it (section 4.1), with DCFNet's values where they refer to those.
tracker: msc_dcf
window: {side: 208, context: 2.65, warp: 1, prior: 0, momentum: 0}
size: {method: search}
presence: {enabled: false}
parts: {weight: 0}
glance: {frames: 0}
reliable_channels: 50
separate_deep: false
confined: false
regularization: 1.0e-4
sample_every: 1
fine: {sigma: 0.1, rate: 0.012}
