"""The built-in scene as a recording."""

from dsnet_tracker.io.recordings import ABSENT_BOX, RecordedFrame, Recording, index_to_stamp
from dsnet_tracker.io.video import DEFAULT_FRAME_RATE
from dsnet_tracker.simulation.odometry import compute_camera_pose, compute_demo_viewpoint
from dsnet_tracker.simulation.scene import Scene, Viewpoint, demo_things

MIN_VISIBLE_FRACTION = 0.5
"""The scene's target counts as absent when its visible fraction is below this."""


def make_scene_recording(
    frame_count: int, size: tuple[int, int] = (640, 480), moving_camera: bool = False
) -> Recording:
    """Return the built-in scene with depth, odometry and exact ground truth.

    Args:
        size: Image width and height in pixels.
        moving_camera: Whether the camera drives and pans, or stands at the origin.
    """
    scene = Scene(*size)

    def render_frame(index: int) -> RecordedFrame:
        seconds = index / DEFAULT_FRAME_RATE
        viewpoint = compute_demo_viewpoint(seconds) if moving_camera else Viewpoint()
        rendered = scene.render(demo_things(seconds), viewpoint)
        is_visible = rendered.visible >= MIN_VISIBLE_FRACTION
        return RecordedFrame(
            index_to_stamp(index),
            lambda: rendered.image,
            scene.camera,
            lambda: rendered.depth,
            rendered.box if is_visible else ABSENT_BOX,
            rendered.position if is_visible else None,
            camera_pose=compute_camera_pose(viewpoint),
        )

    frames = map(render_frame, range(frame_count))
    return Recording("scene", frames, DEFAULT_FRAME_RATE, frame_count)
