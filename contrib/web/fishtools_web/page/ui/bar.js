// The bar at the top of every view.
import { h, render } from "../lib/dom.js";
import { link, project } from "../lib/project.js";
import { icon } from "./icons.js";
import { iconButton } from "./parts.js";

const SECTIONS = ["Workflows", "Runs", "Templates", "Triggers", "Plugins", "Services", "Export"];
const FOR_EDITING = ["Templates", "Export"];
const THEME = "fishtools.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

/** Back at the system's own theme, the page follows the system again. */
function switchTheme() {
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}

/** @param {string} current @param {(() => unknown) | null} search */
export function drawBar(current, search) {
  const sections = SECTIONS.filter((name) => !project.readOnly || !FOR_EDITING.includes(name));
  const entry = (/** @type {string} */ name) =>
    h("a", { href: link(name.toLowerCase()), "aria-current": name.toLowerCase() === current }, name);
  render(
    /** @type {HTMLElement} */ (document.getElementById("bar")),
    h(
      "a.brand",
      { href: "#/", title: `Fishtools ${project.version}` },
      h("img", { src: "icon.svg", alt: "" }),
      "Fishtools",
      h("span.muted", {}, project.name),
    ),
    h("nav.grow", { "aria-label": "Sections" }, search && sections.map(entry)),
    project.readOnly && h("span.chip", {}, "read-only"),
    search &&
      h(
        "button.button.finder",
        { type: "button", onclick: search },
        icon("search"),
        h("span.grow", {}, "Search"),
        h("kbd", {}, "/"),
      ),
    iconButton("theme", "Switch between light and dark", switchTheme),
  );
}
