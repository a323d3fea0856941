// What the canvas shows: regions, points, pixels and streets.

const DOT_RADIUS = 4.5;
const INK = "#1d2329";

function hatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 7, height: 7 });
  const pen = tile.getContext("2d");
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, 7, 7);
  pen.fillStyle = "#aeb2b6";
  for (let i = 0; i < 7; i++) pen.fillRect(i, 6 - i, 1, 1);
  return context.createPattern(tile, "repeat");
}

// Polygons, or points where the rows have none. `fill` gives a row's colour, or null to hatch it.
class RowLayer {
  constructor(data, name, points) {
    this.shapes = new Shapes(data, name);
    this.points = points;
    const rows = Array.from({ length: this.shapes.count }, (_, row) => row);
    const sizes = rows.map((row) => this.shapes.size(row));
    // Largest first, so that no shape is lost under one that overlaps it.
    this.order = rows.filter((row) => this.shapes.has(row)).sort((a, b) => sizes[b] - sizes[a]);
  }

  trace(context, row, camera, grow = 0) {
    context.beginPath();
    if (!this.points) return this.shapes.trace(context, row, camera);
    const [x, y] = this.shapes.box(row);
    const { left, top, scale } = camera;
    context.arc((x - left) * scale, (top - y) * scale, DOT_RADIUS + grow, 0, 2 * Math.PI);
  }

  paint(context, camera, fill, line = "rgba(29, 35, 41, 0.4)") {
    const { shapes, points } = this;
    const { left, top, scale, box } = camera;
    const hatch = hatching(context);
    context.strokeStyle = line;
    context.lineWidth = 0.6;
    let current;
    for (const row of this.order) {
      if (!shapes.touches(row, box)) continue;
      const colour = fill(row) ?? hatch;
      if (colour !== current) context.fillStyle = current = colour;
      const pixels = shapes.size(row) * scale;
      if (pixels < 1.5 && !points) {
        const [west, south, east, north] = shapes.box(row);
        context.fillRect((west - left) * scale, (top - north) * scale, (east - west) * scale, (north - south) * scale);
        continue;
      }
      this.trace(context, row, camera);
      context.fill("evenodd");
      if (pixels > 9 || points) context.stroke();
    }
  }

  outline(context, camera, row, colour = INK, width = 2.5) {
    this.trace(context, row, camera, 3);
    for (const [stroke, extra] of [["#fff", 3], [colour, 0]]) {
      context.strokeStyle = stroke;
      context.lineWidth = width + extra;
      context.stroke();
    }
  }

  // The topmost row at a position, or -1.
  find(x, y, scale) {
    const reach = this.points ? (2 * DOT_RADIUS) / scale : 0;
    const box = [x - reach, y - reach, x + reach, y + reach];
    const near = this.order.filter((row) => this.shapes.touches(row, box));
    if (!this.points) return near.findLast((row) => this.shapes.contains(row, x, y)) ?? -1;
    const distance = (row) => Math.hypot(this.shapes.box(row)[0] - x, this.shapes.box(row)[1] - y);
    return near.sort((a, b) => distance(b) - distance(a)).pop() ?? -1;
  }
}

function paintImage(context, { left, top, scale }, image, [west, south, east, north], smooth = false) {
  const width = (east - west) * scale;
  context.imageSmoothingEnabled = smooth || width < image.width;
  context.drawImage(image, (west - left) * scale, (top - north) * scale, width, (north - south) * scale);
}

// A class raster. Each pixel holds the position of its class in the key, or 255 for none.
class PixelLayer {
  constructor({ pixels, columns, bounds }) {
    Object.assign(this, { pixels, columns, bounds, rows: pixels.length / columns });
    this.image = Object.assign(document.createElement("canvas"), { width: columns, height: this.rows });
  }

  recolour(colours) {
    const bytes = new Uint8Array(4 * 256);
    colours.forEach((colour, i) => {
      bytes.set([1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)).concat(255), 4 * i);
    });
    const table = new Uint32Array(bytes.buffer);
    const picture = new ImageData(this.columns, this.rows);
    const out = new Uint32Array(picture.data.buffer);
    for (let i = 0; i < out.length; i++) out[i] = table[this.pixels[i]];
    this.image.getContext("2d").putImageData(picture, 0, 0);
  }

  paint(context, camera) {
    paintImage(context, camera, this.image, this.bounds);
  }

  // The class at a position, or -1.
  find(x, y) {
    const [west, south, east, north] = this.bounds;
    if (x < west || x >= east || y <= south || y > north) return -1;
    const column = Math.floor(((x - west) / (east - west)) * this.columns);
    const row = Math.floor(((north - y) / (north - south)) * this.rows);
    const value = this.pixels[row * this.columns + column];
    return value === 255 ? -1 : value;
  }
}

// Streets by kind, each with a width on the ground: see publish/streets.py.
class StreetLayer {
  constructor(data) {
    this.shapes = new Shapes(data, "streets");
    this.kinds = data["streets.kind"];
    this.styles = data.streetStyles;
    this.metresPerUnit = data.metresPerUnit;
  }

  paint(context, camera) {
    for (const pass of ["casing", "colour"]) {
      this.styles.forEach((style, kind) => {
        const width = Math.max((style.metres / this.metresPerUnit) * camera.scale, style.least);
        if (!style[pass] || width < 0.3 || (pass === "casing" && width < 1.5)) return;
        context.strokeStyle = style[pass];
        context.lineWidth = pass === "casing" ? width + 1 : width;
        context.setLineDash(style.dashed ? [4 * width, 3 * width] : []);
        this.stroke(context, camera, kind);
      });
    }
    context.setLineDash([]);
  }

  stroke(context, camera, kind) {
    for (let row = 0; row < this.shapes.count; row++) {
      if (this.kinds[row] !== kind || !this.shapes.touches(row, camera.box)) continue;
      context.beginPath();
      this.shapes.trace(context, row, camera);
      context.stroke();
    }
  }
}
