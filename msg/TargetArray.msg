# Every target in one image, under that image's stamp and frame.
# While no images come, the targets are LOST and the stamp is the node's own time.
std_msgs/Header header
uint32 image_width
uint32 image_height
# The id of the target on the pose topic, or 0 for none.
uint32 followed_id
Target[] targets
