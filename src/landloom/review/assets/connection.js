// Talking to server.py: labels go out in order, and the map's state comes back.

const POLL_MS = { busy: 150, idle: 1500 };
const KEPT_VIEWS = 6;

function endpoint(path, query) {
  return `/${path}?${new URLSearchParams({ ...query, token: new URLSearchParams(location.search).get("token") })}`;
}

async function ask(method, path, body) {
  const response = await fetch(endpoint(path), { method, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server has stopped. Run landloom review again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// The labels, as in BrowserLabels, and the rest of the server's `state`.
// A change shows at once, and stays in `pending` until the server has it on disk.
class Connection {
  constructor(data, changed) {
    Object.assign(this, { data, changed, pending: [], entries: new Map(), state: { labels: [], next: [] } });
    window.addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
  }

  get unsaved() {
    return this.pending.filter(({ path }) => path.startsWith("labels")).length;
  }

  set(row, place, origin) {
    const body = place === undefined ? undefined : { label: this.data.classes[place].name, origin };
    this.send({ method: body ? "PUT" : "DELETE", path: `labels/${row}`, body, row });
  }

  send(request) {
    this.pending.push(request);
    this.update();
    this.exchange();
  }

  // One request at a time, so that the answers come in order. After a failure, the next poll tries again.
  async exchange() {
    if (this.busy) return;
    this.busy = true;
    clearTimeout(this.timer);
    try {
      do {
        const [{ method, path, body } = { method: "GET", path: "state" }] = this.pending;
        this.state = await ask(method, path, body);
        if (method !== "GET") this.pending.shift();
        if (!this.pending.length && this.state.map !== this.map) await this.fetchMap();
      } while (this.pending.length);
      this.fault = "";
    } catch (fault) {
      this.fault = fault.message;
    }
    this.busy = false;
    this.update();
    const busy = !this.fault && (this.state.learning || this.state.writing);
    this.timer = setTimeout(() => this.exchange(), busy ? POLL_MS.busy : POLL_MS.idle);
  }

  async fetchMap() {
    const { parts, text } = await ask("GET", "map");
    Object.assign(this.data, await unpack(parts, text));
    this.map = this.state.map;
  }

  update() {
    const labels = new Map(this.state.labels.map(([row, label, origin]) => [row, { label, origin }]));
    for (const { row, body } of this.pending) {
      labels.delete(row);
      if (body) labels.set(row, body);
    }
    const placeOf = (label) => this.data.classes.findIndex(({ name }) => name === label);
    this.entries = new Map([...labels].map(([row, { label, origin }]) => [row, { place: placeOf(label), origin }]));
    const shown = JSON.stringify([this.map, [...labels]]);
    this.changed(shown !== this.shown);
    this.shown = shown;
  }
}

// Where the overview is too coarse, what is in sight is fetched at the image's own resolution.
class SharpBackdrop extends BackdropLayer {
  constructor(backdrop, repaint) {
    super(backdrop, repaint);
    this.isWhole = backdrop.isWhole;
  }

  paint(context, camera) {
    super.paint(context, camera);
    clearTimeout(this.timer);
    if (!this.isWhole) this.timer = setTimeout(() => this.sharpen(camera), 60);
  }

  sharpen({ box, scale }) {
    const [{ bounds: whole, node }, ...views] = this.pictures;
    const bounds = box.map((edge, i) => Math[i < 2 ? "max" : "min"](edge, whole[i]));
    const [across, up] = [bounds[2] - bounds[0], bounds[3] - bounds[1]];
    const detail = scale * Math.min(devicePixelRatio, 2);
    if (across <= 0 || up <= 0 || detail <= node.naturalWidth / (whole[2] - whole[0])) return;
    const image = endpoint("ground", { box: bounds, side: Math.ceil(Math.max(across, up) * detail) });
    if (views.at(-1)?.image === image) return;
    const view = { image, bounds };
    this.pictures = [this.pictures[0], ...views.slice(1 - KEPT_VIEWS), view];
    this.load(view).then(this.repaint, () => {});
  }
}
