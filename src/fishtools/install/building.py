"""The manifest that a wheel ships, in its .dist-info folder."""

from __future__ import annotations

import csv
import io
import json
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fishtools_sdk.words import phrase

from ..errors import Failure
from .describe import manifest_file_text
from .distributions import record_hash
from .official import MANIFEST_FILE

if TYPE_CHECKING:
    from fishtools_sdk._manifest import ManifestJson


def shipped_manifest(site: Path) -> ManifestJson | None:
    """The manifest of the wheel which is unpacked in `site`."""
    for path in site.glob(f"*.dist-info/{MANIFEST_FILE}"):
        try:
            return cast("ManifestJson", dict(json.loads(path.read_bytes())))
        except (ValueError, TypeError):
            raise Failure(
                phrase(
                    'its {manifest_file} is damaged. Build it again with "fst plugin build"',
                    manifest_file=MANIFEST_FILE,
                )
            ) from None
    return None


def with_manifest(wheel: Path, manifest: ManifestJson) -> bytes:
    """A wheel's content with the manifest added, and entered in its RECORD."""
    file = wheel.with_name(MANIFEST_FILE)
    file.write_text(manifest_file_text(manifest), "utf-8", newline="\n")
    content = io.BytesIO()
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(content, "w") as new:
        record = next(
            item for item in old.infolist() if item.filename.partition(".dist-info/")[2] == "RECORD"
        )
        added = zipfile.ZipInfo(record.filename.removesuffix("RECORD") + MANIFEST_FILE, record.date_time)
        added.external_attr = record.external_attr
        row = io.StringIO()
        csv.writer(row, lineterminator="\n").writerow(
            [added.filename, record_hash(file), file.stat().st_size]
        )
        rows = row.getvalue().encode() + old.read(record)
        for item in old.infolist():
            if item is not record:
                new.writestr(item, old.read(item))
        new.writestr(added, file.read_bytes(), zipfile.ZIP_DEFLATED)
        new.writestr(record, rows)
    return content.getvalue()
