"""A workspace's settings, when a newer bundle opens it."""

import itertools
import random
import shutil

import pytest
from tests.pack.test_workspace import bundle_of
from tests.stored.test_format_1 import restore

from fishtools import Refused
from fishtools.documents import parse
from fishtools.documents.editing import REMOVE, edit_yaml
from fishtools.pack.workspace import open_workspace
from fishtools.schema.reading import untyped

STORE = ("plugins", "store", "config")


def packed(**config):
    """As pack writes it."""
    edits = [(("formatVersion",), 1), *[(STORE, config)] * bool(config), (("logs", "keepRuns"), None)]
    return edit_yaml(b"", "fishtools.yaml", edits).decode()


class Workspace:
    def __init__(self, folder, *, keeps_settings):
        self.root = folder / "work"
        self.file = self.root / "fishtools.yaml"
        self.earlier = self.root / ".fishtools/packed-settings.yaml"
        self._keeps_settings = keeps_settings
        self._bundles = (folder / f"bundle-{number}" for number in itertools.count())

    def open(self, settings, plugins=("store",), **options):
        """Returns the settings that it lists as left alone."""
        place, said = next(self._bundles), []
        self.bundle = bundle_of(place, {"a": place.name}, settings=settings, plugins=plugins, **options)
        open_workspace(self.bundle, str(self.root), said.append)
        if not self._keeps_settings:
            self.earlier.unlink(missing_ok=True)
        return [line.split()[3].removeprefix("plugins.store.config.") for line in said[1:]]

    def edit(self, **config):
        edits = [((*STORE, *key.split("__")), value) for key, value in config.items()]
        self.file.write_bytes(edit_yaml(self.file.read_bytes(), "fishtools.yaml", edits))

    @property
    def settings(self):
        return untyped(parse(self.file.read_bytes(), "fishtools.yaml"))

    @property
    def config(self):
        return self.settings.get("plugins", {}).get("store", {}).get("config", {})


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path, keeps_settings=True)


@pytest.fixture
def format_1(tmp_path):
    return Workspace(tmp_path, keeps_settings=False)


@pytest.mark.parametrize("kind", ["workspace", "format_1"])
def test_new_settings_arrive_among_the_users_edits_and_comments(request, kind):
    workspace = request.getfixturevalue(kind)
    workspace.open(packed(data="/srv/old", label="a", stale=1, version="3.10"))
    text = workspace.file.read_text().replace("label: a", "# Ours.\n      label: 'mine'  # see the wiki")
    workspace.file.write_text("# Site B\n" + text.replace("/srv/old", "/srv/old  # the big disk"))
    assert workspace.open(packed(data="/srv/new", added=["x"], label="a", version="3.20")) == ["label"]
    assert workspace.file.read_text() == (
        "# Site B\nformatVersion: 1\nplugins:\n  store:\n    config:\n"
        "      data: /srv/new  # the big disk\n      added: [x]\n"
        "      # Ours.\n      label: 'mine'  # see the wiki\n"
        '      version: "3.20"\nlogs:\n  keepRuns: null\n'
    )
    workspace.open(packed(data="/srv/third", label="a"))
    assert workspace.config == {"data": "/srv/third", "label": "mine"}


def test_what_both_sides_changed_stays_the_users_and_is_listed(workspace):
    workspace.open(packed(a=1, b=1, c=[1], d={"$env": "ONE"}, e=1))
    workspace.edit(a=5, b=REMOVE, c=[1, 5], d="mine", e=2)
    assert workspace.open(packed(a=2, b=2, c=[2], d={"$env": "TWO"}, e=2)) == ["a", "b", "c", "d"]
    assert workspace.config == {"a": 5, "c": [1, 5], "d": "mine", "e": 2}


def test_an_entry_that_one_side_removed_is_never_left_in_halves(workspace):
    job = {"workflow": "w", "every": "1h"}
    workspace.open(packed(jobs={"deleted": job, "edited": job, "dropped": job}))
    workspace.edit(jobs__deleted=REMOVE, jobs__edited__every="2h")
    workspace.open(packed(jobs={"deleted": job | {"catch_up": True}}))
    assert workspace.config == {"jobs": {"edited": {"workflow": "w", "every": "2h"}}}


