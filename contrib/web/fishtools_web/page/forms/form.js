// The one form: of a step, of a workflow, of a run's inputs and of a plugin's settings.
/** @import {Child} from "../lib/dom.js" */
/** @import {Field, Notice} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */
import { h, render } from "../lib/dom.js";
import { tr } from "../lib/words.js";
import { icon } from "../ui/icons.js";
import { button, iconButton, notice, withCode } from "../ui/parts.js";
import { askAndApply, pickOption } from "./options.js";
import { isEntry, textInput, textNote } from "./text.js";

/** @type {Record<string, string>} */
const BINDINGS = { ref: "link", format: "link", file: "file", env: "settings" };
const SECTIONS = ["with", "inputs", "outputs", "vars", "defaults"];
const NAME = { key: "name", prompt: tr("Its name"), text: "", multiline: false, inserts: [] };

/** @param {Field} field */
const isContainer = ({ kind, mode }) => ["fixed", "unset"].includes(mode) && ["list", "object", "input"].includes(kind);

/** These are always there, even while they are empty. @param {Draft} draft @param {Field} field */
const isSection = (draft, { depth, path }) =>
  draft.view.kind === "workflow" && depth === 0 && SECTIONS.includes(String(path[0]));

/** @param {Draft} draft @param {string} step @param {Field} field */
function control(draft, step, field) {
  const onclick = (/** @type {Event} */ event) => pickOption(draft, step, field, event);
  const picker = iconButton("more", tr("Pick for {field}", { field: field.label }), onclick);
  const bound = BINDINGS[field.mode];
  const about = { type: "button", "aria-label": field.label, title: field.shown, onclick };
  if (bound) return h("button.value.bound", about, icon(bound), h("span.grow", {}, field.shown), icon("open"));
  if (isContainer(field)) {
    const operation = { op: "add", step, path: field.path };
    const add = () =>
      field.addable === "name"
        ? askAndApply(draft, tr("Add to {field}", { field: field.label }), operation, NAME)
        : draft.apply(operation);
    const label = field.addable ? tr("Add") : field.mode === "unset" && !isSection(draft, field) && tr("Set up");
    const isPicked = field.addable === "pick";
    const adder =
      label &&
      button(label, isPicked ? onclick : add, {
        icon: "add",
        class: "quiet",
        "aria-label": `${label}: ${field.label}`,
      });
    const given = field.mode === "unset" && !["[]", "{}"].includes(field.default) && field.default;
    return [
      h("span.grow.help", {}, given || (field.help ? withCode(field.help) : field.shown)),
      adder,
      !isPicked && picker,
    ];
  }
  // A run's input has no bindings to pick from.
  const hasOptions = draft.view.kind !== "inputs" || field.kind === "any" || field.examples.length > 0;
  if (field.typable) return [textInput(draft, step, field), hasOptions && picker];
  const unset = field.kind === "condition" ? tr("Pick a condition") : field.default || tr("Pick");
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
  const refusal = draft.refused.at(step, field.path);
  const look = [
    holdsFields && "group",
    field.movable && "movable",
    field.multiline && "tall",
    field.depth === 0 && "top",
    (refusal || field.problems.length) && "invalid",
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
      field.required && h("span.required", { title: tr("Required") }, "*"),
    ),
    h(
      "div.control",
      {},
      control(draft, step, field),
      field.movable &&
        iconButton("up", tr("Move {field} up", { field: field.label }), act("move", { direction: "up" })),
      field.movable &&
        iconButton("down", tr("Move {field} down", { field: field.label }), act("move", { direction: "down" })),
      field.removable &&
        !canBeEmptied &&
        !isSection(draft, field) &&
        iconButton("close", tr("Clear {field}", { field: field.label }), act("unset")),
    ),
    textNote(draft, step, field),
    field.problems.map((problem) => h("p.problem", { role: "alert" }, problem)),
    field.help && !isContainer(field) && h("p.help", {}, withCode(field.help)),
  );
}

/** What the server has to say of a draft's surroundings. @param {Notice[]} notices @param {(code: string) => Child} [ways] */
export const noticeList = (notices, ways) =>
  h(
    "div.draft-notices",
    { role: "status" },
    notices.map(({ code, message }) =>
      notice("warning", h("div.with-way", {}, h("span.grow", {}, message), ways?.(code))),
    ),
  );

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
      draft.view.kind === "inputs" && noticeList(draft.view.notices ?? []),
      problems.map((problem) => notice("error", problem)),
      rows,
    ),
  );
  const added =
    draft.added && container.querySelector(`[data-path="${CSS.escape(draft.added.join("."))}"] :is(input, button)`);
  // A slow answer must not take the keys from a box that the person has gone on to.
  if (added instanceof HTMLElement && !draft.hasTypedOn()) added.focus();
  draft.added = null;
}
