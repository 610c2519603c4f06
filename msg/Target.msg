# One target in one image. Vectors are in the camera's optical frame: x right, y down, z forward.
# A field that its flag marks as absent holds NaN.

# Not in sight. The box is the last one seen.
uint8 LOST=0
# The box is the best guess, and may be wrong.
uint8 UNCERTAIN=1
# The box is on the target. Only now can there be a bearing, a pose or a velocity.
uint8 TRACKING=2

uint8 RANGE_NONE=0
uint8 RANGE_DEPTH=1
uint8 RANGE_SIZE=2

# From 1 up, and not used again while the node stays configured.
uint32 id
# The name or detector class given when the target was chosen. May be empty.
string label
uint8 state
# The probability, 0 to 1, that the box is on the target.
float64 confidence
Box box

bool has_bearing
# The unit vector toward the middle of the box.
geometry_msgs/Vector3 bearing

bool has_pose
# What the range was measured from. RANGE_NONE when there is no pose.
uint8 range_source
# Metres. The orientation is the line of sight (x away from the camera, z up), not the target's heading.
geometry_msgs/PoseWithCovariance pose

bool has_velocity
# Metres a second, relative to the camera. The angular part is not measured.
geometry_msgs/TwistWithCovariance velocity

# Why a tracked target has no pose, for people to read. Otherwise empty.
string note
