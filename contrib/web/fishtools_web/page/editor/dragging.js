// Dragging a step, or an entry of the palette, to a place in the list.
/** @import {Operation, Row} from "../lib/types.js" */

/** What a drop would do, less its place. A drag from outside the page has none. @type {Operation | null} */
let dragged = null;

export const draggedOperation = () => dragged;

/** The properties that make an element draggable. @param {Operation} operation */
export const draggable = (operation) => ({
  draggable: "true",
  ondragstart: (/** @type {DragEvent} */ event) => {
    dragged = operation;
    // Firefox starts no drag without data.
    event.dataTransfer?.setData("application/x-fishtools", "");
  },
  ondragend: () => {
    dragged = null;
  },
});

/** The place that the upper or the lower half of a row stands for. @param {Row[]} rows @param {number} index @param {boolean} above */
export function placeAt(rows, index, above) {
  const [row, next] = [rows[index], rows[index + 1]];
  if (!row) return { into: "/steps" };
  if (!above) return { after: next?.parent === row.key && row.kind !== "list" ? next.key : row.key };
  const before = rows.slice(0, index).findLast((other) => other.parent === row.parent);
  if (row.kind !== "list") return { after: before?.key ?? row.parent };
  return before ? { into: before.key } : { after: row.key };
}
