"""The package's exception types. Each message is one line that names the cause."""


class DSNetError(Exception):
    """Base class of the errors that invalid input or configuration can cause."""


class InputError(DSNetError, ValueError):
    """An image, box, file or message cannot be used."""


class SettingsError(DSNetError, ValueError):
    """A setting is unknown, or its value is not allowed."""


class ModelError(DSNetError, ValueError):
    """A model or checkpoint file is missing, corrupt or of another kind."""


class DeviceError(DSNetError, RuntimeError):
    """The requested compute device is unavailable."""


class NotInitializedError(DSNetError, RuntimeError):
    """`update` was called before `init`."""
