// What every view needs to know of the project, and the addresses of the views.
/** @import {Project} from "./types.js" */
import { get } from "./api.js";

/** @type {Project} */
export const project = {
  name: "",
  version: "",
  readOnly: false,
  maintenance: { on: false, flag: false, heldBy: null, holders: [] },
};

export async function refreshProject() {
  Object.assign(project, await get("project"));
  dispatchEvent(new Event("project"));
}

/** @param {string} section @param {string} [name] */
export const link = (section, name) => `#/${section}${name ? `/${encodeURIComponent(name)}` : ""}`;

/** @param {string} section @param {string} [name] */
export function go(section, name) {
  if (location.hash === link(section, name)) dispatchEvent(new Event("hashchange"));
  else location.hash = link(section, name);
}
