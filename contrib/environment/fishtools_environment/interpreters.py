"""Chooses the target's Python, and asks it about itself."""

import contextlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import attrs
from packaging.utils import NormalizedName, canonicalize_name

from fishtools_sdk.words import joined, listed, phrase

from .install_advice import InstallAdvice
from .observations import Candidate, Fact, Package, Python
from .probing import Prober, TimedOut, Unavailable, fact_of, read_if_there, together
from .system import probe_command

SCRIPTS = ("target/identify.py", "target/list_packages.py", "target/try_import.py")
_PYTHON_NAME = re.compile(r"python(3(\.\d+)?)?" + (r"\.exe" if sys.platform == "win32" else ""), re.I)
_IMPORTS_AT_ONCE = 16
_NAME_ONE = phrase("Name the interpreter in python.interpreter, as a path or a name on PATH.")
_NAME_ANOTHER = phrase("Install that Python, or name another in python.interpreter.")


@attrs.frozen
class Interpreter:
    """All that the checks need of one Python. `packages` and `imports` count only if `fact` is available."""

    fact: Fact
    python: Python
    pip: Fact
    markers: dict[str, str] = attrs.Factory(dict)
    packages: dict[NormalizedName, dict[str, Any]] | Fact = attrs.Factory(dict)
    imports: dict[str, Fact] = attrs.Factory(dict)
    advice: InstallAdvice = attrs.Factory(InstallAdvice)


class _Trial(NamedTuple):
    path: str
    identity: dict[str, Any]
    failure: Unavailable | None


async def probe_python(quick: Prober, slow: Prober, name: str | None, modules: Iterable[str]) -> Interpreter:
    trials: list[_Trial] = []
    try:
        if name:
            chosen = await _try(quick, await quick.find(name))
            if chosen.failure:
                raise chosen.failure
        else:
            paths = await quick.look(
                phrase("The search for Python"), lambda: _pythons_in(quick.search_path())
            )
            trials = _distinct(await together(_try(quick, path) for path in paths))
            chosen = _only(trials, quick)
    except Unavailable as error:
        fact = attrs.evolve(error.fact, fix=error.fact.fix or (_NAME_ANOTHER if name else _NAME_ONE))
        python = Python(fact.status, fact.observed, candidates=tuple(map(_candidate, trials)))
        return Interpreter(fact, python, pip=fact)
    return await _examine(slow, chosen, list(dict.fromkeys(modules)), tuple(map(_candidate, trials)))


def _pythons_in(folders: list[str]) -> list[str]:
    """Links to one file count once per folder: in another folder, such a link may be a venv."""
    found: dict[tuple[str, str], str] = {}
    for folder in folders:
        with contextlib.suppress(OSError):
            for name in sorted(filter(_PYTHON_NAME.fullmatch, os.listdir(folder))):
                if os.path.isfile(path := os.path.join(folder, name)):
                    # One program stands behind all of a version manager's shims.
                    file = name if _is_shim(path) else os.path.realpath(path)
                    found.setdefault((os.path.realpath(folder), file), path)
    return list(found.values())


def _is_shim(path: str) -> bool:
    return Path(path).parent.name == "shims"


async def _try(prober: Prober, path: str) -> _Trial:
    try:
        identity = await _ask(prober, path, "identify")
    except Unavailable as error:
        return _Trial(path, {}, error)
    identity["version"] = ".".join(map(str, identity["release"]))
    if identity["release"] < [3, 6]:
        observed = phrase(
            "{path} is Python {version}, and 3.6 is the oldest that can be checked",
            path=path,
            version=identity["version"],
        )
        return _Trial(
            path, identity, Unavailable("unsupported", observed, f"{path} -V", phrase("Use a newer Python."))
        )
    # What a shim runs depends on the current folder, which a later step may change.
    return _Trial(identity["executable"] if _is_shim(path) else path, identity, None)


def _distinct(trials: list[_Trial]) -> list[_Trial]:
    first: dict[object, _Trial] = {}
    for trial in trials:
        key = tuple(trial.identity.get(name) for name in ("real_prefix", "version", "abi"))
        first.setdefault(key if trial.identity else trial.path, trial)
    return list(first.values())


def _only(trials: list[_Trial], prober: Prober) -> _Trial:
    # An interpreter that did not answer in time may well be the one that is meant.
    rivals = [trial for trial in trials if not trial.failure or isinstance(trial.failure, TimedOut)]
    if len(rivals) > 1:
        paths = listed(
            phrase(
                "{text} ({note})", text=trial.path, note=trial.identity.get("version", phrase("no answer"))
            )
            for trial in rivals
        )
        observed = phrase(
            "PATH holds {count} different interpreters, and none was chosen: {paths}",
            count=len(rivals),
            paths=paths,
        )
        raise Unavailable("error", observed, f"PATH={os.pathsep.join(prober.search_path())}")
    if not trials:
        fix = phrase("Install Python 3. If it is there, but not on PATH: {name_one}", name_one=_NAME_ONE)
        raise Unavailable(
            "not_found", phrase("no Python is on PATH"), f"PATH={os.pathsep.join(prober.search_path())}", fix
        )
    chosen = (rivals or trials)[0]
    if chosen.failure:
        raise chosen.failure
    if chosen.identity["venv"] and chosen.identity["real_prefix"] == os.path.realpath(sys.prefix):
        observed = phrase(
            "the only Python on PATH is in fst's own virtual environment: {path}", path=chosen.path
        )
        raise Unavailable(
            "not_found", observed, phrase("{field} is {value}", field="sys.prefix", value=sys.prefix)
        )
    return chosen


