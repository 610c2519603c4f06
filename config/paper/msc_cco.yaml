# MSC-CCO as Wu et al. describe it (section 4.2), with ECO's values where they refer to those.
# The scale search is MSC-DCF's, with three scales where ECO has five.
tracker: msc_cco
window: {side: 208, context: 4.62, warp: 0, prior: 0, momentum: 0}
size: {method: search}
presence: {enabled: false}
glance: {frames: 0}
parts: {weight: 0}
features: [shallow, deep, hog]
reliable_channels: 58
channels: {shallow: 14, deep: 24, hog: 10}
separate_deep: false
augment: false
fine: {sigma: 0.0833, rate: 0.0094}
bandwidth: 52
flat_window: 0
penalty: 0.01
penalty_floor: 0.01
memory: 50
sample_every: 1
first_iterations: 150
projection_steps: 10
solve_every: 6
iterations: 5
newton_steps: 5
