# HCF as Dey describes it (Algorithm 1), with none of this project's additions.
# The paper gives the numbers of particles and no other value: docs/hcf.md says where these are from.
tracker: hcf
window: {side: 160, context: 4.0, warp: 0, prior: 0, momentum: 0}
size: {method: none}
presence: {enabled: false}
glance: {frames: 0}
particles:
  first: 3000
  second: 400
  third: 100
  spread: 0.1
  size_spread: 0.01
  diffusion: 0.05
  size_diffusion: 0.005
  divide_by_diffusion: true  # Step 7.
  accumulate: false  # Eq. 2.
  estimate: best  # Step 8.
map: {binary: true, template_share: 0, tuning_crops: 8, tuning_steps: 20}
color: {learned: false, cells: 3, sigma: 0.1, rate: 0.02}
hog: {learned: false, cells: 8, sigma: 0.03, rate: 0.02}
