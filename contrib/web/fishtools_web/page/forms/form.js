// The one form: of a step, of a workflow, of a run's inputs and of a plugin's settings.
/** @import {Field} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */
import { h, inputOf, render } from "../lib/dom.js";
import { icon } from "../ui/icons.js";
import { button, iconButton, notice } from "../ui/parts.js";
import { askAndApply, pickOption } from "./options.js";

/** @type {Record<string, string>} */
const BINDINGS = { ref: "link", format: "link", file: "file", env: "settings" };
const SECTIONS = ["with", "inputs", "outputs", "vars", "defaults"];
const NAME = { key: "name", prompt: "Its name", text: "", multiline: false, inserts: [] };

/** @param {Field} field */
const isContainer = ({ kind, mode }) => ["fixed", "unset"].includes(mode) && ["list", "object", "input"].includes(kind);

/** An item of a list, or a value under a name of the user's. Emptied, it stays. @param {Field} field */
const isEntry = (field) => field.movable || field.renamable;

/** These are always there, even while they are empty. @param {Draft} draft @param {Field} field */
const isSection = (draft, { depth, path }) =>
  draft.view.kind === "workflow" && depth === 0 && SECTIONS.includes(String(path[0]));

/** @param {Draft} draft @param {string} step @param {Field} field */
function textInput(draft, step, field) {
  const isSecret = field.kind === "secret";
  const value = draft.refused.get(JSON.stringify(field.path))?.text ?? field.text;
  const onchange = (/** @type {Event} */ event) => {
    const text = inputOf(event).value;
    draft.type(step, field.path, text, text === "" && field.removable && !isEntry(field));
  };
  return h(field.multiline ? "textarea" : "input", {
    // A new input once a secret is set, so that its text does not linger in the page.
    key: isSecret && field.mode,
    type: isSecret && "password",
    rows: field.multiline && Math.min(14, Math.max(3, value.split("\n").length)),
    class: field.mode === "expression" && "expression",
    inputmode: field.kind === "number" && field.mode !== "expression" && "decimal",
    placeholder:
      isSecret && field.mode === "fixed"
        ? "Set. Type to replace it"
        : field.default || (field.examples[0] && `e.g. ${field.examples[0]}`),
    autocomplete: isSecret ? "new-password" : "off",
    spellcheck: "false",
    "aria-label": field.label,
    value,
    onchange,
  });
}

/** @param {Draft} draft @param {string} step @param {Field} field */
function control(draft, step, field) {
  const onclick = (/** @type {Event} */ event) => pickOption(draft, step, field, event);
  const picker = iconButton("more", `Pick for ${field.label}`, onclick);
  const bound = BINDINGS[field.mode];
  const about = { type: "button", "aria-label": field.label, title: field.shown, onclick };
  if (bound) return h("button.value.bound", about, icon(bound), h("span.grow", {}, field.shown), icon("open"));
  if (isContainer(field)) {
    const operation = { op: "add", step, path: field.path };
    const add = () =>
      field.addable === "name" ? askAndApply(draft, `Add to ${field.label}`, operation, NAME) : draft.apply(operation);
    const label = field.addable ? "Add" : field.mode === "unset" && !isSection(draft, field) && "Set up";
    // The steps to wait for are picked, not typed.
    const isPicked = draft.view.kind === "workflow" && field.path[0] === "dependsOn";
    const adder =
      label &&
      button(label, isPicked ? onclick : add, {
        icon: "add",
        class: "quiet",
        "aria-label": `${label}: ${field.label}`,
      });
    const given = field.mode === "unset" && !["[]", "{}"].includes(field.default) && field.default;
    return [h("span.grow.help", {}, given || field.help || field.shown), adder, !isPicked && picker];
  }
  // A run's input has no bindings to pick from.
  const hasOptions = draft.view.kind !== "inputs" || field.kind === "any" || field.examples.length > 0;
  if (field.typable) return [textInput(draft, step, field), hasOptions && picker];
  const unset = field.kind === "condition" ? "Pick a condition" : field.default || "Pick";
  return h(
    "button.value",
    { ...about, class: !field.shown && "muted" },
    h("span.grow", {}, field.shown || unset),
    icon("open"),
  );
}

/** @param {Draft} draft @param {string} step @param {Field} field @param {boolean} holdsFields */
function row(draft, step, field, holdsFields) {
  const path = JSON.stringify(field.path);
  const act =
    (/** @type {string} */ op, more = {}) =>
    () =>
      draft.apply({ op, step, path: field.path, ...more });
  const problems = [draft.refused.get(path)?.reason ?? [], field.problems].flat();
  const look = [
    holdsFields && "group",
    field.multiline && "tall",
    field.depth === 0 && "top",
    problems.length && "invalid",
  ];
  const canBeEmptied = field.typable && !BINDINGS[field.mode] && field.text !== "" && !isEntry(field);
  return h(
    "div.field",
    {
      key: `${step} ${path}`,
      "data-path": field.path.join("."),
      class: look.filter(Boolean).join(" "),
      style: { "--depth": field.depth },
    },
    h(
      "span.name",
      { title: field.type },
      field.label,
      field.required && h("span.required", { title: "Required" }, "*"),
    ),
    h(
      "div.control",
      {},
      control(draft, step, field),
      field.movable && iconButton("up", `Move ${field.label} up`, act("move", { direction: "up" })),
      field.movable && iconButton("down", `Move ${field.label} down`, act("move", { direction: "down" })),
      field.removable &&
        !canBeEmptied &&
        !isSection(draft, field) &&
        iconButton("close", `Clear ${field.label}`, act("unset")),
    ),
    problems.map((problem) => h("p.problem", { role: "alert" }, problem)),
    field.help && !isContainer(field) && h("p.help", {}, field.help),
  );
}

/** @param {HTMLElement} container @param {Draft} draft */
export function drawForm(container, draft, disabled = false) {
  const { problems, step = "" } = draft.view.form;
  const fields = draft.view.form.fields.filter((field) => !disabled || field.mode !== "unset");
  const rows = fields.map((field, at) => row(draft, step, field, (fields[at + 1]?.depth ?? 0) > field.depth));
  render(
    container,
    h(
      "fieldset.form",
      { disabled },
      problems.map((problem) => notice("error", problem)),
      rows,
    ),
  );
  const added =
    draft.added && container.querySelector(`[data-path="${CSS.escape(draft.added.join("."))}"] :is(input, .value)`);
  if (added instanceof HTMLElement) added.focus();
  draft.added = null;
}
