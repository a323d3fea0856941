// Put the page together. A mode (exploring, or labelling a sample) decides what is painted and clicked.

class Page {
  constructor(data, backdrop) {
    Object.assign(this, { data, backdrop, store: new Store(data.fingerprint) });
    for (const node of document.querySelectorAll("[data-needs]")) node.hidden = !data[node.dataset.needs];
    this.layer = data.pixels ? new PixelLayer(data) : new RowLayer(data, "shapes", data.points);
    this.around = data["around.x"] && new RowLayer(data, "around", false);
    this.footprints = data["footprints.x"] && new RowLayer(data, "footprints", false);
    this.streets = data.streetStyles && new StreetLayer(data);
    this.view = new MapView(byId("map"), {
      bounds: data.bounds,
      metresPerUnit: data.metresPerUnit,
      paint: (context, camera) => this.paint(context, camera),
      mark: (context, camera) => this.mode?.mark(context, camera),
      onClick: (x, y, scale) => this.mode.click(this.layer.find(x, y, scale)),
    });
    byId("zoom-in").onclick = () => this.view.zoom(2);
    byId("zoom-out").onclick = () => this.view.zoom(0.5);
    byId("home").onclick = () => this.view.home();
    byId("opacity").oninput = () => this.view.follow();

    const sampling = !data.pixels && new SampleMode(this);
    if (data.sample) {
      sampling.start(sampling.sample ?? sampling.given());
    } else {
      this.explore = data.pixels ? new PixelMode(this) : new RowMode(this);
      this.enter(this.explore);
    }
  }

  enter(mode) {
    this.mode = mode;
    const name = mode === this.explore ? "explore" : "sample";
    for (const node of document.querySelectorAll("[data-mode]")) node.hidden = node.dataset.mode !== name;
    if (mode === this.explore) this.view.home();
  }

  paint(context, camera) {
    if (this.backdrop) paintImage(context, camera, this.backdrop, this.data.backdrop.bounds, true);
    context.globalAlpha = this.backdrop ? byId("opacity").valueAsNumber / 100 : 1;
    this.mode?.paint(context, camera);
    if (camera.scale / this.data.metresPerUnit > 0.15) this.footprints?.paint(context, camera, () => `${INK}16`, `${INK}50`);
    this.streets?.paint(context, camera);
    context.globalAlpha = 1;
  }

  // A table of rows with the columns by which landloom finds them again, and then some more.
  identify(rows, more, valuesOf) {
    const { data } = this;
    const columns = ["row", "lon", "lat", ...more];
    const cells = rows.map((row) => [row + 1, ...position(data, row), ...valuesOf(row)]);
    if (!data.ids) return { columns, cells };
    const others = columns.map((name) => (name === data.idColumn ? `map_${name}` : name));
    return { columns: [data.idColumn, ...others], cells: cells.map((line, i) => [data.ids[rows[i]], ...line]) };
  }
}

try {
  const data = await loadData();
  const backdrop = data.backdrop && element("img", { src: data.backdrop.image });
  await backdrop?.decode();
  new Page(data, backdrop);
  byId("status").hidden = true;
  // The second frame begins once the first, with the map in it, has been drawn.
  requestAnimationFrame(() => requestAnimationFrame(() => (document.body.dataset.drawnMs = Math.round(performance.now()))));
} catch (fault) {
  byId("status").textContent = `The map could not be drawn (${fault.message}). It needs a browser from 2023 or later.`;
  throw fault;
}
