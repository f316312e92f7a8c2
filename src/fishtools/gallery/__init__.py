"""Templates to start a workflow from, and finding the right workflow, template or action."""

from .gallery import Gallery

__all__ = ["Gallery"]
