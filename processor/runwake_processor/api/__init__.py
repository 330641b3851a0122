"""The HTTP API and the web page."""

from runwake_processor.api.serving import serving

__all__ = ["serving"]
