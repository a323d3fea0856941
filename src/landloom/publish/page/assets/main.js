// Put the page together. A mode (exploring, or labelling a sample) decides what is painted and clicked.

class MapPage {
  // `parts` are the classes that differ between map.html and `landloom review`.
  constructor(data, parts) {
    this.data = data;
    for (const node of document.querySelectorAll("[data-needs]")) node.hidden = !data[node.dataset.needs];
    this.layer = data.pixels ? new PixelLayer(data) : new RowLayer(data, "shapes", data.points);
    this.around = data["around.x"] && new RowLayer(data, "around", false);
    this.footprints = data["footprints.x"] && new RowLayer(data, "footprints", false);
    this.streets = data.streetStyles && new StreetLayer(data);
    this.backdrop = data.backdrop && new parts.Backdrop(data.backdrop, () => this.view.repaint());
    this.photos = new Photos(data, (photo, large) => parts.photoSource(data, photo, large));
    this.view = new MapView(byId("map"), {
      bounds: data.bounds,
      metresPerUnit: data.metresPerUnit,
      paint: (context, camera) => this.mode && this.paint(context, camera),
      mark: (context, camera) => this.mode?.mark(context, camera),
      onClick: (x, y, scale) => this.mode.click(this.layer.find(x, y, scale)),
    });
    byId("zoom-in").onclick = () => this.view.zoom(2);
    byId("zoom-out").onclick = () => this.view.zoom(0.5);
    byId("home").onclick = () => this.view.home();
    byId("opacity").oninput = () => this.view.follow();

    this.explore = !data.sample && (data.pixels ? new PixelMode(this) : new parts.Rows(this));
    this.sampling = !data.pixels && parts.Sample && new parts.Sample(this);
  }

  enter(mode) {
    this.mode = mode;
    const name = mode === this.explore ? "explore" : "sample";
    for (const node of document.querySelectorAll("[data-mode]")) node.hidden = node.dataset.mode !== name;
    mode.enter();
  }

  paint(context, camera) {
    const { backdrop, data } = this;
    backdrop?.paint(context, camera);
    const tinted = backdrop && this.mode === this.explore;
    context.globalAlpha = tinted ? byId("opacity").valueAsNumber / 100 : 1;
    this.mode.paint(context, camera);
    // Over an image, footprints and streets would only hide the real ones.
    if (backdrop && !tinted) return;
    if (!backdrop && camera.scale / data.metresPerUnit > 0.15) this.footprints?.paint(context, camera, () => `${INK}16`, { line: `${INK}50` });
    this.streets?.paint(context, camera);
  }
}

async function start(parts) {
  try {
    const page = new MapPage(await loadData(), parts);
    await page.backdrop?.load(page.backdrop.pictures[0]);
    page.enter(page.sampling?.isUnderWay ? page.sampling : page.explore);
    byId("status").hidden = true;
    // The second frame begins once the first, with the map in it, has been drawn.
    requestAnimationFrame(() => requestAnimationFrame(() => (document.body.dataset.drawnMs = Math.round(performance.now()))));
  } catch (fault) {
    byId("status").textContent = `The map could not be drawn (${fault.message}). It needs a browser from 2023 or later.`;
    throw fault;
  }
}
