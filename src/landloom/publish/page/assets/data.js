// Unpack what packing.py stored in the page.

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer();
}

// Whole numbers are stored as differences, sign in the lowest bit, one plane for each byte.
function readIntegers(bytes, count) {
  const values = new Int32Array(count);
  let value = 0;
  for (let i = 0; i < count; i++) {
    const folded =
      bytes[i] | (bytes[count + i] << 8) | (bytes[2 * count + i] << 16) | (bytes[3 * count + i] << 24);
    value = (value + ((folded >>> 1) ^ -(folded & 1))) | 0;
    values[i] = value;
  }
  return values;
}

function readPart(buffer, { kind, start, size }) {
  const bytes = new Uint8Array(buffer, start, size);
  if (kind === "json") return JSON.parse(new TextDecoder().decode(bytes));
  return kind === "integers" ? readIntegers(bytes, size / 4) : bytes;
}

async function unpack(parts, base64) {
  const buffer = await inflate(base64);
  return Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, readPart(buffer, part)]));
}

async function loadData() {
  const { facts, parts } = JSON.parse(document.getElementById("index").textContent);
  return { ...facts, ...(await unpack(parts, document.getElementById("parts").textContent)) };
}

// A row's value in a column that was packed as words.
function wordOf(data, name, row) {
  return data[`${name}.words`]?.[data[name][row]];
}

// The two classes of a pair, which content.py numbers from their places.
function tiedClasses(data, pair) {
  return [data.classes[pair >> 8], data.classes[pair & 255]];
}

function position(data, row) {
  return [data.lon[row], data.lat[row]].map((millionths) => (millionths / 1e6).toFixed(6));
}

// Map units from degrees, by the cubic that build.py fitted; null for a position off the map.
function project({ projection }, lon, lat) {
  if (!projection) return null;
  const { centre, reach, weights } = projection;
  const u = (((lon - centre[0] + 540) % 360) - 180) / reach[0];
  const v = (lat - centre[1]) / reach[1];
  if (!(Math.abs(u) <= 1 && Math.abs(v) <= 1)) return null;
  return weights.map((axis) => axis.reduce((sum, weight, i) => sum + weight * u ** (i >> 2) * v ** (i & 3), 0));
}

// The position of each group's first item, and the end of the last.
function offsets(counts) {
  const starts = new Int32Array(counts.length + 1);
  for (let i = 0; i < counts.length; i++) starts[i + 1] = starts[i] + counts[i];
  return starts;
}

// The rings, lines or points of a set of rows, in map units with y pointing north.
class Shapes {
  constructor(data, name) {
    this.x = data[`${name}.x`];
    this.y = data[`${name}.y`];
    this.firstVertex = offsets(data[`${name}.lengths`]);
    this.firstRun = offsets(data[`${name}.runs`]);
    this.count = this.firstRun.length - 1;
    this.boxes = new Float64Array(4 * this.count);
    for (let row = 0; row < this.count; row++) this.boxes.set(this.measure(row), 4 * row);
  }

  measure(row) {
    const box = [Infinity, Infinity, -Infinity, -Infinity];
    const end = this.firstVertex[this.firstRun[row + 1]];
    for (let v = this.firstVertex[this.firstRun[row]]; v < end; v++) {
      box[0] = Math.min(box[0], this.x[v]);
      box[1] = Math.min(box[1], this.y[v]);
      box[2] = Math.max(box[2], this.x[v]);
      box[3] = Math.max(box[3], this.y[v]);
    }
    return box;
  }

  has(row) {
    return this.firstRun[row + 1] > this.firstRun[row];
  }

  box(row) {
    return this.boxes.subarray(4 * row, 4 * row + 4);
  }

  size(row) {
    const b = this.boxes;
    return Math.max(b[4 * row + 2] - b[4 * row], b[4 * row + 3] - b[4 * row + 1]);
  }

  touches(row, [west, south, east, north]) {
    const b = this.boxes;
    return b[4 * row] <= east && b[4 * row + 2] >= west && b[4 * row + 1] <= north && b[4 * row + 3] >= south;
  }

  // A point is inside where a ray from it crosses the rings an odd number of times.
  contains(row, px, py) {
    const { x, y } = this;
    let inside = false;
    for (let run = this.firstRun[row]; run < this.firstRun[row + 1]; run++) {
      for (let v = this.firstVertex[run] + 1; v < this.firstVertex[run + 1]; v++) {
        if (y[v] > py === y[v - 1] > py) continue;
        if (px < x[v] + ((py - y[v]) * (x[v - 1] - x[v])) / (y[v - 1] - y[v])) inside = !inside;
      }
    }
    return inside;
  }

  // Add a row to the canvas's path, leaving out vertices that fall on the one before.
  trace(context, row, { left, top, scale }) {
    for (let run = this.firstRun[row]; run < this.firstRun[row + 1]; run++) {
      const first = this.firstVertex[run];
      const last = this.firstVertex[run + 1] - 1;
      let lastX = (this.x[first] - left) * scale;
      let lastY = (top - this.y[first]) * scale;
      context.moveTo(lastX, lastY);
      for (let v = first + 1; v <= last; v++) {
        const x = (this.x[v] - left) * scale;
        const y = (top - this.y[v]) * scale;
        if (v < last && Math.abs(x - lastX) + Math.abs(y - lastY) < 0.7) continue;
        context.lineTo(x, y);
        lastX = x;
        lastY = y;
      }
    }
  }
}
