// A draft on the server, and the page's copy of its view. Edits reach the server in the order that they were made.
/** @import {DraftSummary, DraftView, Form, Operation, Path} from "../lib/types.js" */
/** @import {Typed} from "./refused.js" */
import { ApiError, get, post, refusalText, remove } from "../lib/api.js";
import { RefusedTexts } from "./refused.js";

// Past this, a check takes long enough to notice, so it waits for a pause in the editing.
const MOST_ROWS_CHECKED_AT_ONCE = 200;
const PAUSE_MS = 400;
const ADDING = ["add", "add_step", "add_option"];
const STALE = ["draft.outdated", "draft.closed", "draft.changed-on-disk"];

/** The box that has the focus, if any, and its text. @returns {[Element | null, unknown]} */
function typingPlace() {
  const box = document.activeElement;
  return box?.matches("input, textarea") ? [box, Reflect.get(box, "value")] : [null, null];
}

export class Draft {
  /** The step whose form is shown. "" is the draft's own form. */
  step = "";
  /** The step and path of the field that has just been given a line break. */
  growing = "";
  /** By step and path, the revision at which a secret was last typed. @type {Map<string, number>} */
  secretsTaken = new Map();
  /** The field that was just added, to be given the focus. @type {Path | null} */
  added = null;
  /** Whether the person has typed in a box, or gone to one, since the latest edit was asked for. */
  hasTypedOn = () => false;
  /** The view in which the whole text is typed. @type {import("../editor/yaml.js").YamlView | null} */
  text = null;
  /** Whether the project no longer has its file. */
  isGone = false;
  changed = () => {};
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #checkTimer = 0;

