// What the side panel says of one row. Text goes in as text, never as markup.

const NO_CLASS = 255;
const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll("_", " ");

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function swatch(entry) {
  const node = element("span", { className: entry ? "swatch" : "swatch hatched" });
  if (entry) node.style.background = entry.colour;
  return node;
}

function classTitle(entry) {
  return entry ? `${entry.code.replace(/_[A-Za-z]+$/, "")} ${entry.title}`.trim() : "No evidence";
}

function bar(title, percent, colour = "") {
  const length = element("div");
  Object.assign(length.style, { width: `${percent}%`, background: colour });
  return element(
    "div",
    { className: "bar" },
    element("span", {}, title),
    element("div", { className: "track" }, length),
    element("span", { className: "figure" }, `${percent}%`),
  );
}

function outsideLink(href, text) {
  return element("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);
}

function position(data, row) {
  return [data.lon[row], data.lat[row]].map((millionths) => (millionths / 1e6).toFixed(6));
}

function rowName(data, row) {
  return data.ids?.[row] ? `${data.idColumn} ${data.ids[row]}` : `${capital(data.noun)} ${row + 1}`;
}

function whereabouts(data, row) {
  const [lon, lat] = position(data, row);
  const metres = data.area[row];
  const size = metres < 1e4 ? `${counted(metres)} m²` : `${counted(Math.round(metres / 1e3) / 10)} ha`;
  const link = outsideLink(`https://www.openstreetmap.org/?mlat=${lat}&mlon=${lon}#map=18/${lat}/${lon}`, `${lat}, ${lon}`);
  link.title = "Open this place in OpenStreetMap";
  return element("p", { className: "quiet small" }, !data.points && `${size} at `, link);
}

function probabilities(data, row) {
  if (!data.probabilities) return [];
  const rows = data.label.length;
  const bars = data.classes
    .map((entry, place) => [entry, data.probabilities[place * rows + row]])
    .filter(([, percent]) => percent > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([entry, percent]) => bar(entry.title, percent, entry.colour));
  return bars.length ? [element("h3", {}, "Probabilities"), element("div", { id: "probabilities" }, bars)] : [];
}

function evidence(data, row) {
  if (!data.sources?.length) return [];
  const rows = data.label.length;
  const sources = data.sources.map((source, number) => {
    const seen = data[`seen.${number}`][row];
    const codes = data[`found.${number}`] ?? [];
    const found = [];
    for (let at = row; codes[at] >= 0; at += rows) found.push(data[`words.${number}`][codes[at]]);
    const unseen = found.length ? "names no class" : "saw nothing";
    const amount = element("span", { className: "figure small" }, seen ? `saw ${seen}%` : unseen);
    const heading = element("h4", { className: "row" }, element("span", { className: "grow" }, capital(source.name)), amount);
    const bars = [];
    for (let at = row; at < data[`likelihood.${number}`].length; at += rows) {
      const percent = data[`likelihood.${number}`][at];
      if (percent) bars.push(bar(capital(source.classes[data[`likeliest.${number}`][at]]), percent));
    }
    return element("div", {}, heading, element("p", { className: "quiet small" }, found.join(", ")), bars);
  });
  return [element("h3", {}, "Evidence"), element("div", { id: "evidence" }, sources)];
}

// In a blind sample the photos show, but neither their labels nor their names, which may give one away.
function photos(data, row, blind = false) {
  const { photos: all, thumbnails = {} } = data;
  const shown = (all?.of[row] ?? []).filter((photo) => !blind || thumbnails[photo]);
  if (!shown.length) return [];
  const figures = shown.map((photo) => {
    const name = blind ? "Photo" : all.name[photo];
    const lines = [
      !blind && all.label[photo] && `${capital(all.label[photo])}, ${all.confidence[photo]}%`,
      all.link[photo] ? outsideLink(all.link[photo], name) : !blind && name,
      [all.owner[photo], all.licence[photo]].filter(Boolean).join(", "),
    ];
    const caption = lines.map((line, i) => line && element("div", { className: i ? "quiet" : "" }, line));
    const image = thumbnails[photo] && element("img", { src: thumbnails[photo], alt: name });
    return element("figure", {}, image, element("figcaption", {}, caption));
  });
  const total = all.counts[row];
  const heading = total > shown.length ? `Photos: ${shown.length} of ${counted(total)}` : "Photos";
  return [element("h3", {}, heading), element("div", { className: "photos" }, figures)];
}
