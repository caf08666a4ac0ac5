"""All that runs a model. `local.LocalModel` is the way in; it is not imported here because it loads torch."""

from .interface import Reply, Request

__all__ = ["Reply", "Request"]
