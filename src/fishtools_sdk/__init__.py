"""What a Fishtools plugin imports: declarations, markers and the protocols of what the host supplies."""

from ._application import Application, CleanupFailed, Refusal, Run, RunResult
from ._errors import ActionError
from ._markers import Inject, LiteralOnly, LoggedByName, Schema, Secret
from ._plugin import Environment, Plugin, Preset
from ._process import Capture, ProcessOutput, ProcessResult
from ._supplied import ActionUse, ResolvedEnvironment, Scope, Step, Ui, WorkflowView
from ._version import __version__

__all__ = [
    "ActionError",
    "ActionUse",
    "Application",
    "Capture",
    "CleanupFailed",
    "Environment",
    "Inject",
    "LiteralOnly",
    "LoggedByName",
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
    "WorkflowView",
    "__version__",
]
