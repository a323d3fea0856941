// A row's photos, and the viewer that shows one large.

class Photos {
  // `sourceOf` gives the address of a photo, small or large, or nothing if the page lacks it.
  constructor(data, sourceOf) {
    Object.assign(this, { data, all: data.photos, sourceOf });
    const viewer = byId("viewer");
    byId("previous-photo").onclick = () => this.view(this.place - 1);
    byId("next-photo").onclick = () => this.view(this.place + 1);
    byId("close-viewer").onclick = () => viewer.close();
    viewer.addEventListener("click", ({ target, detail }) => target === viewer && detail < 2 && viewer.close());
    viewer.addEventListener("keydown", ({ key }) => key.startsWith("Arrow") && this.view(this.place + (/Left|Up/.test(key) ? -1 : 1)));
  }

  of(row) {
    return this.all?.of[row] ?? [];
  }

  // In a blind sample the photos show, but neither their labels nor their names, which may give one away.
  caption(photo, blind, number) {
    const { all, data } = this;
    const name = blind ? "Photo" : all.name[photo];
    const title = data.classes.find((entry) => entry.name === all.label[photo])?.title ?? capital(all.label[photo]);
    const lines = [
      !blind && title && `${data.cameras ? `${number}. ` : ""}${title}, ${all.confidence[photo]}%`,
      all.link[photo] ? outsideLink(all.link[photo], name) : !blind && name,
      [all.owner[photo], all.licence[photo]].filter(Boolean).join(", "),
    ];
    return lines.map((line, i) => line && element("div", { className: i ? "quiet" : "" }, line));
  }

  section(row, blind = false) {
    const total = this.all?.totals[row];
    if (!total) return [];
    const listed = this.of(row).filter((photo) => !blind || this.sourceOf(photo));
    const pictured = listed.filter((photo) => this.sourceOf(photo));
    const figures = listed.map((photo, i) => {
      const image = this.sourceOf(photo) && element("img", { src: this.sourceOf(photo), alt: `Photo ${i + 1}. Enlarge it` });
      const open = () => this.open(pictured, pictured.indexOf(photo), blind);
      const button = image && element("button", { className: "photo", onclick: open }, image);
      return element("figure", {}, button, element("figcaption", {}, this.caption(photo, blind, i + 1)));
    });
    const withheld = this.all.withheld[row];
    const missing = total - pictured.length - (withheld ?? 0);
    const remarks = [
      withheld && `Left out as private (indoors, with no licence): ${counted(withheld)}.`,
      missing > 0 && `Not pictured here: ${counted(missing)}.`,
      (withheld || missing > 0) && !this.data.cameras && "landloom review shows them.",
    ];
    const remark = element("p", { className: "quiet small" }, remarks.filter(Boolean).join(" "));
    return [element("h3", {}, plural(total, "photo")), element("div", { className: "photos" }, figures), remark];
  }

  open(photos, place, blind) {
    Object.assign(this, { photos, blind });
    this.view(place);
    byId("viewer").showModal();
  }

  view(place) {
    const { photos } = this;
    this.place = (place + photos.length) % photos.length;
    byId("large-photo").replaceChildren(element("img", { src: this.sourceOf(photos[this.place], true), alt: "The photo" }));
    byId("photo-caption").replaceChildren(...this.caption(photos[this.place], this.blind, this.place + 1).filter(Boolean));
    byId("photo-place").textContent = `${this.place + 1} of ${photos.length}`;
  }
}
