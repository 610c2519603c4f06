"""The compiled networks and the calibration that all targets of one tracker share."""

from pathlib import Path
from typing import NamedTuple

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.models.identity_format import DEFAULT_IDENTITY_WEIGHTS
from dsnet_tracker.models.tensor_files import read_description
from dsnet_tracker.trackers.engine import TrackingEngine
from dsnet_tracker.trackers.presence.confidence import ConfidenceFeatures
from dsnet_tracker.trackers.presence.identity_embedder import IdentityEmbedder
from dsnet_tracker.trackers.settings import TrackerSettings

CALIBRATION_KEY = "confidence_weights"
"""In a model's description: for each tracker's name, each confidence feature's weight."""
_UNCALIBRATED_WEIGHTS = {
    "msc_dcf": ConfidenceFeatures(0.23, -0.6, 0.9, -1.88, 0.35, -1.26, -1.34, -0.63, -0.53, 2.3),
    "msc_cco": ConfidenceFeatures(0.2, -0.74, 0.96, -2.09, 0.72, -0.89, -1.31, -0.83, -1.03, 1.68),
    "hcf": ConfidenceFeatures(0.16, -0.52, 2.18, -1.71, 0.26, -1.25, -1.13, -0.88, -1.44, 3.68),
}
"""For a model that stores no calibration. They were fitted for a model of the default recipe."""


class TrackerComponents(NamedTuple):
    """It holds no state of a target."""

    settings: TrackerSettings
    engine: TrackingEngine
    embedder: IdentityEmbedder | None
    """None if the identity check is disabled."""
    confidence_weights: ConfidenceFeatures


def load_components(
    name: str, settings: TrackerSettings, engine: TrackingEngine, model_path: Path
) -> TrackerComponents:
    """Add the identity network and the calibration to the `engine` of the tracker `name`."""
    embedder = None
    if settings.presence.enabled and settings.identity.enabled:
        identity_path = Path(settings.identity.weights or DEFAULT_IDENTITY_WEIGHTS)
        embedder = IdentityEmbedder(identity_path, engine.device, engine.threads)
    weights = ConfidenceFeatures(*settings.presence.weights)
    if not any(weights):
        weights = read_calibration(model_path, name)
    return TrackerComponents(settings, engine, embedder, weights)


def read_calibration(model_path: Path, name: str) -> ConfidenceFeatures:
    """Return the confidence's weights for the tracker `name` with this model."""
    try:
        stored = read_description(model_path, "model").get(CALIBRATION_KEY, {}).get(name)
        if stored is None:
            return _UNCALIBRATED_WEIGHTS[name]
        return ConfidenceFeatures(**{feature: float(stored[feature]) for feature in stored})
    except (AttributeError, TypeError) as error:
        raise ModelError(f"{model_path} has an invalid calibration for {name}: {error}") from None
