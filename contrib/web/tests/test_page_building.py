"""The whole language is built with forms, and means what the manual's files mean."""

from playwright.sync_api import expect
from tests.support.building import meaning, write_models
from tests.support.page import add, choose, field, name_it, pick, press, row, select, type_in


def new_workflow(web, visit):
    write_models(web.root)
    page = visit()
    press(page, "New workflow")
    name_it(page, "built", "Create")
    return page


def add_named(page, holder, name):
    press(page, f"Add: {holder}")
    name_it(page, name)


def add_picked(page, holder, name):
    press(page, f"Add: {holder}")
    choose(page, name)


def add_found(page, words, label):
    page.get_by_label("Find a step to add").fill(words)
    add(page, label, label)
    page.get_by_label("Find a step to add").clear()


def complete(page, typed, label):
    page.keyboard.type(typed)
    expect(page.locator('.completion[aria-selected="true"] code')).to_have_text(label)
    page.keyboard.press("Enter")


def key_in(page, path, text):
    field(page, path).locator("input, textarea").press_sequentially(text)
    page.keyboard.press("Tab")


def expression(page, path, text):
    pick(page, path, "An expression…")
    name_it(page, text)


def save(page):
    expect(page.locator(".chip.error")).to_have_count(0)
    press(page, "Save")
    expect(page.get_by_text("unsaved")).to_have_count(0)


def test_the_manuals_deploy_is_built_with_forms(web, visit):
    page = new_workflow(web, visit)
    add_named(page, "Inputs", "version")
    add_named(page, "Inputs", "group")
    type_in(page, "inputs.properties.group.default", "prod")

    add(page, "std:ask", "ask")
    field(page, "with.message").locator("input").click()
    complete(page, "Deploy ${{ inputs.v", "version")
    complete(page, " }} to ${{ inputs.g", "group")
    page.keyboard.type(" }}?")
    add(page, "ssh:hosts", "hosts")
    pick(page, "with.pattern", "inputs.group")
    type_in(page, "id", "fleet")
    expect(row(page, "fleet")).to_be_visible()

    add_found(page, "for each", "loop")
    pick(page, "foreach.items", "steps.fleet.output.hosts")
    type_in(page, "foreach.label", "item.name")
    type_in(page, "foreach.batch", "2")
    add_picked(page, "Defaults", "ssh")
    add_picked(page, "ssh", "connection")
    pick(page, "defaults.ssh.connection", "item.name")
    add_picked(page, "ssh", "sudo")
    pick(page, "defaults.ssh.sudo", "true")

    select(page, "loop/steps")
    add(page, "ssh:write", "write")
    expect(field(page, "with.sudo").locator("input")).to_have_attribute("placeholder", "true (from defaults)")
    type_in(page, "with.path", "/etc/app.conf")
    pick(page, "with.template", "./app.conf.j2")
    pick(page, "with.values", "item.vars")
    type_in(page, "with.mode", "0640")
    add(page, "ssh:shell", "shell")
    type_in(page, "with.script", "switch-release ${{ inputs.version }}")
    add_found(page, "rollback", "undo")
    add(page, "ssh:shell", "shell2")
    type_in(page, "with.script", "switch-release --previous")
    select(page, "shell")
    add(page, "http:request", "request")
    key_in(page, "with.url", "http://${{ item.address }}:8080/health")
    expression(page, "until", "output.body.version == inputs.version")
    press(page, "Set up: Retry")
    type_in(page, "retry.attempts", "10")
    type_in(page, "retry.delay", "2s")
    save(page)
    assert meaning(web.app, "built") == meaning(web.app, "deploy")


def test_the_rest_of_the_language_is_built_with_forms_and_run_with_arguments(web, visit):
    page = new_workflow(web, visit)
    add_named(page, "Vars", "names")
    expression(page, "vars.names", "[word.upper() for word in run.args]")
    press(page, "Set up: Lock")
    type_in(page, "lock.name", "nightly")

    add(page, "std:ask", "ask")
    type_in(page, "with.message", "Go on?")
    add_named(page, "fields", "count")
    pick(page, "with.fields.count", "A mapping")
    pick(page, "with.fields.count.type", "integer")
    type_in(page, "with.fields.count.default", "2")

    add(page, "loop", "loop")
    pick(page, "foreach.items", "vars.names")
    type_in(page, "foreach.maxFailures", "20%")
    pick(page, "foreach.where", "item")
    type_in(page, "foreach.where.right", "A")
    select(page, "loop/steps")
    add(page, "std:shell", "shell")
    type_in(page, "with.script", "echo ${{ item }}")
    pick(page, "cache", "A mapping")
    type_in(page, "cache.sources", "in.txt")
    add_picked(page, "Hold", "std.lock")
    type_in(page, "hold.std.lock.name", "disk")
    select(page, "loop")
    add_named(page, "Outputs", "said")
    pick(page, "outputs.said", "steps.shell.output.stdout")
    select(page, "")
    add_named(page, "Outputs", "first")
    expression(page, "outputs.first", "steps.loop.output[0]")
    save(page)
    assert meaning(web.app, "built") == meaning(web.app, "rest")

    press(page, "Run")
    press(page, "Add: Arguments")
    type_in(page, "$args.0", "a")
    press(page, "Start")
    press(page, "Answer")
    expect(row(page, "")).to_have_attribute("data-status", "succeeded")
    [run] = web.ask("GET", "runs")
    assert web.app.watching.values(run["runId"])["output"] == {"first": {"said": "A\n"}}
