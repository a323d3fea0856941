// Labelling a sample blind: nothing that the map or its sources concluded is on show.

const BLANK = "#fbfbf9";
const SAME_PLACE_M = 1;

// A sample is a table with a `reference` column to fill, the page's row for each of its lines, and an id.
// Each answer is stored under a key of its own.
class SampleMode {
  constructor(page) {
    Object.assign(this, { page, data: page.data });
    this.keys = Object.fromEntries(["sample", "blind"].map((name) => [name, `${name}:${this.data.fingerprint}`]));
    this.sample = this.data.sample ? this.given() : store.read(this.keys.sample);
    const classes = this.data.classes.map(({ name, title }) => ({ name, title }));
    if (!classes.some(({ name }) => name.toLowerCase() === "other")) classes.push({ name: "other", title: "Something else" });
    this.choices = new Choices(byId("choices"), classes, (place) => this.choose(classes[place].name));
    byId("previous-unit").onclick = () => this.go(this.place - 1);
    byId("next-unit").onclick = () => this.go(this.place + 1);
    byId("clear-unit").onclick = () => this.choose("");
    byId("download-sample").onclick = () => this.download();
    byId("leave-sample").onclick = () => this.leave();
    byId("resume-sample").onclick = () => page.enter(this);
    byId("resume-sample").hidden = !this.sample;
    byId("start-sample").onclick = () => this.replace(() => this.draw(byId("sample-size").valueAsNumber));
    byId("open-sample").onclick = () => byId("sample-file").click();
    byId("sample-file").onchange = async ({ target }) => {
      const text = await target.files[0].text();
      target.value = "";
      this.replace(() => this.read(text));
    };
    store.watch("answer:", () => page.mode === this && this.showProgress());
    store.watch(this.keys.sample, () => !this.data.sample && this.adopt(store.read(this.keys.sample)));
  }

  // Whether the page must open blind: it does from the start of a sample until the user leaves it.
  get isUnderWay() {
    return Boolean(this.data.sample || (this.sample && store.read(this.keys.blind)));
  }

  answer(line) {
    const { id, columns, cells } = this.sample;
    return store.read(`answer:${id}:${line}`) ?? cells[line][columns.indexOf("reference")] ?? "";
  }

  get answers() {
    return this.sample?.rows.map((_, line) => this.answer(line)) ?? [];
  }

  replace(make) {
    try {
      const sample = { id: `${Date.now()}-${Math.random()}`, ...make() };
      const done = this.answers.filter(Boolean).length;
      byId("sample-fault").textContent = "";
      if (done && !confirm(`Discard the ${plural(done, "label")} of the present sample?`)) return;
      if (this.sample) for (const key of store.keys(`answer:${this.sample.id}:`)) store.write(key, null);
      store.write(this.keys.sample, sample);
      this.adopt(sample);
      this.page.enter(this);
    } catch (fault) {
      byId("sample-fault").textContent = fault.message;
    }
  }

  adopt(sample) {
    this.sample = sample;
    byId("resume-sample").hidden = !sample;
    if (this.page.mode === this) this.page.enter(sample ? this : this.page.explore);
  }

  // A simple random sample, in random order, of the rows that the map labelled itself.
  draw(size) {
    const rows = this.page.layer.order.filter((row) => this.page.explore.isPredicted(row));
    if (!rows.length) throw new Error("There is nothing to sample: every label on this map is known or empty.");
    if (!(size >= 1)) throw new Error("Give the size of the sample.");
    size = Math.min(Math.floor(size), rows.length);
    for (let i = 0; i < size; i++) {
      const other = i + Math.floor(Math.random() * (rows.length - i));
      [rows[i], rows[other]] = [rows[other], rows[i]];
    }
    rows.length = size;
    return { rows, ...tableOfRows(this.data, rows, ["design", "reference"], () => ["random", ""]) };
  }

  // The sample that the page was made for. `assess` finds points by their position.
  given() {
    const { data } = this;
    const { columns, cells } = data.sample;
    const sample = { id: data.fingerprint, rows: [...cells.keys()], columns, cells };
    if (columns.includes("lon") && columns.includes("lat")) return sample;
    return { ...sample, columns: [...columns, "lon", "lat"], cells: cells.map((line, row) => [...line, ...position(data, row)]) };
  }

