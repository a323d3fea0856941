// The tables that the page hands out and takes back, and the work kept between visits.

// A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
const FORMULA = /^[=+\-@\t\r]/;
const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

function csvCell(value) {
  let text = String(value ?? "");
  if (FORMULA.test(text) && !NUMBER.test(text)) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadTable(name, columns, rows) {
  const lines = [columns, ...rows].map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  // Excel needs the byte-order mark to read UTF-8.
  const file = new Blob(["\ufeff", ...lines], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name }).click();
}

// Rows of cells from a comma-separated table.
function parseTable(text) {
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^,\r\n]*))(,|\r\n|\r|\n|$)/g)) {
    const cell = quoted === undefined ? plain : quoted.replaceAll('""', '"');
    rows.at(-1).push(cell.startsWith("'") && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell);
    if (end !== ",") rows.push([]);
  }
  return rows.filter((cells) => cells.some(Boolean));
}

// Browsers may refuse storage to a local file or a framed page. The work then lasts for the visit.
class Store {
  constructor(fingerprint) {
    this.prefix = `landloom-1-${fingerprint}-`;
  }

  read(name) {
    try {
      return JSON.parse(localStorage.getItem(this.prefix + name));
    } catch {
      return null;
    }
  }

  write(name, value) {
    try {
      localStorage.setItem(this.prefix + name, JSON.stringify(value));
    } catch {
      window.onbeforeunload = (event) => event.preventDefault();
    }
  }
}
