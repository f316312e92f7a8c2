"""What fst itself puts into the app, run and step containers. Plugins' services get their slots beside it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from dependency_injector import containers, providers

from ..cancellation import Grace
from ..host.containers import Containers, constant, slot
from ..manifest import APP_SERVICE

if TYPE_CHECKING:
    from ..process.service import Processes


def _processes(grace: Grace, interrupted: Callable[[], bool]) -> Processes:
    from ..process.service import Processes

    return Processes(grace, interrupted)


class AppContainer(containers.DeclarativeContainer):
    # The project's `timeouts`, from which services take their deadlines.
    config = providers.Configuration()
    application: Any = providers.Dependency()


class RunContainer(containers.DeclarativeContainer):
    """A run gives the dependencies. The resources are made at their first use, and closed by the run."""

    context: Any = providers.Dependency()
    plan: Any = providers.Dependency()
    plugins: Any = providers.Dependency()
    # A higher room has this class, so a run gives it with its first `runOn`.
    dispatcher_class: Any = providers.Dependency()

    processes = providers.Resource(_processes, context.provided.grace, context.provided.is_interrupted)
    dispatcher: Any = providers.Resource(operator.call, dispatcher_class, context, plan, plugins)


class StepContainer(containers.DeclarativeContainer):
    """It holds only the services that last for one call."""


def new_containers(objects: Mapping[str, object]) -> Containers:
    """`objects` stand for services, by name: the application, and fakes."""
    app = AppContainer()
    for name, value in objects.items():
        if name == APP_SERVICE:
            app.application.set_default(constant(value))
            slot(app, name).override(app.application)
        else:
            slot(app, name).override(constant(value))
    return Containers(app, RunContainer(), StepContainer())
