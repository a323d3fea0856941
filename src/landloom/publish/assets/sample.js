// Labelling a sample blind: nothing that the map or its sources concluded is on show.

const BLANK = "#fbfbf9";
const MARKED = "#d6007e";

// A sample is a table with a `reference` column to fill, and the page's row for each of its lines.
class SampleMode {
  constructor(page) {
    this.page = page;
    this.sample = page.store.read("sample");
    const choices = page.data.classes.map(({ name, title }) => [name, title]);
    if (!choices.some(([name]) => name.toLowerCase() === "other")) choices.push(["other", "Something else"]);
    this.buttons = choices.map(([value, title]) => element("button", { value, onclick: () => this.choose(value) }, title));
    byId("choices").append(...this.buttons);
    byId("previous-unit").onclick = () => this.go(this.place - 1);
    byId("next-unit").onclick = () => this.go(this.place + 1);
    byId("download-sample").onclick = () => downloadTable("sample.csv", this.sample.columns, this.sample.cells);
    byId("leave-sample").onclick = () => page.enter(page.explore);
    byId("resume-sample").onclick = () => this.start(this.sample);
    byId("resume-sample").hidden = !this.sample;
    byId("start-sample").onclick = () => this.replace(() => this.draw(byId("sample-size").valueAsNumber));
    byId("open-sample").onclick = () => byId("sample-file").click();
    byId("sample-file").onchange = async ({ target }) => {
      const text = await target.files[0].text();
      target.value = "";
      this.replace(() => this.read(text));
    };
  }

  get answer() {
    return this.sample.columns.indexOf("reference");
  }

  get done() {
    return this.sample ? this.sample.cells.filter((cells) => cells[this.answer]).length : 0;
  }

  replace(make) {
    try {
      const sample = make();
      byId("sample-fault").textContent = "";
      if (!this.done || confirm(`Discard the ${this.done} labels of the present sample?`)) this.start(sample);
    } catch (fault) {
      byId("sample-fault").textContent = fault.message;
    }
  }

  // A simple random sample, in random order, of the rows that the map labelled itself.
  draw(size) {
    const rows = this.page.layer.order.filter((row) => this.page.explore.isOpen(row));
    if (!rows.length) throw new Error("There is nothing to sample: every label on this map is known or empty.");
    if (!(size >= 1)) throw new Error("Give the size of the sample.");
    size = Math.min(Math.floor(size), rows.length);
    for (let i = 0; i < size; i++) {
      const other = i + Math.floor(Math.random() * (rows.length - i));
      [rows[i], rows[other]] = [rows[other], rows[i]];
    }
    rows.length = size;
    return { rows, ...this.page.identify(rows, ["design", "reference"], () => ["random", ""]) };
  }

  // The sample that the page was made for. `assess` finds points by their position.
  given() {
    const { data } = this.page;
    const { columns, cells } = data.sample;
    const rows = [...cells.keys()];
    if (columns.includes("lon") || columns.includes("lat")) return { rows, columns, cells };
    return { rows, columns: [...columns, "lon", "lat"], cells: rows.map((row) => [...cells[row], ...position(data, row)]) };
  }

  read(text) {
    const [columns = [], ...cells] = parseTable(text);
    if (!columns.includes("row") || !columns.includes("reference") || !cells.length) {
      throw new Error("A sample needs the columns row and reference, with commas between them.");
    }
    const rows = cells.map((line) => Number(line[columns.indexOf("row")]) - 1);
    const stray = rows.findIndex((row) => !this.page.layer.shapes.has(row));
    if (stray >= 0) throw new Error(`Line ${stray + 2} names a row that is not on this map.`);
    return { rows, columns, cells };
  }

  start(sample) {
    this.sample = sample;
    this.place = Math.max(0, sample.cells.findIndex((cells) => !cells[this.answer]));
    byId("resume-sample").hidden = false;
    this.page.enter(this);
    this.go(this.place);
  }

  choose(label) {
    this.sample.cells[this.place][this.answer] = label;
    this.go(Math.min(this.place + 1, this.sample.rows.length - 1));
  }

  go(place) {
    const { page, sample } = this;
    const row = sample.rows[place];
    const total = counted(sample.rows.length);
    const name = page.data.ids ? `: ${rowName(page.data, row)}` : "";
    this.place = place;
    page.store.write("sample", sample);
    byId("sample-place").textContent = `${counted(place + 1)} of ${total}${name}`;
    byId("sample-count").textContent = `${counted(this.done)} of ${total} labelled.`;
    byId("previous-unit").disabled = place === 0;
    byId("next-unit").disabled = place === sample.rows.length - 1;
    for (const button of this.buttons) button.ariaPressed = String(button.value === sample.cells[place][this.answer]);
    byId("unit").replaceChildren(whereabouts(page.data, row), ...photos(page.data, row, true));
    if (page.layer.shapes.has(row)) page.view.visit(page.layer.shapes.box(row));
  }

  paint(context, camera) {
    const { around, layer, backdrop } = this.page;
    const look = backdrop ? ["transparent", "#ffe95c"] : [BLANK];
    (around ?? layer).paint(context, camera, () => look[0], look[1]);
  }

  mark(context, camera) {
    this.page.layer.outline(context, camera, this.sample.rows[this.place], MARKED);
  }

  click() {}
}
