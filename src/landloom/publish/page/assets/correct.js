// Correcting map.html, most doubtful rows first. The labels stay in the browser until they are downloaded.

class CorrectMode extends RowMode {
  constructor(page) {
    super(page);
    const { data } = page;
    this.labels = new BrowserLabels(data, () => this.refresh());
    const doubts = page.layer.order.filter((row) => data.confidence && this.isPredicted(row));
    this.doubts = doubts.sort((a, b) => data.confidence[a] - data.confidence[b] || data.area[b] - data.area[a]);
    byId("next-doubt").onclick = () => this.step(1);
    byId("previous-doubt").onclick = () => this.step(-1);

    const choice = byId("correct");
    choice.append(...data.classes.map((entry, place) => new Option(entry.title, place)));
    choice.onchange = () => enable("save", choice.value !== "");
    choice.addEventListener("keydown", (event) => event.key === "Enter" && choice.value !== "" && this.save(event));
    byId("save").onclick = (event) => this.save(event);
    byId("confirm").onclick = () => this.give(this.label(this.selected));
    byId("undo").onclick = () => this.labels.set(this.selected);
  }

  enter() {
    this.cursor = this.doubts.indexOf(address.read().get("doubt") - 1);
    super.enter();
  }

  save(event) {
    event.preventDefault();
    this.give(Number(byId("correct").value));
    this.clearChoice();
  }

  give(place) {
    this.labels.set(this.selected, place, this.originOf(this.selected, place));
  }

  clearChoice() {
    byId("correct").value = "";
    enable("save", false);
  }

  select(row, visit) {
    super.select(row, visit);
    this.clearChoice();
  }

  // The next place in `doubts`, or -1. Going back also passes the rows that have been labelled.
  neighbour(by) {
    const wanted = (row) => (this.labels.entries.has(row) ? by < 0 : this.shown[row]);
    let place = this.cursor + by;
    while (place >= 0 && place < this.doubts.length && !wanted(this.doubts[place])) place += by;
    return place < this.doubts.length ? Math.max(place, -1) : -1;
  }

  step(by) {
    this.cursor = this.neighbour(by);
    address.write({ doubt: this.doubts[this.cursor] + 1 });
    this.select(this.doubts[this.cursor], true);
    this.showPlace();
  }

  refresh() {
    // Another filter starts the walk again, from the most doubtful row that passes it.
    const filter = JSON.stringify([[...this.key.hidden], this.key.least, this.key.most]);
    if (filter !== (this.filter ?? filter)) this.cursor = -1;
    this.filter = filter;
    super.refresh();
    this.showPlace();
  }

  showPlace() {
    const counts = (row) => this.labels.entries.has(row) || this.shown[row];
    const [passed, total] = [this.doubts.slice(0, this.cursor + 1), this.doubts].map((rows) => rows.filter(counts).length);
    byId("doubt-place").textContent = passed ? `${counted(passed)} of ${counted(total)}` : "";
    enable("previous-doubt", this.neighbour(-1) >= 0);
    enable("next-doubt", this.neighbour(1) >= 0);
  }
}
