// Labelling while the map learns: the server offers the region whose label would help it most.

const CAMERA = "#1c5aa6";

class ReviewMode extends RowMode {
  constructor(page) {
    super(page);
    this.offered = []; // in the order in which they were shown
    this.labels = new Connection(page.data, (relabelled) => this.update(relabelled));
    this.choices = new Choices(byId("classes"), page.data.classes, (place) => this.give(place));
    const actions = { "next-best": ["n", () => this.advance()], back: ["b", () => this.back()], confirm: ["c", () => this.give(this.proposed)] };
    for (const [id, [key, act]] of Object.entries(actions)) {
      byId(id).onclick = act;
      shortcut(key, byId(id), () => byId(id).click());
    }
    byId("undo").onclick = () => this.labels.set(this.selected);
    byId("write").onclick = () => this.labels.send({ method: "POST", path: "outputs" });
  }

  enter() {
    if (address.read().has("offered")) this.offered.push(address.read().get("offered") - 1);
    super.enter();
    this.labels.exchange();
  }

  get next() {
    return this.labels.state.next.find((row) => !this.offered.includes(row) && !this.labels.entries.has(row));
  }

  // A region that was offered was not picked by the user, and its label's origin says so.
  give(place) {
    const row = this.selected;
    if (this.labels.fault && this.labels.unsaved) return;
    const offered = this.offered.includes(row);
    const suggested = offered || this.labels.entries.get(row)?.origin === "suggested";
    this.labels.set(row, place, suggested ? "suggested" : this.originOf(row, place));
    if (offered) this.advance();
  }

  advance() {
    const last = this.offered.at(-1);
    if (last !== undefined && !this.labels.entries.has(last)) {
      if (last !== this.selected) return this.select(last, true);
      this.labels.send({ method: "PUT", path: `skipped/${last}` });
    }
    const row = this.next;
    this.waiting = row === undefined;
    if (this.waiting) return this.update(false);
    this.offered.push(row);
    address.write({ offered: row + 1 });
    this.select(row, true);
    // So that the next region's photos are there when it is.
    for (const photo of this.page.photos.of(this.next).slice(0, 4)) new Image().src = this.page.photos.sourceOf(photo);
  }

  get previous() {
    const place = this.offered.indexOf(this.selected);
    return place === 0 ? undefined : this.offered.at(place < 0 ? -1 : place - 1);
  }

  back() {
    this.select(this.previous, true);
  }

  update(relabelled) {
    const { state, fault, unsaved, entries } = this.labels;
    if (relabelled) this.refresh();
    if (this.waiting && this.next !== undefined) return this.advance();
    const learning = state.learning ? "The map is learning…" : "The map is up to date.";
    const exhausted = state.version >= 0 && !state.learning && this.next === undefined;
    byId("progress").textContent = unsaved ? "Saving…" : `${plural(entries.size, "label")} saved. ${learning}${exhausted ? " No region is left to offer." : ""}`;
    byId("written").textContent = state.writing ? "Writing…" : state.written;
    enable("write", !state.writing);
    warn(fault ? `${unsaved ? `Not saved: ${plural(unsaved, "label")}. ` : ""}${fault}` : state.fault);
  }

  // The map may change its mind while the user looks, and Confirm must not change under their finger.
  select(row, visit) {
    this.proposed = this.data.label[row];
    super.select(row, visit);
  }

  describe() {
    super.describe();
    const proposal = this.data.classes[this.proposed];
    byId("proposal").textContent = proposal?.title ?? "";
    if (!proposal) enable("confirm", false);
    enable("back", this.previous !== undefined);
    this.choices.press(this.data.classes[this.labels.entries.get(this.selected)?.place]?.name);
  }

  // Where the selected region's photos were taken, and which way they look.
  mark(context, camera) {
    super.mark(context, camera);
    const cameras = this.page.photos.of(this.selected).map((photo, i) => [i + 1, this.data.cameras[photo]]);
    for (const [number, [east, north, heading]] of cameras.filter(([, place]) => place).reverse()) {
      const [x, y] = [(east - camera.left) * camera.scale, (camera.top - north) * camera.scale];
      const turn = ((heading - 90) * Math.PI) / 180;
      const sectors = [heading !== null && [`${CAMERA}70`, 34, turn - 0.6, turn + 0.6], ["#fff", 10, 0, 7], [CAMERA, 8.5, 0, 7]];
      for (const [colour, ...arc] of sectors.filter(Boolean)) {
        context.fillStyle = colour;
        context.beginPath();
        context.moveTo(x, y);
        context.arc(x, y, ...arc);
        context.fill();
      }
      Object.assign(context, { fillStyle: "#fff", font: "bold 11px system-ui, sans-serif", textAlign: "center" });
      context.fillText(number, x, y + 4);
    }
  }
}
