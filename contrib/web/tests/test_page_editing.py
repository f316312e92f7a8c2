import json
import re

import pytest
from playwright.sync_api import expect
from tests.support.cli import fst_json
from tests.support.page import add, choose, field, name_it, pick, press, row, select, type_in


def drag(page, source, target, *, above):
    source.drag_to(row(page, target), target_position={"x": 200, "y": 6 if above else 30})


def expect_steps(page, *ids):
    expect(page.locator(".steps .step strong")).to_have_text(["Workflow", *ids])


def test_workflow_built_with_the_mouse_gives_the_same_result_as_fst_run(web, visit):
    page = visit()
    press(page, "New workflow")
    name_it(page, "built", "Create")
    add(page, "std:set", "set")
    pick(page, "with.value", "Ask for it at the start")
    expect(field(page, "with.value")).to_contain_text("inputs.value")

    add(page, "parallel", "parallel")
    select(page, "parallel/steps")
    add(page, "std:sleep", "sleep")
    type_in(page, "with.seconds", "0.1")
    add(page, "std:print", "print")
    pick(page, "with.message", "Text with values in it…")
    page.locator("dialog.modal").locator("input, textarea").fill("Got ")
    press(page, "Insert a value")
    choose(page, "steps.set.output.value")
    press(page, "Apply")
    press(page, "Add: After")
    choose(page, "sleep")
    expect(row(page, "print")).to_contain_text("after sleep")

    select(page, "parallel")
    add(page, "branch", "branch")
    pick(page, "branch.condition", "steps.set.output.value")
    pick(page, "branch.condition.op", "is more than")
    type_in(page, "branch.condition.right", "5")
    drag(page, page.locator(".entry", has_text="End the run"), "branch/else", above=False)
    type_in(page, "stop.reason", "Too small")

    select(page, "")
    press(page, "Add: Outputs")
    name_it(page, "kept")
    pick(page, "outputs.kept", "steps.set.output.value")
    expect(field(page, "outputs.kept")).to_contain_text("steps.set.output.value")
    expect(page.locator(".chip.error")).to_have_count(0)

    drag(page, row(page, "set"), "/finally", above=True)
    expect_steps(page, "parallel", "sleep", "print", "branch", "stop", "set")
    expect(page.locator(".steps .invalid strong")).to_have_text(["print", "branch"])
    press(page, "Run")
    expect(field(page, "with.message").get_by_role("alert")).to_contain_text("set")
    assert web.ask("GET", "runs") == []
    drag(page, row(page, "set"), "parallel", above=True)
    expect_steps(page, "set", "parallel", "sleep", "print", "branch", "stop")
    expect(page.locator(".chip.error")).to_have_count(0)

    press(page, "Run")
    page.get_by_role("dialog").get_by_label("value", exact=True).fill("7")
    press(page, "Start")
    expect(row(page, "")).to_have_attribute("data-status", "succeeded")
    expect(row(page, "stop")).to_have_attribute("data-status", "skipped")
    page.get_by_role("link", name="Timeline and log").click()
    expect(page.locator('[data-section="output"]')).to_have_text("Outputkept7")
    expect(page.locator(".log .message")).to_have_text(["Got 7"])
    page.get_by_role("tab", name="Graph").click()
    expect(page.locator(".edge")).to_have_attribute("data-edge", "sleep print")

    def essence(result):
        return result["output"], [
            (step["callPath"], step["status"], step["output"]) for step in result["steps"]
        ]

    press(page, "More")
    with page.expect_download() as download:
        choose(page, "Download result.json")
    from_page = json.loads(download.value.path().read_bytes())
    assert essence(from_page) == essence(fst_json("run", "built", "-i", "value=7", cwd=web.root))


def test_draft_survives_a_reload_and_saving_keeps_comments(web, visit):
    text = "schemaVersion: 1\nid: kept\nsteps:\n  # Why\n"
    text += "  - id: say\n    action: std:print\n    with:\n      message: Old\n"
    file = web.write("workflows/kept.yaml", text)
    page = visit("workflows/kept")
    select(page, "say")
    field(page, "with.message").locator("input").fill("Half typed")
    page.reload()
    draft = web.ask("POST", "drafts", {"kind": "workflow", "name": "kept"})["draft"]
    select(page, "say")
    expect(field(page, "with.message").locator("input")).to_have_value("Half typed")
    assert (file.read_text(), web.ask("GET", f"drafts/{draft}")["dirty"]) == (text, True)
    page.keyboard.press("Control+s")
    expect(page.get_by_text("unsaved")).to_have_count(0)
    assert file.read_text() == text.replace("Old", "Half typed")