def _candidate(trial: _Trial) -> Candidate:
    problem = trial.failure.fact.observed if trial.failure else None
    return Candidate(trial.path, trial.identity.get("version"), trial.identity.get("prefix"), problem)


async def _ask(prober: Prober, executable: str, script: str, *arguments: str) -> dict[str, Any]:
    """The answer comes in a file, since start-up hooks and imports print what they like."""
    shown = f'{executable} -c "import {arguments[0]}"' if arguments else f"{executable} {script}.py"
    with tempfile.TemporaryDirectory(prefix="fst-environment-", ignore_cleanup_errors=True) as folder:
        result = Path(folder, "result.json")
        argv = [executable, str(Path(__file__).with_name("target") / f"{script}.py"), str(result), *arguments]
        answer = await prober.run(argv, shown=shown, env={"PYTHONDONTWRITEBYTECODE": "1"})
        try:
            return dict(json.loads(read_if_there(result)))
        except ValueError:
            how = (
                phrase("signal {number}", number=-answer.exit_code)
                if answer.exit_code < 0
                else phrase("status {code}", code=answer.exit_code)
            )
            observed = phrase(
                "{executable} ended with {how} before it answered: {message}",
                executable=executable,
                how=how,
                message=answer.message,
            )
            fix = phrase(
                "Run it by hand to see the whole error, and repair that installation or use another."
            )
            raise Unavailable("error", observed, answer.transcript, fix) from None


async def _examine(
    prober: Prober, chosen: _Trial, modules: list[str], candidates: tuple[Candidate, ...]
) -> Interpreter:
    path, identity, _ = chosen
    listing: dict[str, Any] = {}
    slots = anyio.Semaphore(_IMPORTS_AT_ONCE)

    async def list_packages() -> Fact:
        listing.update(await _ask(prober, path, "list_packages"))
        return _pip(path, listing)

    async def try_import(module: str) -> Fact:
        async with slots:
            return _import(path, module, await _ask(prober, path, "try_import", module))

    probes = [list_packages(), probe_command(prober, "uv"), *map(try_import, modules)]
    pip, uv, *imports = await together(map(fact_of, probes))
    advice = InstallAdvice(
        path,
        has_pip=pip.status == "available",
        has_ensurepip=identity["ensurepip"],
        has_uv=uv.status == "available",
        externally_managed=identity["externally_managed"] and not identity["venv"],
    )
    if pip.status == "not_found":
        pip = attrs.evolve(pip, fix=advice.for_requirement("pip"))
    fact = Fact(
        "available",
        phrase("{version} at {path}", version=identity["version"], path=path),
        f"{path} -V",
        version=identity["version"],
    )
    # Where a name is installed twice, the first on sys.path is the one that gets imported.
    installed = {canonicalize_name(one["name"]): one for one in reversed(listing.get("packages", []))}
    packages = [
        Package(one["name"], one["version"], one.get("location"), one.get("installer"))
        for _, one in sorted(installed.items())
    ]
    python = Python(
        "available",
        joined(" ", ["Python", fact.observed]),
        executable=path,
        version=fact.version,
        implementation=identity["markers"]["platform_python_implementation"],
        prefix=identity["prefix"],
        venv=identity["venv"],
        pip=pip.version,
        detail="none" if not listing else "reduced" if "why_reduced" in listing else "full",
        detail_note=_why_reduced(listing) if listing else pip.observed,
        packages=tuple(packages),
        candidates=candidates,
    )
    by_module = dict(zip(modules, imports, strict=True))
    return Interpreter(
        fact, python, pip, identity["markers"], installed if listing else pip, by_module, advice
    )


def _why_reduced(listing: dict[str, Any]) -> str:
    match listing.get("why_reduced"):
        case "old":
            return phrase("pip {version} has no inspect command", version=listing["pip_listed"])
        case "absent":
            return phrase("this Python has no pip")
        case "failed":
            return phrase(
                "pip inspect failed: {reason}",
                reason=listing["inspect_error"] or phrase("its report cannot be read"),
            )
    return ""


def _pip(path: str, listing: dict[str, Any]) -> Fact:
    command = f"{path} -m pip --version"
    if version := listing["pip"]:
        return Fact("available", version, command, version=version)
    evidence = f"$ {command}\n{listing['pip_error']}"
    if listing["pip_listed"]:
        return Fact(
            "error",
            phrase("pip does not run: {pip_error}", pip_error=listing["pip_error"]),
            evidence,
            phrase("Reinstall pip."),
        )
    return Fact("not_found", phrase("this Python has no pip"), evidence)


def _import(path: str, module: str, outcome: dict[str, Any]) -> Fact:
    command = f'{path} -c "import {module}"'
    if outcome["status"] == "available":
        return Fact(
            "available",
            phrase("imported from {place}", place=outcome["place"] or phrase("the interpreter itself")),
            command,
        )
    fix = (
        phrase("Install the package that provides {module} for {path}.", module=module, path=path)
        if outcome["status"] == "not_found"
        else phrase(
            "{module} is there but does not load. Supply what the error names, or reinstall it.",
            module=module,
        )
    )
    evidence = f"$ {command}\n{outcome['traceback'][-2000:].rstrip()}"
    return Fact(outcome["status"], " ".join(outcome["message"].split())[:400], evidence, fix)
