// Work kept in the browser. Each label has a key of its own, so that two tabs never undo each other's.

const PREFIX = "landloom-2:";

// Browsers may refuse storage to a local file or a framed page. The work then lasts for the visit.
const store = {
  unsaved: new Map(),

  read(key) {
    try {
      return this.unsaved.has(key) ? this.unsaved.get(key) : JSON.parse(localStorage.getItem(PREFIX + key));
    } catch {
      return null;
    }
  },

  // Null removes the key.
  write(key, value) {
    try {
      if (value === null) localStorage.removeItem(PREFIX + key);
      else localStorage.setItem(PREFIX + key, JSON.stringify(value));
      this.unsaved.delete(key);
    } catch {
      this.unsaved.set(key, value);
      if (value === null) return;
      warn("This browser is not keeping your work. Download it before you close the page.");
      window.onbeforeunload = (event) => event.preventDefault();
    }
  },

  keys(start) {
    let kept = [];
    try {
      kept = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
    } catch {
      // Only the unsaved ones, then.
    }
    return [...new Set([...kept, ...this.unsaved.keys()])].filter((key) => key.startsWith(start));
  },

  // Call `changed` when another tab writes a key.
  watch(start, changed) {
    window.addEventListener("storage", ({ key }) => (key === null || key.startsWith(PREFIX + start)) && changed());
  },
};

// The user's labels: `entries` maps a row to its class's `place` and its `origin`, oldest first.
// They are filed by the region's position and the class's name, so they outlast a rerun of the map.
class BrowserLabels {
  constructor(data, changed) {
    Object.assign(this, { data, changed });
    this.read();
    store.watch("label:", () => changed(this.read()));
  }

  get regions() {
    const { lon, lat, area } = this.data;
    const copies = new Map();
    this.cachedRegions ??= Array.from(lon, (_, row) => {
      const name = `${lon[row]},${lat[row]},${area[row]}`;
      copies.set(name, (copies.get(name) ?? 0) + 1);
      return `${name},${copies.get(name)}`;
    });
    return this.cachedRegions;
  }

  read() {
    const keys = store.keys("label:");
    const rows = (this.rows ??= keys.length ? new Map(this.regions.map((name, row) => [name, row])) : undefined);
    const places = new Map(this.data.classes.map(({ name }, place) => [name, place]));
    const found = keys.map((key) => {
      const [, region, name] = key.match(/^label:([^:]*):(.*)$/s) ?? [];
      return [rows.get(region), { place: places.get(name), ...store.read(key) }];
    });
    const ours = found.filter(([row, { place, origin }]) => row !== undefined && place !== undefined && origin);
    this.entries = new Map(ours.sort((a, b) => a[1].time - b[1].time));
  }

  // With no class, the label is removed.
  set(row, place, origin) {
    const key = ({ name }) => `label:${this.regions[row]}:${name}`;
    if (place !== undefined) store.write(key(this.data.classes[place]), { origin, time: Date.now() });
    this.data.classes.forEach((entry, other) => other !== place && store.write(key(entry), null));
    this.changed(this.read());
  }
}
