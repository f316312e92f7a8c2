"""The plugin object, and the limit that its actions share."""

from fishtools_sdk import Plugin, __version__

# The host refuses a larger output, so reading any further would be wasted.
MAX_OUTPUT_BYTES = 16 * 1024 * 1024

plugin = Plugin(
    "std",
    version=__version__,
    description="Everyday actions: run programs and scripts, read and write files, print, wait and fail.",
)
