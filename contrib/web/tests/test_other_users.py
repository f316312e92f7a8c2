import os
import re

from playwright.sync_api import expect
from tests.support.users import User, needs_root


@needs_root
def test_the_history_says_which_runs_are_another_users(tmp_path, browser):
    tmp_path.chmod(0o755)
    (project := tmp_path / "project").mkdir()
    os.chown(project, 61001, 61001)
    User(0, project).fst("call", "std:set", "-i", "value=1")
    with User(61001, project).in_background("web", "--port", "0") as says, browser.new_page() as page:
        page.goto(re.search(r"http\S+", says("#token="))[0])
        page.get_by_role("link", name="Runs", exact=True).click()
        expect(page.get_by_text("1 run is not shown: private to root.")).to_be_visible(timeout=30_000)
        expect(page.get_by_text("No runs yet")).to_have_count(0)
