"""The errors that a user can act on. Each message is one line that names the cause."""


class EarwitnessError(Exception):
    """Bad input, settings or surroundings, as opposed to a bug."""


class AudioError(EarwitnessError, ValueError):
    """Audio that can't be judged."""


class BundleError(EarwitnessError):
    """A model that is missing, damaged or mismatched."""