  read(text) {
    const [columns = [], ...cells] = parseTable(text);
    if (!columns.includes("row") || !columns.includes("reference") || !cells.length) {
      throw new Error("A sample needs the columns row and reference. Draw one with landloom sample.");
    }
    const units = cells.map((line) => Object.fromEntries(columns.map((name, i) => [name, line[i] ?? ""])));
    units.forEach((unit, line) => {
      const fault = this.mismatch(unit);
      if (fault) throw new Error(`This sample was drawn from another map: on line ${line + 2}, ${fault}.`);
    });
    return { rows: units.map(({ row }) => row - 1), columns, cells };
  }

  // Why a line of a sample is not about this map, if it is not.
  mismatch(unit) {
    const { data } = this;
    const { shapes } = this.page.layer;
    const row = unit.row - 1;
    if (!shapes.has(row)) return "there is no such row here";
    if (unit.lon && unit.lat) {
      const [x, y] = project(data, ...[unit.lon, unit.lat].map((text) => Number(text.replace(",", ".")))) ?? [];
      const reach = SAME_PLACE_M / data.metresPerUnit;
      // Outlines may have been simplified, so the row's bounding box has to do.
      if (data.projection && !shapes.touches(row, [x - reach, y - reach, x + reach, y + reach])) return `the position is not in that ${data.noun}`;
    } else if (data.idColumn in unit && unit[data.idColumn] !== data.ids[row]) {
      return `the ${data.idColumn} is not that row's`;
    }
    const stratum = unit.sample_format && !unit.stratum?.startsWith("(") && unit.stratum;
    const relabelled = stratum && (!this.page.explore.isPredicted(row) || data.classes[data.label[row]].name !== stratum);
    return relabelled ? `the ${data.noun} had another label` : "";
  }

  enter() {
    if (!this.data.sample) store.write(this.keys.blind, true);
    const kept = address.read().get("unit") - 1;
    this.go(kept in this.sample.rows ? kept : Math.max(0, this.answers.indexOf("")));
  }

  leave() {
    store.write(this.keys.blind, null);
    address.write({ unit: null });
    this.page.enter(this.page.explore);
  }

  choose(label) {
    store.write(`answer:${this.sample.id}:${this.place}`, label);
    this.go(label ? Math.min(this.place + 1, this.sample.rows.length - 1) : this.place);
  }

  go(place) {
    const { page, data, sample } = this;
    const row = sample.rows[place];
    this.place = place;
    address.write({ unit: place + 1 });
    byId("sample-place").textContent = `${counted(place + 1)} of ${counted(sample.rows.length)}${data.ids ? `: ${rowName(data, row)}` : ""}`;
    enable("previous-unit", place > 0);
    enable("next-unit", place < sample.rows.length - 1);
    this.showProgress();
    byId("unit").replaceChildren(whereabouts(data, row), ...page.photos.section(row, true));
    if (page.layer.shapes.has(row)) page.view.visit(page.layer.shapes.box(row), data.noun === "pixel" ? 0.045 : 0.4);
  }

  showProgress() {
    const { answers } = this;
    const done = answers.filter(Boolean).length;
    byId("sample-count").textContent = `${counted(done)} of ${counted(answers.length)} labelled.`;
    byId("sample-done").hidden = done < answers.length;
    enable("clear-unit", Boolean(answers[this.place]));
    this.choices.press(answers[this.place]);
  }

  download() {
    const { columns, cells } = this.sample;
    const filled = (line, i) => columns.map((name, column) => (name === "reference" ? this.answer(i) : line[column]));
    downloadTable("sample.csv", columns, cells.map(filled));
  }

  paint(context, camera) {
    const { around, layer, backdrop } = this.page;
    if (backdrop && !around && this.data.sample) return;
    (around ?? layer).paint(context, camera, () => (backdrop ? "transparent" : BLANK), backdrop ? { line: "#ffe95c" } : {});
  }

  mark(context, camera) {
    if (this.place >= 0) this.page.layer.outline(context, camera, this.sample.rows[this.place], MARKED, 2);
  }

  click() {}
}
