# The recipe of the shipped model, for a directory of videos followed by a directory of stills.
# All other settings are at their defaults: see docs/settings.md.
mix: [1, 3]
# Trackers' settings are tuned and their confidence is fitted on these, so the model never sees them.
validation_videos:
  - davis2016-bmx-trees
  - davis2016-breakdance
  - davis2016-drift-chicane
  - davis2016-libby
  - davis2016-motocross-jump
  - davis2016-soapbox
  - davis2017-crossing
  - davis2017-dancing
  - davis2017-dog-gooses
  - davis2017-dogs-jump
  - davis2017-india
  - davis2017-judo
  - davis2017-mallard-fly
  - davis2017-rallye
  - davis2017-rollerblade
  - davis2017-schoolgirls
  - dtb70-Animal3
  - dtb70-BMX3
  - tinytlp-CarChase1
  - tinytlp-Mohiniyattam
  - uav123-group1
  - uav123-wakeboard4
  - uav123-wakeboard5
  - vot2015-bag
  - vot2015-ball1
  - vot2015-birds2
  - vot2015-blanket
  - vot2015-book
  - vot2015-butterfly
  - vot2015-crossing
  - vot2015-fernando
  - vot2015-fish2
  - vot2015-godfather
  - vot2015-graduate
  - vot2015-gymnastics3
  - vot2015-handball2
  - vot2015-iceskater1
  - vot2015-marching
  - vot2015-racing
  - vot2015-sheep
  - vot2015-tunnel
  - vot2015-wiper
