// The page's link to the command. An edit waits in the browser's storage until the command has
// confirmed that it is on disk, so it outlasts a dead command, a reload and a closed tab.

const PATIENCE_MS = 5000;
const POLL_MS = 1000;
const EDITS_PER_REQUEST = 20;

export class Store {
  view = null; // the command's last answer
  failure = ""; // why the command cannot be reached, or cannot save
  onchange = () => {};
  onrefusal = () => {};
  #wanted = { frame: location.hash.slice(1) };
  #clock = 0;
  // Another tab may save an edit first. It must not vanish here before this tab's view has it.
  #own = new Map();
  #queue = Promise.resolve();

  async start() {
    window.addEventListener("storage", () => this.#sync());
    for (;;) {
      await this.#sync();
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  // The unsaved edits of all tabs, oldest first, as [key, edit].
  get pending() {
    const prefix = `${this.view?.folder} `;
    const keys = [...new Set([...Object.keys(localStorage), ...this.#own.keys()])];
    return keys.filter((key) => key.startsWith(prefix)).sort()
      .map((key) => [key, this.#own.get(key) ?? JSON.parse(localStorage.getItem(key))])
      .filter(([, edit]) => edit);
  }

  // The saved classes, marks and frames with the pending edits applied, each a Map by id.
  get document() {
    const maps = {};
    for (const [kind, items] of Object.entries(this.view.document)) maps[kind] = new Map(items);
    for (const [, { kind, id, fields }] of this.pending) {
      maps[kind].set(id, { ...maps[kind].get(id), ...fields });
    }
    return maps;
  }

  edit(edits) {
    for (const edit of edits) {
      this.#clock = Math.max(this.#clock + 1, Date.now());
      const key = `${this.view.folder} ${this.#clock} ${crypto.randomUUID()}`;
      localStorage.setItem(key, JSON.stringify(edit));
      this.#own.set(key, edit);
    }
    this.onchange();
    this.#sync();
  }

  // `wanted` is { frame } or { next: true }.
  show(wanted) {
    this.#wanted = wanted;
    return this.#sync();
  }

  #sync() {
    this.#queue = this.#queue.then(() => this.#exchange()).catch(console.error);
    return this.#queue;
  }

  async #exchange() {
    const batch = this.pending.slice(0, EDITS_PER_REQUEST);
    const { folder, frame, version } = this.view ?? {};
    const request = { folder, frame, shown: version, edits: Object.fromEntries(batch), ...this.#wanted };
    if (this.view) this.#wanted = {};
    const answer = await post(request);
    this.failure = answer.error ?? "";
    if (!answer.error) {
      if (!this.view) this.#wanted = {};
      this.view = answer.view ?? this.view;
      for (const [key] of batch) {
        localStorage.removeItem(key);
        this.#own.delete(key);
      }
      if (answer.refused.length) this.onrefusal(answer.refused[0]);
      if (this.pending.length) this.#sync();
    }
    this.onchange();
  }
}

async function post(request) {
  try {
    const response = await fetch("act", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    return await response.json();
  } catch (error) {
    const stalled = error.name === "TimeoutError";
    return { error: stalled ? "the command does not answer" : "the command has stopped. Start it again" };
  }
}
