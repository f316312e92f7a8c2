// A draft on the server, and the page's copy of its view. Edits reach the server in the order that they were made.
/** @import {DraftSummary, DraftView, Form, Operation, Path} from "../lib/types.js" */
import { get, post, refusalText } from "../lib/api.js";

// Past this, a check takes long enough to notice, so it waits for a pause in the editing.
const MOST_ROWS_CHECKED_AT_ONCE = 200;
const PAUSE_MS = 400;

export class Draft {
  /** The step whose form is shown. "" is the draft's own form. */
  step = "";
  /** Text that the server turned down, which stays in its field with the reason. @type {Map<string, {text: string, reason: string}>} */
  refused = new Map();
  /** The field that was just added, to be given the focus. @type {Path | null} */
  added = null;
  changed = () => {};
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #checkTimer = 0;

  /** @param {DraftView} view */
  constructor(view) {
    this.view = view;
    this.url = `drafts/${view.draft}`;
  }

  /** @param {"workflow" | "inputs" | "settings"} kind @param {string} name */
  static async open(kind, name) {
    /** @type {DraftSummary} */
    const summary = await post("drafts", { kind, name });
    return new Draft(await get(`drafts/${summary.draft}`));
  }

  /** @template T @param {() => Promise<T>} work */
  inTurn(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  /** Commit what is being typed, and wait for every edit. Resolves to whether all of them were taken. */
  settle() {
    const typing = document.activeElement;
    if (typing instanceof HTMLElement && typing.matches("input, textarea")) {
      typing.blur();
      typing.focus();
    }
    return this.inTurn(async () => !this.refused.size);
  }

  async #reload(checked = true) {
    const [step, { problems, rows }] = [this.step, this.view];
    clearTimeout(this.#checkTimer);
    this.view = await get(this.url, { step, checked });
    if (!checked) {
      const known = new Map(rows?.map((row) => [row.key, row.problems]));
      for (const row of this.view.rows ?? []) row.problems = known.get(row.key) ?? 0;
      this.view.problems = problems;
      this.#checkTimer = setTimeout(() => this.inTurn(() => this.#reload()), PAUSE_MS);
    }
    if (this.step === step) this.step = this.view.form.step ?? "";
    this.changed();
  }

  /** @param {string} step */
  select(step) {
    this.step = step;
    this.changed();
    return this.inTurn(async () => {
      if (this.step !== step || this.view.form.step === step) return;
      /** @type {Form} */
      const form = await get(`${this.url}/form`, { step });
      this.view = { ...this.view, form };
      this.refused.clear();
      this.changed();
    });
  }

  /** @param {Operation} operation */
  async #apply(operation) {
    const selected = this.step;
    /** @type {{step: string | null, path: Path | null}} */
    const next = await post(`${this.url}/apply`, { operation });
    // Leaving a field by a click on another step commits it, and that click wins.
    const stayed = this.step === selected && (!operation.path || (operation.step ?? "") === selected);
    if (next.step !== null && stayed) this.step = next.step;
    if (operation.path) this.refused.delete(JSON.stringify(operation.path));
    else this.refused.clear();
    this.added = operation.op === "add" ? next.path : null;
    await this.#reload((this.view.rows?.length ?? 0) <= MOST_ROWS_CHECKED_AT_ONCE);
  }

  /** @param {Operation} operation */
  apply(operation) {
    return this.inTurn(() => this.#apply(operation));
  }

  /** @param {string} step @param {Path} path @param {string} text @param {boolean} unset */
  type(step, path, text, unset) {
    return this.inTurn(async () => {
      try {
        await this.#apply(unset ? { op: "unset", step, path } : { op: "set", step, path, text });
      } catch (error) {
        // Its field is out of sight, so the refusal must be shown another way.
        if (step !== this.step) throw error;
        this.refused.set(JSON.stringify(path), { text, reason: refusalText(error) });
        this.changed();
      }
    });
  }

  save(maintenance = false) {
    return this.inTurn(async () => {
      await post(`${this.url}/save`, { maintenance });
      await this.#reload();
    });
  }
}
