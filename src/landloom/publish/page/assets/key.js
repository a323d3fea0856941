// The key, whose classes can be switched off, and the filter by confidence.

const MAX_TIES = 5;

class Key {
  constructor(data, changed) {
    Object.assign(this, { data, changed });
    this.rows = [...data.classes, undefined].map((entry, i) => {
      const box = element("input", { type: "checkbox", checked: true });
      const share = element("span", { className: "figure" });
      const only = element("button", { className: "link only", onclick: () => this.set((other) => other === i) }, "only");
      const label = element("label", { className: "row grow" }, box, swatch(entry), element("span", { className: "grow" }, classTitle(entry)));
      const node = element("div", { className: "row" }, label, only, share);
      return { name: entry?.name ?? "", place: entry ? i : NO_CLASS, box, share, node };
    });
    byId("key").append(...this.rows.map(({ node }) => node));
    byId("key").onchange = () => this.change();
    byId("show-all").onclick = () => this.set(() => true);
    byId("show-none").onclick = () => this.set(() => false);
    for (const id of ["least", "most"]) {
      byId(id).oninput = () => changed(this.read());
      byId(id).onchange = () => this.change();
    }
    this.restore();
  }

  restore() {
    const state = address.read();
    for (const { box, name } of this.rows) box.checked = !state.getAll("hide").includes(name);
    byId("least").value = state.get("least") ?? 0;
    byId("most").value = state.get("most") ?? 100;
    this.read();
  }

  set(isShown) {
    this.rows.forEach(({ box }, i) => (box.checked = isShown(i)));
    this.change();
  }

  read() {
    this.hidden = new Set(this.rows.filter(({ box }) => !box.checked).map(({ place }) => place));
    for (const name of ["least", "most"]) {
      this[name] = byId(name).valueAsNumber;
      byId(name).nextElementSibling.value = `${this[name]}%`;
    }
  }

  change() {
    this.read();
    const hide = this.rows.filter(({ box }) => !box.checked).map(({ name }) => name);
    address.write({ hide, least: this.least || null, most: this.most < 100 ? this.most : null });
    this.changed();
  }

  get isFiltering() {
    return this.hidden.size > 0 || this.least > 0 || this.most < 100;
  }

  passes(place, confidence) {
    return !this.hidden.has(place) && confidence >= this.least && confidence <= this.most;
  }

  // `amounts` has an item for each class, and a last one for what has none. `ties` has parts of that, by pair.
  showShares(amounts, ties = []) {
    const total = amounts.reduce((sum, amount) => sum + amount, 0);
    this.rows.forEach(({ node, share }, i) => {
      node.hidden = !amounts[i];
      share.textContent = percent(amounts[i] / total);
    });
    const largest = [...ties].sort((a, b) => b[1] - a[1]).slice(0, MAX_TIES);
    byId("ties").replaceChildren(...largest.map(([pair, amount]) => this.tieRow(pair, amount / total)));
  }

  tieRow(pair, share) {
    const [first, second] = tiedClasses(this.data, pair);
    const sample = swatch({ colour: `repeating-linear-gradient(90deg, ${first.colour} 0 3px, ${second.colour} 3px 4px)` });
    const title = element("span", { className: "grow" }, `${classTitle(first)} or ${classTitle(second)}`);
    return element("p", { className: "row" }, sample, title, element("span", { className: "figure" }, `(${percent(share)})`));
  }
}