@pytest.mark.parametrize("by_keys", [False, True])
def test_a_step_that_arrives_late_leaves_the_keys_to_the_box_that_is_being_typed_in(web, visit, by_keys):
    page = visit("workflows/hello")
    held = []
    page.route("**/apply", lambda route: held.append(route))
    search = page.get_by_label("Find a step to add")
    with page.expect_request("**/apply"):
        search.press_sequentially("loop\n") if by_keys else press(page, "Add loop")
    search.clear()
    search.press_sequentially("std:")
    held[0].continue_()
    expect(field(page, "foreach.items")).to_be_visible()
    page.keyboard.type("sleep")
    expect(search).to_have_value("std:sleep")


def test_steps_are_added_moved_removed_and_run_by_keyboard_alone(web, visit):
    page = visit("workflows/hello")
    page.get_by_label("Find a step to add").focus()
    page.keyboard.type("std:sleep\n")
    expect_steps(page, "say", "sleep")
    page.get_by_role("listbox", name="Steps").focus()
    for keys, steps in (
        ("Alt+ArrowUp", ["sleep", "say"]),
        ("Delete", ["say"]),
        ("Control+z", ["sleep", "say"]),
    ):
        page.keyboard.press(keys)
        expect_steps(page, *steps)
    for key in ("Home", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator(".inspector h2")).to_have_text("sleep")
    seconds = field(page, "with.seconds").locator("input")
    for _ in range(10):
        if not seconds.evaluate("input => input === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.type("0.01")
    page.keyboard.press("Control+Enter")
    expect(row(page, "")).to_have_attribute("data-status", "succeeded")
    assert web.ask("GET", "runs/last/values", step="sleep")["input"] == {"seconds": 0.01}


def test_refused_text_stays_in_its_field_and_blocks_the_run(web, visit):
    page = visit("workflows/hello", tolerated="422")
    select(page, "say")
    type_in(page, "id", "not an id")
    expect(field(page, "id").get_by_role("alert")).to_be_visible()
    press(page, "Run")
    expect(page.locator(".toast")).to_contain_text("not accepted")
    expect(field(page, "id").locator("input")).to_have_value("not an id")
    assert web.ask("GET", "runs") == []


SHORT = """\
inputs:
  names: { type: array, items: string, default: [ada] }
steps:
  # One for each name.
  - foreach: inputs.names
    defaults: { std: { parse: text } }
    steps:
      - run: echo ${{ item }}  # greets
      - std:print: done
"""


def test_short_file_is_edited_in_its_own_spelling_and_run(web, visit):
    def choose_step(label):
        page.locator(".steps .step strong").get_by_text(label, exact=True).click()
        expect(page.locator(".inspector h2")).to_have_text(label)

    path = web.write("workflows/short.yaml", SHORT)
    page = visit("workflows/short")
    expect_steps(page, "group.1", "shell.1", "print.1")
    choose_step("shell.1")
    expect(field(page, "with.parse")).to_contain_text("text (from defaults)")
    type_in(page, "with.script", "echo ${{ item.uper() }}")
    expect(field(page, "with.script").get_by_role("alert")).to_contain_text("upper")
    type_in(page, "with.script", "echo ${{ item.upper() }}")

    choose_step("print.1")
    pick(page, "with.message", "An expression…")
    press(page, "Insert a value")
    choose(page, "steps.shell.output.value")
    press(page, "Apply")
    expect(field(page, "with.message").locator("input")).to_have_value("${{ steps.shell.output.value }}")
    choose_step("group.1")
    type_in(page, "foreach.items", 'inputs.names + ["bo"]')
    expect(page.locator(".steps .options")).to_have_text(['for each of inputs.names + ["bo"]'])

    press(page, "Run")
    press(page, "Start")
    expect(page.locator('.steps .step[data-status="succeeded"] strong')).to_contain_text(["group.1"])
    page.get_by_role("link", name="Timeline and log").click()
    expect(page.locator(".log .message")).to_have_text(["ADA", "ADA", "BO", "BO"])
    assert path.read_text() == (
        SHORT.replace(": inputs.names", ': inputs.names + ["bo"]')
        .replace("- run: echo ${{ item }}", "- id: shell\n        run: echo ${{ item.upper() }}")
        .replace("done", "${{ steps.shell.output.value }}")
    )


def step_named(page, label):
    return page.locator(".steps .step").filter(has=page.locator("strong").get_by_text(label, exact=True))


def test_step_inside_a_foreach_shows_the_item_in_which_it_failed_or_else_the_last(web, visit):
    web.write(
        "workflows/loop.yaml",
        """
        steps:
          - foreach: [a, b, c]
            allowFailure: true
            steps:
              - std:print: at ${{ item }}
              - run: test ${{ item }} != b
        """,
    )
    web.run("loop")
    page = visit("workflows/loop")
    expect(step_named(page, "shell.1")).to_have_attribute("data-status", "failed")
    expect(step_named(page, "print.1")).to_have_attribute("data-status", "succeeded")
    step_named(page, "print.1").click()
    expect(page.locator(".inspector h2")).to_have_text("print.1")
    page.locator(".inspector").get_by_text("Result", exact=True).click()
    expect(page.locator(".inspector")).to_contain_text("group.1[2]/print.1")
    expect(page.locator(".result .print")).to_have_text("at c")


def test_step_without_an_id_keeps_its_whole_name_and_its_own_result_when_it_is_renumbered(web, visit):
    web.write("workflows/two.yaml", f"steps:\n  - run: echo {'long ' * 40}\n  - run: exit 1\n")
    web.run("two")
    page = visit("workflows/two")
    first = step_named(page, "shell.1")
    expect(first).to_have_attribute("data-status", "succeeded")
    assert first.locator("strong").evaluate("name => name.scrollWidth === name.clientWidth")
    first.click()
    expect(page.locator(".inspector h2")).to_have_text("shell.1")
    press(page, "Remove (Delete)")
    expect(first).to_contain_text("exit 1")
    expect(first).to_have_attribute("data-status", "failed")


def test_file_that_changed_on_disk_is_not_overwritten_and_the_draft_can_be_rescued(web, visit):
    page = visit("workflows/hello", tolerated="422")
    type_in(page, "title", "Mine")
    expect(page.get_by_role("heading", level=1)).to_have_text("Mine")
    web.workflow("hello", title="Theirs")
    press(page, "Save")
    expect(page.locator(".toast")).to_contain_text("has changed on disk")
    for entry, id in (("Duplicate", "rescued"), ("Rename", "renamed")):
        press(page, "More")
        choose(page, f"{entry}…")
        name_it(page, id, entry)
        expect(page.locator(".facts")).to_have_text(f"workflows/{id}.json")
    assert {entry["id"]: entry["title"] for entry in web.ask("GET", "workflows")} == {
        "hello": "Theirs",
        "renamed": "Mine",
    }
    press(page, "More")
    choose(page, "Delete…")
    press(page, "Delete")
    expect(page.locator("a.name")).to_have_text(["Theirs"])


def test_search_leads_to_a_template_and_runs_nothing(web, visit):
    page = visit()
    page.keyboard.press("/")
    page.get_by_role("combobox").fill("bakup a folder")
    choose(page, "backup-folder")
    expect(page.locator("dialog .source")).to_contain_text("title: Back up a folder")
    name_it(page, "nightly", "Create workflow")
    expect(page).to_have_url(re.compile("nightly.yaml$"))
    expect(page.locator(".steps .step").nth(2)).to_be_visible()
    assert web.ask("GET", "runs") == []


def test_long_workflow_draws_only_the_rows_in_sight(web, visit):
    web.workflow("long", *({"id": f"s{n}", "action": "std:set", "with": {"value": n}} for n in range(1000)))
    page = visit("workflows/long")
    select(page, "s0")
    for key in ("End", "ArrowUp"):
        page.keyboard.press(key)
    expect(row(page, "s999")).to_be_in_viewport()
    expect(field(page, "with.value").locator("input")).to_have_value("999")
    assert page.locator(".steps .row").count() < 50
    type_in(page, "with.value", "")
    expect(row(page, "s999")).to_contain_text("1 problem")
