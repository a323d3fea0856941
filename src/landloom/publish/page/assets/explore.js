// Looking at a map of pixels or of rows.

const FADED = "#e3e2de";
const MAX_BOLD = 3000; // more matches than this stand out by themselves
const MAX_LISTED = 500;

const invitation = ({ noun }) => element("p", { className: "quiet" }, `Click a ${noun} to see what is known of it.`);

class PixelMode {
  constructor(page) {
    this.page = page;
    this.key = new Key(page.data, () => this.refresh());
    this.key.showShares(page.data.shares);
    this.search = new Search(page, (place) => this.click(place));
    this.click(-1);
  }

  refresh() {
    this.page.layer.recolour(this.page.data.classes.map((entry, i) => (this.key.hidden.has(i) ? FADED : entry.colour)));
    this.page.view.repaint();
  }

  enter() {
    this.refresh();
  }

  paint(context, camera) {
    this.page.layer.paint(context, camera);
  }

  mark(context, camera) {
    this.search.mark(context, camera);
  }

  click(place) {
    const { data } = this.page;
    byId("heading").replaceChildren(place < 0 ? invitation(data) : verdict(data.classes[place]));
  }
}

// What map.html and `landloom review` share. A subclass sets `labels`, and has the controls that change them.
class RowMode {
  constructor(page) {
    Object.assign(this, { page, data: page.data, selected: -1 });
    this.key = new Key(this.data, () => this.refresh());
    this.search = new Search(page, (row, visit) => this.select(row, visit));
    byId("download-corrections").onclick = () => this.download();
    byId("copy-link").onclick = async () => {
      const link = `${location.href.split("#")[0]}#${new URLSearchParams(this.linkTo(this.selected))}`;
      await (navigator.clipboard?.writeText(link) ?? Promise.reject()).then(
        () => (byId("copy-link").textContent = "Copied"),
        () => prompt("Copy this link:", link),
      );
    };
    window.addEventListener("hashchange", () => page.mode === this && this.enter());
  }

  enter() {
    this.key.restore();
    this.refresh();
    const state = address.read();
    const row = state.has("id") ? (this.data.ids?.indexOf(state.get("id")) ?? -1) : state.get("row") - 1;
    if (this.page.layer.shapes.has(row)) return this.select(row, true);
    this.select(-1);
    this.page.view.home();
    if (state.has("id") || state.has("row")) byId("results").textContent = `The link names a ${this.data.noun} that is not on this map.`;
  }

  // An id outlasts a change in the order of the rows, but may be empty or repeated.
  linkTo(row) {
    const id = this.data.ids?.[row];
    return id && this.data.ids.indexOf(id) === this.data.ids.lastIndexOf(id) ? { id } : { row: row + 1 };
  }

  label(row) {
    return this.labels.entries.get(row)?.place ?? this.data.label[row];
  }

  // The pair of classes that tie for an unlabelled row, or 0.
  pair(row) {
    return this.labels.entries.has(row) ? 0 : this.data.pair[row];
  }

  isKnown(row) {
    return wordOf(this.data, "decidedBy", row) === "known";
  }

  isGiven(row) {
    return this.labels.entries.has(row) || this.isKnown(row);
  }

  // Whether the map gave the row its label itself.
  isPredicted(row) {
    return this.data.label[row] !== NO_CLASS && !this.isKnown(row);
  }

  confidence(row) {
    return this.labels.entries.has(row) ? 100 : (this.data.confidence?.[row] ?? 0);
  }

  isDoubtful(row) {
    return this.isPredicted(row) && this.confidence(row) > 0 && this.confidence(row) < this.data.doubtful;
  }

  // Bring everything up to date with the labels and the filter.
  refresh() {
    const { data, key, page } = this;
    const amounts = new Array(data.classes.length + 1).fill(0);
    this.shown = new Uint8Array(data.label.length);
    const ties = new Map();
    let [count, total, doubtful] = [0, 0, 0];
    for (const row of data.label.keys()) {
      this.shown[row] = key.passes(this.label(row), this.confidence(row));
      if (data.network[row]) continue;
      const amount = data.points ? 1 : data.area[row];
      amounts[Math.min(this.label(row), data.classes.length)] += amount;
      if (this.isDoubtful(row)) doubtful += amount;
      if (this.pair(row)) ties.set(this.pair(row), (ties.get(this.pair(row)) ?? 0) + amount);
      count += this.shown[row];
      total++;
    }
    this.bold = key.isFiltering && count <= MAX_BOLD;
    key.showShares(amounts, ties);
    byId("doubtful").hidden = !doubtful;
    byId("doubtful-share").textContent = `(${percent(doubtful / amounts.reduce((a, b) => a + b))})`;
    byId("showing").textContent = `Showing ${counted(count)} of ${plural(total, data.noun)}.`;
    this.listCorrections();
    this.describe();
    page.view.follow();
  }

