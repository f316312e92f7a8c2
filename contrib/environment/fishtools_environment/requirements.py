"""What can be asked of a machine, in a step's inputs and in an action's metadata alike."""

from pathlib import Path
from typing import Annotated, Literal

import attrs

from fishtools_sdk import Schema

Vendor = Literal["ascend", "nvidia"]
Amount = Annotated[int, Schema(minimum=0)]


@attrs.frozen
class PythonNeeds:
    """What the target's Python must offer.

    Attributes:
        interpreter: A path, or a name on PATH. Without it, PATH must hold exactly one Python.
        version: A range such as ">=3.10,<3.13", or a series such as "3.11".
        packages: Requirement strings, such as "torch>=2.1".
        imports: Modules to import, each in a process of its own.
        pip: Whether `python -m pip` must work, or a range of pip versions.
    """

    interpreter: str | None = None
    version: str | None = None
    packages: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    pip: bool | str = False


@attrs.frozen
class NpuNeeds:
    """The accelerators that must be there.

    Attributes:
        vendor: Whose accelerators. Without it, either will do.
        min_cards: How many cards must qualify.
        min_chips: How many chips must qualify. With neither count, every visible chip must.
        model: A whole model name, a pattern such as "910B?", or a list of them.
        min_free_memory_mb: Free memory on each chip.
        driver: A range of driver versions, such as ">=24.1.rc2".
        toolkit: A range of CANN or CUDA versions, such as ">=8.0.RC2".
        healthy: Whether each chip must report good health.
    """

    vendor: Vendor | None = None
    min_cards: Amount | None = None
    min_chips: Amount | None = None
    model: str | tuple[str, ...] | None = None
    min_free_memory_mb: Amount | None = None
    driver: str | None = None
    toolkit: str | None = None
    healthy: bool = False


@attrs.frozen
class SystemNeeds:
    """What the operating system and the machine must be.

    Attributes:
        os: linux, windows, macos or a distribution's id, such as ubuntu; or a list of them.
        os_version: A range of versions of the distribution, such as ">=22.04".
        architecture: Such as x86_64 or aarch64; or a list of them.
        kernel: A range of kernel versions.
        glibc: A range of glibc versions.
        min_memory_mb: Total memory, within any container limit.
        min_free_disk_mb: Free space at `disk_path`.
        disk_path: Where the space is needed. By default, where fst was started.
    """

    os: str | tuple[str, ...] | None = None
    os_version: str | None = None
    architecture: str | tuple[str, ...] | None = None
    kernel: str | None = None
    glibc: str | None = None
    min_memory_mb: Amount | None = None
    min_free_disk_mb: Amount | None = None
    disk_path: Path | None = None


@attrs.frozen
class Needs:
    python: PythonNeeds | None = None
    npu: NpuNeeds | None = None
    system: SystemNeeds | None = None
    commands: tuple[str, ...] = ()


def choices(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()
