// Looking at the map: the key, the filters, the doubtful rows, and corrections.

const FADED = "#e3e2de";

// What rows and pixels share: a key whose classes can be switched off.
class KeyedMode {
  constructor(page) {
    this.page = page;
    this.data = page.data;
    this.hidden = new Set();
    const { classes, counts, shares } = this.data;
    const boxes = [];
    for (const [i, entry] of [...classes, undefined].entries()) {
      const box = element("input", { type: "checkbox", checked: true, value: entry ? i : NO_CLASS });
      const title = element("span", { className: "grow" }, classTitle(entry));
      const share = element("span", { className: "figure" }, shares[i]);
      byId("key").append(element("label", { className: "row", hidden: !counts[i] }, box, swatch(entry), title, share));
      boxes.push(box);
    }
    const read = () => {
      this.hidden = new Set(boxes.filter((box) => !box.checked).map((box) => Number(box.value)));
      this.filter();
      page.view.repaint();
    };
    byId("key").onchange = read;
    for (const [id, checked] of [["show-all", true], ["show-none", false]]) {
      byId(id).onclick = () => read(boxes.forEach((box) => (box.checked = checked)));
    }
  }

  verdict(place) {
    const entry = this.data.classes[place];
    return element("p", { id: "verdict", className: "row verdict" }, swatch(entry), classTitle(entry));
  }

  invite() {
    byId("details").replaceChildren(element("p", { className: "quiet" }, `Click a ${this.data.noun} to see what is known of it.`));
  }
}

class PixelMode extends KeyedMode {
  constructor(page) {
    super(page);
    this.filter();
    this.invite();
  }

  filter() {
    this.page.layer.recolour(this.data.classes.map((entry, i) => (this.hidden.has(i) ? FADED : entry.colour)));
  }

  paint(context, camera) {
    this.page.layer.paint(context, camera);
  }

  mark() {}

  click(place) {
    if (place < 0) this.invite();
    else byId("details").replaceChildren(this.verdict(place));
  }
}

class RowMode extends KeyedMode {
  constructor(page) {
    super(page);
    this.corrections = new Map(page.store.read("corrections") ?? []);
    this.selected = -1;
    for (const slider of [byId("least"), byId("most")]) {
      slider.oninput = () => {
        this.filter();
        page.view.follow();
      };
    }
    byId("next-doubt").onclick = () => this.step(1);
    byId("previous-doubt").onclick = () => this.step(-1);
    byId("download-corrections").onclick = () => this.download();
    this.filter();
    this.describe();
  }

  label(row) {
    return this.corrections.get(row) ?? this.data.label[row];
  }

  isKnown(row) {
    return this.data.deciders?.[this.data.decidedBy[row]] === "known";
  }

  isOpen(row) {
    return this.data.label[row] !== NO_CLASS && !this.isKnown(row);
  }

  passes(row) {
    const confidence = this.data.confidence?.[row] ?? 0;
    return !this.hidden.has(this.label(row)) && confidence >= this.least && confidence <= this.most;
  }

  filter() {
    for (const name of ["least", "most"]) {
      this[name] = byId(name).valueAsNumber;
      byId(name).nextElementSibling.value = `${this[name]}%`;
    }
    const { confidence, area, noun } = this.data;
    const all = this.page.layer.order;
    const shown = all.filter((row) => this.passes(row));
    byId("showing").textContent = `Showing ${counted(shown.length)} of ${counted(all.length)} ${noun}s.`;
    this.doubts = shown.filter((row) => confidence && this.isOpen(row));
    this.doubts.sort((a, b) => confidence[a] - confidence[b] || area[b] - area[a]);
    this.doubt = -1;
    this.step(0);
  }

  step(by) {
    this.doubt += by;
    byId("previous-doubt").disabled = this.doubt <= 0;
    byId("next-doubt").disabled = this.doubt + 1 >= this.doubts.length;
    byId("doubt-place").textContent = this.doubt < 0 ? "" : `${counted(this.doubt + 1)} of ${counted(this.doubts.length)}`;
    if (!by) return;
    this.selected = this.doubts[this.doubt];
    this.describe();
    this.page.view.visit(this.page.layer.shapes.box(this.selected));
  }

  paint(context, camera) {
    const fill = (row) => (this.passes(row) ? this.data.classes[this.label(row)]?.colour : FADED);
    this.page.layer.paint(context, camera, fill);
  }

  mark(context, camera) {
    for (const row of this.corrections.keys()) this.page.layer.outline(context, camera, row, INK, 0.8);
    if (this.selected >= 0) this.page.layer.outline(context, camera, this.selected);
  }

  click(row) {
    this.selected = row;
    this.describe();
    this.page.view.compose();
  }

  describe() {
    const { data, selected: row } = this;
    byId("correction-count").textContent = `${counted(this.corrections.size)} made`;
    byId("download-corrections").disabled = !this.corrections.size;
    if (row < 0) return this.invite();
    const decider = data.deciders?.[data.decidedBy[row]];
    const grounds = [data.confidence && `${data.confidence[row]}% confidence`, decider && `decided by ${decider}`];
    let remark = this.isOpen(row) ? grounds.filter(Boolean).join(", ") : "";
    if (this.isKnown(row)) remark = "A known label, kept as given";
    if (this.corrections.has(row)) remark = `Your label. The map had: ${classTitle(data.classes[data.label[row]])}`;
    byId("details").replaceChildren(
      element("h2", {}, rowName(data, row)),
      whereabouts(data, row),
      this.verdict(this.label(row)),
      element("p", { id: "remark", className: "quiet" }, remark),
      this.corrector(row),
      ...probabilities(data, row),
      ...photos(data, row),
      ...evidence(data, row),
    );
  }

  corrector(row) {
    const options = this.data.classes.map((entry, place) => new Option(entry.title, place));
    const choice = element("select", { id: "correct", className: "grow", ariaLabel: "Correct the label" });
    choice.append(new Option("Correct the label…", ""), ...options);
    choice.onchange = () => this.correct(row, Number(choice.value));
    const button = this.corrections.has(row)
      ? element("button", { id: "undo", onclick: () => this.correct(row) }, "Undo")
      : element("button", { id: "confirm", onclick: () => this.correct(row, this.label(row)) }, "Confirm");
    return element("div", { className: "row" }, choice, (this.corrections.has(row) || this.isOpen(row)) && button);
  }

  correct(row, place) {
    if (place === undefined) this.corrections.delete(row);
    else this.corrections.set(row, place);
    this.page.store.write("corrections", [...this.corrections]);
    this.describe();
    this.page.view.repaint();
  }

  // The known labels go in too: a rerun takes its known labels from this table alone.
  download() {
    const { data } = this;
    const rows = [...data.label.keys()].filter((row) => this.corrections.has(row) || this.isKnown(row));
    const origin = (row) => {
      if (!this.corrections.has(row)) return "known";
      return this.label(row) === data.label[row] ? "confirmed" : "corrected";
    };
    const table = this.page.identify(rows, ["label", "origin"], (row) => [data.classes[this.label(row)].name, origin(row)]);
    downloadTable("corrections.csv", table.columns, table.cells);
  }
}
