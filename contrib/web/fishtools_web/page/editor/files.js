// Workflows as wholes: new, duplicate, rename and delete.
/** @import {DraftSummary} from "../lib/types.js" */
import { post, remove } from "../lib/api.js";
import { go } from "../lib/project.js";
import { confirmDanger, dialog, textField } from "../ui/dialogs.js";

/** @param {string} value */
export const idField = (value) =>
  textField("Id", { value, required: true, help: "Letters, digits, _ and -. It names the file too." });

export function newWorkflow() {
  const [id, title] = [idField(""), textField("Title", { help: "Optional. Shown to people." })];
  const submit = async () => {
    /** @type {{file: string}} */
    const { file } = await post("workflows", { id: id.input.value.trim(), title: title.input.value.trim() });
    go("workflows", file);
  };
  return dialog({ title: "New workflow", body: [id.element, title.element], confirm: "Create", submit });
}

/** The entries of a workflow's menu. @param {string} file @param {string} id */
export function fileEntries(file, id) {
  const withNewId = (/** @type {string} */ verb, /** @type {string} */ proposal) => () => {
    const { input, element } = idField(proposal);
    const submit = async () => {
      /** @type {DraftSummary} */
      const draft = await post(`workflows/${verb.toLowerCase()}`, { workflow: file, id: input.value.trim() });
      go("workflows", draft.name);
    };
    return dialog({ title: `${verb} ${id}`, body: element, confirm: verb, submit });
  };
  const erase = async () => {
    await remove("workflows", { workflow: file });
    go("workflows");
  };
  return [
    { label: "Rename…", icon: "settings", run: withNewId("Rename", id) },
    { label: "Duplicate…", icon: "file", run: withNewId("Duplicate", `${id}-copy`) },
    {
      label: "Delete…",
      icon: "trash",
      run: () => confirmDanger(`Delete ${id}?`, `${file} is deleted for good. Its runs are kept.`, "Delete", erase),
    },
  ];
}