  /** @param {DraftView} view */
  constructor(view) {
    this.view = view;
    this.url = `drafts/${view.draft}`;
    this.refused = new RefusedTexts(view);
    this.refused.prune(view);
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
  async settle() {
    const typing = document.activeElement;
    if (typing instanceof HTMLElement && typing.matches("input, textarea")) {
      typing.blur();
      typing.focus();
    }
    if (this.text && !(await this.text.settle())) return false;
    return this.inTurn(async () => {
      await this.#sendAgain();
      return !this.refused.all.length;
    });
  }

  async #reload(checked = true) {
    const [step, { problems, rows, notices }] = [this.step, this.view];
    clearTimeout(this.#checkTimer);
    this.view = await get(this.url, { step, checked });
    if (!checked) {
      const known = new Map(rows?.map((row) => [row.key, row.problems]));
      for (const row of this.view.rows ?? []) row.problems = known.get(row.key) ?? 0;
      Object.assign(this.view, { problems, notices });
      this.#checkTimer = setTimeout(() => this.inTurn(() => this.#reload()), PAUSE_MS);
    }
    if (this.step === step) this.step = this.view.form.step ?? "";
    this.refused.prune(this.view);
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
      this.refused.prune(this.view);
      this.changed();
    });
  }

  /** Catch up with other tabs and with the file on disk. Resolves to whether the draft had changed. */
  async #catchUp() {
    const { kind, name, draft, revision } = this.view;
    /** @type {DraftSummary} */
    const now = await post("drafts", { kind, name }).catch((error) => {
      if (error instanceof ApiError && error.code === "draft.no-workflow") this.#setGone(true);
      throw error;
    });
    this.#setGone(false);
    this.url = `drafts/${now.draft}`;
    const differs = now.draft !== draft || now.revision !== revision;
    if (differs || (now.changedOnDisk ?? false) !== (this.view.changedOnDisk ?? false)) await this.#reload();
    return differs;
  }

  /** @param {boolean} isGone */
  #setGone(isGone) {
    if (isGone === this.isGone) return;
    this.isGone = isGone;
    this.changed();
  }

  refresh() {
    return this.inTurn(async () => {
      await this.#sendAgain();
      return this.#catchUp();
    });
  }

  /** Have the problems up to date, also those of a long workflow, whose check may still be waiting. */
  check() {
    return this.inTurn(() => this.#reload());
  }

  get #isSmall() {
    return (this.view.rows?.length ?? 0) <= MOST_ROWS_CHECKED_AT_ONCE;
  }

  /** A request that finds this view out of date brings it up to date. @template T @param {string} what @param {object} given @returns {Promise<T>} */
  async #send(what, given) {
    try {
      return await post(`${this.url}/${what}`, given);
    } catch (error) {
      if (error instanceof ApiError && STALE.includes(error.code ?? "")) await this.#catchUp();
      throw error;
    }
  }

  /** @param {Operation} operation @param {number} revision */
  async #apply(operation, revision) {
    const selected = this.step;
    /** @type {{step: string | null, path: Path | null}} */
    const next = await this.#send("apply", { operation: { revision, ...operation } });
    // Leaving a field by a click on another step commits it, and that click wins.
    const stayed = this.step === selected && (!operation.path || (operation.step ?? "") === selected);
    if (next.step !== null && stayed) this.step = next.step;
    this.refused.follow(operation, next);
    this.added = ADDING.includes(String(operation.op)) ? next.path : null;
    await this.#reload(this.#isSmall);
  }

  /**
   * An edit of a step or a field means it as it is on the screen now. One of the whole draft, such as undo,
   * comes after this tab's own edits.
   * @param {Operation} operation
   */
  apply(operation) {
    const { path, step, after, into } = operation;
    const [box, text] = typingPlace();
    this.hasTypedOn = () => {
      const [boxNow, textNow] = typingPlace();
      return boxNow !== null && (boxNow !== box || textNow !== text);
    };
    const seen = path ? this.view.form.revision : step || after || into ? this.view.revision : null;
    return this.inTurn(() => this.#apply(operation, seen ?? this.view.revision));
  }

  /** @param {Typed} typed @param {number} revision */
  async #type(typed, revision) {
    const { step, path, text, unset, secret, source = "text" } = typed;
    try {
      await this.#apply(unset ? { op: "unset", step, path } : { op: "set", step, path, [source]: text }, revision);
      if (!secret) return;
      this.secretsTaken.set(JSON.stringify([step, path]), this.view.revision);
    } catch (error) {
      const unsent = error instanceof ApiError && error.status === 0;
      this.refused.add({ ...typed, reason: refusalText(error), unsent });
    }
    this.changed();
  }

  async #sendAgain() {
    for (const typed of this.refused.all.filter((one) => one.unsent)) await this.#type(typed, this.view.revision);
  }

  /** @param {string} step @param {Path} path @param {string} text @param {boolean} unset */
  type(step, path, text, unset, secret = false, source = "text") {
    const { revision } = this.view.form;
    return this.inTurn(() => this.#type({ step, path, text, unset, secret, source }, revision));
  }

  /** Replace the whole text. `base` is the revision that it was made from, and moves on with it. @param {string} text @param {{revision: number}} base */
  setText(text, base) {
    return this.inTurn(async () => {
      const operation = { op: "set_text", text, revision: base.revision };
      base.revision = /** @type {DraftSummary} */ (await this.#send("apply", { operation })).revision;
      await this.#reload(this.#isSmall);
    });
  }

  /** @param {string} step @param {Path} path */
  dropText(step, path) {
    return this.inTurn(async () => {
      this.refused.drop(step, path);
      this.changed();
    });
  }

  /** @returns {Promise<{notices?: string[]}>} */
  save(maintenance = false) {
    return this.inTurn(async () => {
      const answer = await this.#send("save", { maintenance, revision: this.view.revision });
      await this.#reload();
      return answer;
    });
  }

  /** Start a run with the inputs that are on the screen. @param {object} options @returns {Promise<{runId: string}>} */
  start(options) {
    return this.inTurn(() => this.#send("start", { ...options, revision: this.view.revision }));
  }

  /** Forget the unsaved changes, also those that were not taken. */
  discard() {
    return this.inTurn(async () => {
      await remove(this.url);
      this.refused.clear();
      this.text?.forget();
    });
  }
}