def test_a_plugin_that_is_gone_takes_its_settings_along_unless_the_user_has_a_copy_of_it(workspace):
    workspace.open(packed(label="a"))
    workspace.file.write_text(workspace.file.read_text() + "# Mine\n")
    workspace.open(packed(), plugins=())
    assert "plugins" not in workspace.settings
    workspace.open(packed(label="a"))
    workspace.file.write_text(workspace.file.read_text().replace("  store:\n", "  store:\n    path: s.py\n"))
    workspace.open(packed(), plugins=())
    assert workspace.settings["plugins"] == {"store": {"path": "s.py", "config": {"label": "a"}}}


def test_a_faulty_project_file_stops_the_upgrade_until_it_is_mended(workspace):
    workspace.open(packed(data="old"))
    workspace.file.write_text((text := workspace.file.read_text()) + "plugin: {}\n")
    with pytest.raises(Refused, match=r"fishtools\.yaml:8"):
        workspace.open(packed(data="new"))
    assert (workspace.root / "workflows/a").read_text() == "bundle-0"
    workspace.file.write_text(text + "# Mended\n")
    workspace.open(packed(data="new"))
    assert workspace.config == {"data": "new"}


def test_a_read_only_bundle_in_between_does_not_turn_old_settings_into_edits(workspace):
    workspace.open(packed(data="old"))
    workspace.edit(label="mine")
    workspace.open(packed(data="new"), read_only=True)
    workspace.open(packed(data="new"))
    assert workspace.config == {"data": "new", "label": "mine"}


def test_the_stored_workspace_keeps_its_added_plugin_and_gets_the_new_settings(workspace):
    restore("workspace", workspace.root)
    weigh = workspace.settings["plugins"]["weigh"]
    workspace.open(packed(label="new"))
    assert workspace.settings == {
        "formatVersion": 1,
        "logs": {"keepRuns": None},
        "plugins": {"weigh": weigh, "store": {"config": {"label": "new"}}},
    }


def test_with_only_a_hash_the_one_setting_that_both_changed_stays_the_users(format_1):
    format_1.open(packed(label="a"))
    format_1.edit(label="mine")
    assert format_1.open(packed(label="b", data="new")) == ["label"]
    assert format_1.config == {"label": "mine", "data": "new"}


@pytest.mark.parametrize(("copied", "data"), [(0, "new"), (1, "old")])
def test_edits_that_cannot_be_worked_out_are_asked_about(format_1, tmp_path, copied, data):
    format_1.open(packed(data="old", label="a"))
    format_1.edit(label="mine")
    before = format_1.file.read_bytes()
    with pytest.raises(Refused, match=r"config\.data, plugins\.store\.config\.label, and the workspace"):
        format_1.open(packed(data="new", label="b"))
    assert format_1.file.read_bytes() == before
    shutil.copy(tmp_path / f"bundle-{copied}/config/fishtools.yaml", format_1.earlier)
    open_workspace(format_1.bundle, str(format_1.root))
    assert format_1.config == {"data": data, "label": "mine"}


@pytest.mark.parametrize("keeps_settings", [True, False])
def test_edits_to_different_keys_all_survive(tmp_path, keeps_settings):
    for seed in range(25):
        draw = random.Random(seed)
        workspace = Workspace(tmp_path / str(seed), keeps_settings=keeps_settings)
        values = [1, 2.5, "3.10", "a b", "/x", "", None, True, [1, "b"], {"$env": "V"}, "two\nlines\n"]
        old = {key: draw.choice(values) for key in "abcdef"}
        keys = draw.sample("abcdefgh", 6)
        mine, theirs = (
            {key: draw.choice([*values, REMOVE]) for key in some} for some in (keys[:3], keys[3:])
        )
        new, both = (
            {key: value for key, value in config.items() if value is not REMOVE}
            for config in (old | theirs, old | theirs | mine)
        )
        workspace.open(packed(**old))
        workspace.edit(**mine)
        workspace.open(packed(**new))
        assert workspace.config == both, seed
