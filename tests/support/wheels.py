"""Real wheels, written without a build backend."""

import base64
import hashlib
import textwrap
import zipfile


def write_wheel(folder, name, version, files, requires=(), entry_point=None):
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        **files,
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {text}" for text in requires), ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    if entry_point:
        files[f"{info}/entry_points.txt"] = f"[fishtools.plugins]\nplugin = {entry_point}\n"
    folder.mkdir(parents=True, exist_ok=True)
    path, record = folder / f"{stem}-py3-none-any.whl", ""
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, data := text.encode())
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"{file},sha256={digest},{len(data)}\n"
        wheel.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
    return path


def library_wheel(folder, name, version, requires=()):
    """Its module has `VERSION`, and so has the submodule `late`."""
    code = f'VERSION = "{version}"\n'
    return write_wheel(
        folder, name, version, {f"{name}/__init__.py": code, f"{name}/late.py": code}, requires
    )


def plugin_code(id, version="1.0", library=None, options="", more=""):
    """A plugin whose action `versions` gives its own version, and that of its library."""
    return f'''
from typing import Annotated, Any
from fishtools_sdk import *
{f"import {library}" if library else ""}
plugin = Plugin("{id}", version="{version}", {options})

@plugin.action
async def versions() -> dict[str, Any]:
    """Give the versions in use."""
    return {{"plugin": "{version}", "library": {f"{library}.VERSION" if library else None}}}
''' + textwrap.dedent(more)


def plugin_wheel(folder, id, version="1.0", requires=(), files=None, **code):
    module = f"fst_{id}"
    files = {f"{module}/__init__.py": plugin_code(id, version, **code), **(files or {})}
    return write_wheel(folder, f"fst-{id}", version, files, requires, f"{module}:plugin")
