import pytest

pytestmark = pytest.mark.anyio

GREET = """
title: Greet somebody
inputs:
  type: object
  required: [name]
  properties:
    name: {type: string}
    times: {type: integer, default: 1}
steps:
  - {id: keep, action: "std:set", with: {value: folded-away}}
  - {id: say, action: "std:print", with: {message: {$format: "Hello, {inputs.name}"}}}
outputs:
  rows: [{host: alpha, load: 1}, {host: beta, load: 20}]
"""


async def test_the_first_screen_says_what_there_is_and_what_it_takes_and_gives(folder):
    folder.workflow("greet", GREET)
    async with folder.opened() as user:
        await user.sees("greet Greet somebody", "std:print", "name text required", "Gives", "rows list")
        await user.press(*"/con", "tab")
        assert user.bench.home.box.value == "/config "
        await user.sees("sql")


async def test_a_run_shows_rows_and_prints_and_folds_the_rest(folder):
    folder.workflow("greet", GREET)
    async with folder.opened() as user:
        await user.enter("/run greet name=[b]世界[/b]")
        await user.sees("succeeded keep std:set", "Hello, [b]世界[/b]", "host load", "beta 20")
        assert "folded-away" not in user.screen
        await user.press(*"/he", "ctrl+o", "pageup")
        await user.sees("Runs, with details", "/help", "greet succeeded")
        assert user.bench.home.box.value == "/he"
        await user.press("escape", "pageup")
        await user.sees("folded-away")


async def test_inputs_are_asked_in_a_form_with_errors_beside_the_field(folder):
    folder.workflow("greet", GREET)
    async with folder.opened() as user:
        await user.enter("/run greet")
        await user.press("r")
        await user.sees("This is required.", "Fill in what is marked")
        await user.press("enter", *"Ada", "enter", "down", "enter", *"many", "enter")
        await user.sees("must be a whole number")
        await user.press("escape", "r")
        await user.sees("Hello, Ada")


async def test_a_nested_failure_is_told_once(folder):
    folder.workflow("inner", 'steps: [{id: boom, action: "std:fail", with: {message: out of cheese}}]')
    folder.workflow("outer", "steps: [{id: group, parallel: {steps: [{id: call, workflow: ./inner.yaml}]}}]")
    async with folder.opened() as user:
        await user.enter("/run outer")
        await user.sees("outer failed", "failed group/call/boom std:fail")
        assert user.screen.count("out of cheese") == 1


async def test_plain_text_finds_and_runs_nothing_unasked(folder):
    folder.workflow("tidy", 'title: Sweep the attic\nsteps: [{id: a, action: "std:set", with: {value: 1}}]')
    async with folder.opened() as user:
        await user.enter("swep attic")
        await user.sees("Run tidy", "It takes no inputs")
        assert user.project.runs() == []
        await user.press("enter")
        await user.sees("tidy succeeded")


async def test_a_mistake_gets_a_suggestion(folder):
    folder.workflow("bad", 'steps: [{id: a, action: "std:prnt"}]')
    async with folder.opened() as user:
        await user.enter("/plugns")
        await user.sees('Did you mean "/plugins"?')
        await user.press("escape")
        await user.enter("/run bad")
        await user.sees("workflows/bad.yaml:3", 'Did you mean "std:print"?')


async def test_a_broken_project_file_is_shown_and_not_fatal(folder):
    async with folder.opened() as user:
        (folder.root / "fishtools.yaml").write_text("plugns: {}\n")
        await user.enter("/plugins")
        await user.sees("fishtools.yaml:1")