  listCorrections() {
    const entries = [...this.labels.entries].reverse();
    const items = entries.slice(0, MAX_LISTED).map(([row, { place }]) => {
      const link = element("button", { className: "link", onclick: () => this.select(row, true) }, rowName(this.data, row));
      return element("li", { className: "row" }, swatch(this.data.classes[place]), link, this.data.classes[place].title);
    });
    byId("corrections").replaceChildren(...items);
    byId("correction-count").textContent = `${counted(entries.length)} made`;
    enable("download-corrections", entries.length > 0);
  }

  paint(context, camera) {
    const { data, page, shown } = this;
    const fill = (row) => {
      const colour = data.classes[this.label(row)]?.colour;
      if (!shown[row] || (page.backdrop && row === this.selected)) return null; // the ground shows through
      if (this.pair(row)) return tiedStripes(context, tiedClasses(data, this.pair(row)));
      if (!colour) return data.network[row] ? !page.backdrop && "#fff" : stripes(context);
      return this.isDoubtful(row) ? stripes(context, colour) : colour;
    };
    if (this.key.isFiltering) page.layer.paint(context, camera, (row) => !shown[row] && FADED, { line: "#0000001a" });
    page.layer.paint(context, camera, fill, this.bold ? { line: INK, bold: true } : {});
  }

  mark(context, camera) {
    const { layer } = this.page;
    for (const row of this.labels.entries.keys()) {
      if (layer.shapes.touches(row, camera.box)) layer.outline(context, camera, row, INK, 0.8);
    }
    if (this.selected >= 0) layer.outline(context, camera, this.selected, MARKED);
    this.search.mark(context, camera);
  }

  click(row) {
    this.select(row);
  }

  select(row, visit = false) {
    this.selected = row;
    address.write({ id: null, row: null, ...(row >= 0 && this.linkTo(row)) });
    byId("copy-link").textContent = "Copy link";
    byId("photos").replaceChildren(...this.page.photos.section(row));
    this.describe();
    if (visit) this.page.view.visit(this.page.layer.shapes.box(row));
    else if (this.page.backdrop) this.page.view.repaint();
    else this.page.view.compose();
  }

  remark(row) {
    const { data } = this;
    if (this.labels.entries.has(row)) {
      return this.label(row) === data.label[row] ? "Your label" : `Your label. The map had: ${classTitle(data.classes[data.label[row]])}`;
    }
    if (this.isKnown(row)) return "A known label, kept as given";
    if (data.network[row]) return "A whole network of streets, which counts in no share";
    if (this.pair(row)) return `The evidence fits ${tiedClasses(data, this.pair(row)).map(classTitle).join(" and ")} equally`;
    return this.isPredicted(row) ? grounds(data, row) : "Too little evidence, or a tie";
  }

  describe() {
    const { data, selected: row } = this;
    for (const node of document.querySelectorAll("[data-selected]")) node.hidden = row < 0;
    if (row < 0) return byId("heading").replaceChildren(invitation(data));
    const remark = element("p", { id: "remark", className: "quiet" }, this.remark(row));
    byId("heading").replaceChildren(element("h2", {}, rowName(data, row)), whereabouts(data, row), verdict(data.classes[this.label(row)]), remark);
    byId("likely").replaceChildren(...(this.isKnown(row) ? [] : probabilities(data, row)));
    const given = (other) => (this.isKnown(other) ? this.label(other) : undefined);
    byId("reasons").replaceChildren(...reasons(data, row, given), ...floorShares(data, row));
    enable("confirm", this.isPredicted(row) && !this.labels.entries.has(row));
    enable("undo", this.labels.entries.has(row));
  }

  // A label on a row that the user picked.
  originOf(row, place) {
    return place === this.data.label[row] ? "confirmed" : "corrected";
  }

  // The known labels go in too, so that this one table is enough for a rerun.
  download() {
    const { data } = this;
    const rows = [...data.label.keys()].filter((row) => this.isGiven(row));
    const origin = (row) => this.labels.entries.get(row)?.origin ?? wordOf(data, "origin", row) ?? "known";
    const table = tableOfRows(data, rows, ["label", "origin"], (row) => [data.classes[this.label(row)].name, origin(row)]);
    downloadTable("corrections.csv", table.columns, table.cells);
  }
}
