// The tables that the page hands out and takes back.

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

// Rows of cells from a table. Its first line shows whether commas, semicolons or tabs part them.
function parseTable(text) {
  const [mark = ","] = text.match(/[,;\t]/) ?? [];
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^${mark}\\r\\n]*))(${mark}|\\r\\n|\\r|\\n|$)`, "g");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cells)) {
    const cell = quoted === undefined ? plain : quoted.replaceAll('""', '"');
    rows.at(-1).push(cell.startsWith("'") && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell);
    if (end !== mark) rows.push([]);
  }
  return rows.filter((cells) => cells.some(Boolean));
}

// A table of rows with the columns by which landloom finds them again, and then some more.
function tableOfRows(data, rows, more, valuesOf) {
  const columns = ["row", "lon", "lat", ...more];
  const cells = rows.map((row) => [row + 1, ...position(data, row), ...valuesOf(row)]);
  if (!data.ids) return { columns, cells };
  const others = columns.map((name) => (name === data.idColumn ? `map_${name}` : name));
  return { columns: [data.idColumn, ...others], cells: cells.map((line, i) => [data.ids[rows[i]], ...line]) };
}
