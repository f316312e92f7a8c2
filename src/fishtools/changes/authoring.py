"""For plugin authors: a new plugin's files, and its wheel."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from string import Template

from fishtools_sdk import Plugin, __version__
from fishtools_sdk._errors import DeclarationError
from fishtools_sdk.files import work_folder
from fishtools_sdk.words import phrase

from ..errors import Failure, Refused, problem, refusal
from ..files import replace_file
from ..install import official
from ..install.bundle import refuse_if_read_only
from ..install.catalog import Catalog
from ..install.uv import Uv
from ..manifest import Manifest
from .scaffolding import write_new

_TEMPLATES = Path(__file__).with_name("plugin_template")
_LONGEST_ID = 100


def new_plugin(id: str, folder: Path) -> list[Path]:
    """Write a working plugin into a folder that is new or empty."""
    refuse_if_read_only()
    try:
        Plugin(id)
    except DeclarationError as error:
        raise refusal("scaffold.plugin-id", "{reason}", reason=str(error)) from None
    words = re.findall(r"[a-z0-9]+", id.lower())
    if not words or len(id) > _LONGEST_ID:
        raise refusal(
            "scaffold.plugin-id-form",
            "A plugin's id needs a letter or a digit, and has {limit} characters at most",
            limit=_LONGEST_ID,
        )
    if "_".join(words) in (*official.BUILT_IN, *official.OPTIONAL, "sdk", "workflows"):
        raise refusal(
            "scaffold.reserved", 'The name "{id}" belongs to Fishtools', id=id, hint="Choose another."
        )
    if folder.exists() and (not folder.is_dir() or any(path.name[0] != "." for path in folder.iterdir())):
        raise Refused(
            problem(
                "scaffold.exists", "already exists", hint="Choose another name, or a folder with --dir."
            ).at(str(folder))
        )
    module = "_".join(["fishtools", *words])
    values = {
        "id": id,
        "module": module,
        "distribution": module.replace("_", "-"),
        "service": "-".join(words) + ".guest_book",
        "sdk": __version__,
    }
    names = {
        "pyproject.toml": "pyproject.toml",
        f"src/{module}/__init__.py": "plugin.py",
        f"tests/test_{'_'.join(words)}.py": "test_plugin.py",
        "README.md": "README.md",
        ".gitignore": "gitignore",
    }
    texts = {
        name: Template((_TEMPLATES / f"{source}.in").read_text("utf-8")) for name, source in names.items()
    }
    return [
        folder / name
        for name, text in texts.items()
        if write_new(folder / name, text.substitute(values).encode())
    ]


def build_plugin(folder: Path, out: Path, catalog: Catalog, uv: Uv) -> Path:
    """Build a wheel, try it as a user would get it, and put its manifest inside. `catalog` has its neighbours."""
    from ..install.adding import describe_checked, fetch
    from ..install.building import with_manifest
    from ..install.distributions import normal, parse_requirement
    from ..install.lock_update import LockUpdate
    from ..install.store import Store

    refuse_if_read_only()
    if not (folder / "pyproject.toml").is_file():
        hint = phrase('Name the plugin\'s folder, or start one with "fst plugin new NAME".')
        raise Refused(problem("build.no-pyproject", "has no pyproject.toml", hint=hint).at(str(folder)))
    try:
        with work_folder(Path(tempfile.gettempdir())) as scratch:
            store = Store(scratch / "packages")
            store.folder.mkdir()
            wheel = uv.build_wheel(folder, scratch / "built")
            built = fetch(str(wheel), scratch, store, scratch, uv)
            locked, origin = built.locked, built.origin
            # The project's plugins stand in for packages of their names, which no index need have.
            asked = {normal(parse_requirement(text).name) for text in locked.requirements}
            needed = [id for id, plugin in catalog.lock.plugins.items() if plugin.distribution in asked]
            others = catalog.lock.subset(needed).plugins
            lock = LockUpdate(store, catalog.lock, uv, catalog.libraries).lock(
                others | {f'"{locked.distribution}"': locked}
            )
            libraries = store.library_folder(lock) if lock.libraries else None
            manifest = describe_checked(catalog, origin, libraries)
            home = Path(origin.site, *origin.module.split("."))
            _refuse_gaps(manifest, locked.version, home if home.is_dir() else home.parent)
            out.mkdir(parents=True, exist_ok=True)
            replace_file(out / wheel.name, with_manifest(wheel, manifest.json))
    except (Failure, OSError) as error:
        raise refusal(
            "build.failed", "{folder} was not built: {error}", folder=folder, error=str(error)
        ) from None
    return out / wheel.name


def _refuse_gaps(manifest: Manifest, version: str, home: Path) -> None:
    from packaging.utils import canonicalize_version

    if canonicalize_version(manifest.version) != canonicalize_version(version):
        raise Failure(
            phrase(
                "its Plugin has the version {version}, and its package {version2}. Make them equal",
                version=manifest.version,
                version2=version,
            )
        )
    bundled = [place for item in manifest.all_environments for place in (item.bundled or {}).values()]
    for name in (*manifest.resources, *manifest.templates, *map("/".join, bundled)):
        if not (home / name).exists():
            raise Failure(
                phrase(
                    'it declares "{name}", which is not in the wheel. Put it beside the plugin\'s module',
                    name=name,
                )
            )
