
from typing import Annotated, Any
from fishtools_sdk import *
import scales
plugin = Plugin("weigh", version="1.0", )

@plugin.action
async def versions() -> dict[str, Any]:
    """Give the versions in use."""
    return {"plugin": "1.0", "library": scales.VERSION}
