// What the side panel says of one row: where it is, its probabilities, and the reasons for its label.

const DECIDERS = { shape: "its shape and size", neighbours: "its neighbours" };

function rowName(data, row) {
  return data.ids?.[row] ? `${data.idColumn} ${data.ids[row]}` : `${capital(data.noun)} ${row + 1}`;
}

function whereabouts(data, row) {
  const [lon, lat] = position(data, row);
  const link = outsideLink(`https://www.openstreetmap.org/?mlat=${lat}&mlon=${lon}#map=18/${lat}/${lon}`, `${lat}, ${lon}`);
  link.title = "Open this place in OpenStreetMap";
  return element("p", { className: "quiet small" }, !data.points && `${areaText(data.area[row])} at `, link);
}

function verdict(entry) {
  return element("p", { id: "verdict", className: "row verdict" }, swatch(entry), classTitle(entry));
}

// How sure the map is of its own label, and what weighed most.
function grounds(data, row) {
  const decider = wordOf(data, "decidedBy", row);
  const confidence = data.confidence?.[row];
  const sure = confidence && `${confidence < data.doubtful ? "Doubtful: " : ""}${confidence}% confidence`;
  return [sure, decider && `decided by ${DECIDERS[decider] ?? decider.replaceAll("_", " ")}`].filter(Boolean).join(", ");
}

function bar(entry, share) {
  const length = element("div");
  Object.assign(length.style, { width: `${share}%`, background: entry.colour });
  const track = element("div", { className: "track" }, length);
  const figure = element("span", { className: "figure" }, `${share}%`);
  return element("div", { className: "bar" }, element("span", {}, entry.title), track, figure);
}

// A bar for each class, from percentages that are packed class by class.
function classBars(data, percents, row) {
  const shares = data.classes.map((entry, place) => [entry, percents[place * data.label.length + row]]);
  return shares.filter(([, share]) => share > 0).sort((a, b) => b[1] - a[1]).map(([entry, share]) => bar(entry, share));
}

function titled(id, heading, children) {
  return children.length ? [element("h3", {}, heading), element("div", { id }, children)] : [];
}

function probabilities(data, row) {
  if (!data.probabilities) return [];
  // The label's share is its confidence, which is rounded down.
  const own = data.label[row] * data.label.length + row;
  if (data.confidence?.[row] + 1 === data.probabilities[own]) data.probabilities[own]--;
  return titled("probabilities", "How likely each class is", classBars(data, data.probabilities, row));
}

function floorShares(data, row) {
  if (!data.floorArea?.[row]) return [];
  const total = element("p", { className: "small" }, `About ${counted(Number(data.floorArea[row].toPrecision(2)))} m² in all.`);
  return [...titled("floors", "Floor area by use", classBars(data, data.floorShares, row)), total];
}

// What the labelled regions are in which a source found the same as here. `given` gives a row's known class.
function labelledAlike(data, number, row, given) {
  const codes = data[`found.${number}`];
  const counts = data.classes.map((entry) => ({ entry, count: 0 }));
  for (let other = 0; other < data.label.length; other++) {
    const place = other !== row && codes[other] === codes[row] ? given(other) : undefined;
    if (counts[place]) counts[place].count++;
  }
  const total = counts.reduce((sum, { count }) => sum + count, 0);
  if (codes[row] < 0 || !total) return "";
  const own = counts[data.label[row]];
  const shown = counts.sort((a, b) => b.count - a.count).filter((item, rank) => item.count && (rank < 2 || item === own));
  const shares = shown.map(({ entry, count }) => `${counted(count)} ${entry.title}`).join(", ");
  return `Of ${plural(total, `labelled ${data.noun}`)} with “${data[`words.${number}`][codes[row]]}”: ${shares}.`;
}

function sourceReason(data, source, number, row, given) {
  const rows = data.label.length;
  const titleOf = (name) => data.classes.find((entry) => entry.name === name)?.title ?? name;
  const [codes, words, likelihood] = ["found", "words", "likelihood"].map((name) => data[`${name}.${number}`]);
  const found = [];
  for (let at = row; codes[at] >= 0; at += rows) {
    const word = words[codes[at]];
    const meaning = Object.hasOwn(source.meanings, word) && source.meanings[word].map(titleOf).join(" or ");
    found.push(meaning ? `${word} (read as ${meaning})` : word);
  }
  const bars = [];
  for (let at = row; at < likelihood.length; at += rows) {
    if (likelihood[at]) bars.push(bar(data.classes[data[`likeliest.${number}`][at]], likelihood[at]));
  }
  const coverage = data[`coverage.${number}`][row];
  const alike = labelledAlike(data, number, row, given);
  const decided = wordOf(data, "decidedBy", row) === source.name;
  let remark = "";
  if (!bars.length && !alike) {
    const likeness = `the map went by the labelled ${data.noun}s that this source finds most alike, and favoured ${classTitle(data.classes[data.label[row]])}.`;
    if (decided) remark = `${found.length ? `No labelled ${data.noun} has this value` : "It found nothing here"}, so ${likeness}`;
    else remark = found.length ? "This does not point to any of the map's classes." : "Nothing here.";
  }
  const amount = coverage > 0 && element("span", { className: "figure small" }, `${coverage}% coverage`);
  const lines = [found.length && `${source.isLayer ? "Here" : "Most like"}: ${found.join(", ")}`, alike, remark];
  const heading = element("h4", { className: "row" }, element("span", { className: "grow" }, capital(source.name)), amount);
  return element("div", { className: decided ? "decided" : "" }, heading, lines.map((line) => line && element("p", { className: "small" }, line)), bars);
}

function reasons(data, row, given) {
  const sources = (data.sources ?? []).map((source, number) => sourceReason(data, source, number, row, given));
  return titled("evidence", "What each source says", sources.sort((a, b) => b.className.length - a.className.length));
}
