"""The errors that a user can mend. Any other exception is a bug."""


class RstrayError(Exception):
    """Base class. The message is one line that names the cause and, if known, the remedy."""


class DocumentError(RstrayError, ValueError):
    """One document is bad; the others can go on."""


class UsageError(RstrayError, ValueError):
    """A setting or a path is wrong, so nothing can run."""


class ModelError(RstrayError):
    """A model is missing, damaged or needs something that is not installed."""


class StorageError(RstrayError):
    """A disk or S3 failed or refused."""
