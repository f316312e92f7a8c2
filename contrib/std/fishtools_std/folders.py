"""Actions on whole files and folders. Their work is in other modules, which a run imports only if it calls them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from fishtools_sdk import Schema, Step
from fishtools_sdk.files import Destination

from .declaration import plugin
from .outputs import Copied, Digests

Links = Literal["check", "keep", "follow"]


class Removed(TypedDict):
    removed: bool


class RealPath(TypedDict):
    """Where a path leads.

    Attributes:
        path: The absolute path, with no link in it.
        inside: Whether it is `folder` or lies below it.
    """

    path: Annotated[str, Schema(format="path")]
    inside: bool


@plugin.action(examples=[{"source": "out/model", "destination": "/models/v2"}])
def copy(
    source: Path,
    destination: Destination,
    step: Step,
    exclude: Sequence[str] = (),
    overwrite: bool = False,
    links: Links = "check",
) -> Copied:
    """Copy a file or a folder.

    Each file appears whole, with its permissions and its time. One that it replaces is opened to no one new.

    Args:
        source: The file or folder.
        destination: The copy's own path. A file goes inside it if it is a folder or ends in a slash.
        exclude: Patterns of files and whole folders to leave out, as for `glob`.
        overwrite: Whether to replace files that differ. Otherwise they fail the step before anything is copied.
        links: `check` copies links, but fails on one that would dangle. `keep` allows those, and `follow` copies
            what each link leads to.
    """
    from .copying import copy_tree

    return copy_tree(source, destination, exclude, overwrite, links, step)


# The path is text, since a Path would have lost the "/" that an empty name leaves at its end.
@plugin.action(examples=[{"path": "out/tmp", "recursive": True}])
def remove(
    path: Annotated[str, Schema(minLength=1, pattern="^[^\\x00]*$")], step: Step, recursive: bool = False
) -> Removed:
    """Delete a file, a link or a folder.

    One that is not there is no error.

    Args:
        path: What to delete, ending in its name. A link is deleted, never what it leads to.
        recursive: Whether to delete a folder that is not empty.
    """
    from .copying import remove_path

    return {"removed": remove_path(path, recursive, step)}


@plugin.action(read_only=True, tags=["symlink"], examples=[{"path": "backups", "folder": "data"}])
def real_path(path: Path, folder: Path | None = None) -> RealPath:
    """Follow the links in a path.

    Args:
        path: Any path. It need not exist.
        folder: A folder that the path may lie in, by whatever name.
    """
    from .trees import is_inside, real

    return {"path": str(real(path)), "inside": folder is not None and is_inside(path, folder)}


@plugin.action(read_only=True, tags=["integrity", "verify"], examples=[{"path": "dist/app.tar.gz"}])
def checksum(
    path: Path,
    step: Step,
    algorithm: Literal["sha256", "sha512", "sha1", "md5"] = "sha256",
    expected: str | None = None,
    exclude: Sequence[str] = (),
) -> Digests:
    """Compute the checksum of a file, or of every file in a folder.

    Args:
        path: The file or folder. A link to a file counts as that file.
        algorithm: The hash function.
        expected: The step fails unless `digest` is this.
        exclude: Patterns of files and whole folders to leave out, as for `glob`.
    """
    from .hashing import digests_of

    return digests_of(path, algorithm, expected, exclude, step)


@plugin.action(examples=[{"source": "dist", "path": "out/app.tar.gz", "prefix": "app"}])
def archive(
    source: Path,
    path: Destination,
    step: Step,
    prefix: str = "",
    exclude: Sequence[str] = (),
    overwrite: bool = False,
    links: Links = "check",
) -> Copied:
    """Pack a file or a folder into a zip or tar archive.

    It keeps permissions, times, links and empty folders, and appears whole or not at all.

    Args:
        source: The file, or the folder whose content to pack.
        path: The archive. Its name ends in .zip, .tar, .tar.gz, .tgz, .tar.xz or .tar.bz2.
        prefix: A folder to put everything in, inside the archive.
        exclude: Patterns of files and whole folders to leave out, as for `glob`.
        overwrite: Whether to replace an archive that is there.
        links: `check` stores links, but fails on one to something that the archive lacks. `keep` allows those, and
            `follow` stores what each link leads to.
    """
    from .packing import pack

    return pack(source, path, prefix, exclude, overwrite, links, step)


@plugin.action(examples=[{"path": "app.tar.gz", "destination": "releases/app"}])
def extract(
    path: Path,
    destination: Path,
    step: Step,
    outside_links: bool = False,
    encoding: str = "utf-8",
    trial: bool = False,
) -> Copied:
    """Unpack a zip or tar archive into a new or empty folder.

    Nothing appears until all is unpacked, and nothing is written outside the folder.

    Args:
        path: The archive.
        destination: A folder that is not there yet, or is empty.
        outside_links: Whether to allow links that lead out of the folder.
        encoding: That of the names in a zip which does not say, such as gbk.
        trial: Whether only to test the archive: it is unpacked on the destination's disk, and nothing is kept.
    """
    from .unpacking import unpack

    return unpack(path, destination, outside_links, encoding, trial, step)
