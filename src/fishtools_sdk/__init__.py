"""What a Fishtools plugin imports: declarations, markers and the protocols of what the host supplies."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import ActionError, CleanupFailed, Refusal
from ._markers import AsText, Inject, LiteralOnly, LoggedByName, Schema, Secret
from ._plugin import Environment, Plugin, Preset
from ._process import Capture, ProcessOutput, ProcessResult
from ._supplied import ActionUse, Hold, ResolvedEnvironment, Scope, Step, Ui, WorkflowView
from ._version import __version__
from ._volatile import Volatile

if TYPE_CHECKING:
    from ._application import (
        Application,
        Configured,
        Editor,
        Facilities,
        Gallery,
        MaintenanceMode,
        Packer,
        Run,
        RunResult,
        Watching,
    )
    from .executors import Executor

__all__ = [
    "ActionError",
    "ActionUse",
    "Application",
    "AsText",
    "Capture",
    "CleanupFailed",
    "Configured",
    "Editor",
    "Environment",
    "Executor",
    "Facilities",
    "Gallery",
    "Hold",
    "Inject",
    "LiteralOnly",
    "LoggedByName",
    "MaintenanceMode",
    "Packer",
    "Plugin",
    "Preset",
    "ProcessOutput",
    "ProcessResult",
    "Refusal",
    "ResolvedEnvironment",
    "Run",
    "RunResult",
    "Schema",
    "Scope",
    "Secret",
    "Step",
    "Ui",
    "Volatile",
    "Watching",
    "WorkflowView",
    "__version__",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The protocols of the application and of executors are imported on demand, since few runs use them.
        if name not in __all__:
            raise AttributeError(f"module 'fishtools_sdk' has no attribute {name!r}")
        return getattr(import_module(".executors" if name == "Executor" else "._application", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
