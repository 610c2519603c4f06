# An upright box in 0-based pixels of the image as it was received.
# Pixel (0, 0) covers the box (0, 0, 1, 1). A box may reach past the image's edge.
float64 x
float64 y
float64 width
float64 height
