// Changing plugins or settings while they may be in use.
import { h } from "../lib/dom.js";
import { project, refreshProject } from "../lib/project.js";
import { dialog } from "./dialogs.js";

/**
 * A change is made under maintenance, so that no run starts in its midst. If that means waiting for a run or
 * stopping a service, the user is asked first. Resolves to whether it was made.
 * @param {() => Promise<unknown>} change
 */
export async function changeSafely(change) {
  await refreshProject();
  const { holders } = project.maintenance;
  if (!holders.length) return change().then(() => true);
  const body = [
    h("p", {}, "Plugins are in use by:"),
    h(
      "ul.items",
      {},
      holders.map((holder) => h("li", {}, holder)),
    ),
    h(
      "p.muted",
      {},
      "Maintenance refuses new runs, waits for those in flight, and stops services. It ends as soon as the change is made.",
    ),
  ];
  return dialog({
    title: "This needs maintenance mode",
    body,
    confirm: "Enter, change and leave",
    submit: change,
  });
}
