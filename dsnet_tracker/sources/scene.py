"""The public import path of the built-in scene."""

from dsnet_tracker.simulation.scene import (
    PASSER_BY_LOOKS,
    PERSON_HEIGHT,
    Scene,
    Thing,
    Viewpoint,
    Wall,
    demo_things,
)

__all__ = ["PASSER_BY_LOOKS", "PERSON_HEIGHT", "Scene", "Thing", "Viewpoint", "Wall", "demo_things"]
