// Finding a row by its id or number, a street by its name, or a position.

const MAX_RESULTS = 8;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

class Search {
  constructor(page, select) {
    Object.assign(this, { page, data: page.data, select });
    byId("search").onsubmit = (event) => {
      event.preventDefault();
      this.run(folded(byId("query").value));
    };
  }

  // An exact match, or the only one, is shown at once. Others are listed.
  run(query) {
    const results = query ? [...this.rows(query), ...this.streets(query), ...this.positions(query)] : [];
    const exact = results.filter((result) => result.exact);
    const shown = exact.length ? exact : results;
    const buttons = shown.slice(0, MAX_RESULTS).map(({ text, go }) => element("button", { type: "button", className: "link", onclick: go }, text));
    const remark = shown.length > MAX_RESULTS ? `and ${counted(shown.length - MAX_RESULTS)} more` : query && !shown.length ? "Nothing on this map matches." : "";
    byId("results").replaceChildren(...(shown.length > 1 ? buttons : []), remark);
    this.street = this.spot = undefined;
    if (shown.length === 1) shown[0].go();
    this.page.view.compose();
  }

  rows(query) {
    const { data } = this;
    if (!data.label) return [];
    const found = (row, exact) => ({ text: rowName(data, row), exact, go: () => this.select(row, true) });
    this.ids ??= (data.ids ?? []).map(folded);
    const id = data.ids && query.startsWith(`${folded(data.idColumn)} `) ? query.slice(data.idColumn.length).trim() : query;
    const byName = [...this.ids.keys()].filter((row) => this.ids[row].includes(id)).map((row) => found(row, this.ids[row] === id));
    // Only `landloom review` has the input's other text, such as addresses.
    this.texts ??= (data.texts ?? []).map(folded);
    const others = [...this.texts.keys()].filter((row) => this.texts[row].includes(query) && !this.ids[row]?.includes(id));
    const results = [...byName, ...others.map((row) => ({ ...found(row, false), text: `${rowName(data, row)}: ${data.texts[row].slice(0, 80)}` }))];
    const [, word, number] = query.match(/^(row|region|building|photo|point)?\s*(\d+)$/) ?? [];
    const numbered = this.page.layer.shapes.has(number - 1) && !results.some(({ exact }) => exact);
    return numbered ? [found(number - 1, Boolean(word)), ...results] : results;
  }

  streets(query) {
    const { streets, view } = this.page;
    const names = [...new Set(streets?.names)].filter((name) => folded(name).includes(query));
    const go = (name) => () => {
      const boxes = [...streets.names.keys()].filter((row) => streets.names[row] === name).map((row) => streets.shapes.box(row));
      this.street = name;
      view.visit([0, 1, 2, 3].map((side) => Math[side < 2 ? "min" : "max"](...boxes.map((box) => box[side]))), 0.8);
    };
    return names.map((name) => ({ text: name, exact: folded(name) === query, go: go(name) }));
  }

  // Latitude and longitude in either order, whichever lies on the map.
  positions(query) {
    const parts = query.match(/^(-?\d+[.,]\d+)°?\s*([nsew]?)[\s,;]+(-?\d+[.,]\d+)°?\s*([nsew]?)$/);
    if (!parts) return [];
    const [a, b] = [1, 3].map((i) => Number(parts[i].replace(",", ".")) * (/[sw]/.test(parts[i + 1]) ? -1 : 1));
    const spot = project(this.data, b, a) ?? project(this.data, a, b);
    const go = () => {
      this.spot = spot;
      this.page.view.visit([...spot, ...spot]);
      this.select(this.page.layer.find(...spot, this.page.view.scale));
    };
    return spot ? [{ text: query, exact: true, go }] : [];
  }

  mark(context, camera) {
    if (this.street) this.page.streets.highlight(context, camera, this.street);
    if (!this.spot) return;
    context.beginPath();
    context.arc((this.spot[0] - camera.left) * camera.scale, (camera.top - this.spot[1]) * camera.scale, 5, 0, 2 * Math.PI);
    context.fillStyle = MARKED;
    context.fill();
  }
}
