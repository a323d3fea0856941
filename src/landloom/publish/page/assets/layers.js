// What the canvas shows: regions, points, pixels and streets.

const DOT_RADIUS = 4.5;
const INK = "#1d2329";
const MARKED = "#d6007e";
const PATTERNS = new Map();

// Diagonal stripes: thin and grey for no label, and in a class's colour on a pale ground for a doubtful one.
function stripes(context, colour) {
  if (!PATTERNS.has(colour)) {
    const tile = Object.assign(document.createElement("canvas"), { width: 7, height: 7 });
    const pen = tile.getContext("2d");
    for (const fill of colour ? ["#fff", `${colour}4d`] : ["#fff"]) {
      pen.fillStyle = fill;
      pen.fillRect(0, 0, 7, 7);
    }
    pen.fillStyle = colour ?? "#aeb2b6";
    for (let i = 0; i < 7; i++) {
      for (const x of colour ? [i, (i + 1) % 7] : [6 - i]) pen.fillRect(x, i, 1, 1);
    }
    PATTERNS.set(colour, context.createPattern(tile, "repeat"));
  }
  return PATTERNS.get(colour);
}

// Upright stripes of two classes' colours, for a row that is one of the two.
function tiedStripes(context, entries) {
  const key = entries.map(({ colour }) => colour).join();
  if (!PATTERNS.has(key)) {
    const tile = Object.assign(document.createElement("canvas"), { width: 4, height: 1 });
    const pen = tile.getContext("2d");
    entries.forEach(({ colour }, i) => {
      pen.fillStyle = colour;
      pen.fillRect(3 * i, 0, 3, 1);
    });
    PATTERNS.set(key, context.createPattern(tile, "repeat"));
  }
  return PATTERNS.get(key);
}

// Polygons, or points where the rows have none.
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

  // `fill` gives a row's colour or pattern, or null to leave it out. A `bold` row shows however small it is.
  paint(context, camera, fill, { line = "rgba(29, 35, 41, 0.4)", bold = false } = {}) {
    const { shapes, points } = this;
    const { left, top, scale, box } = camera;
    context.strokeStyle = line;
    context.lineWidth = bold ? 1.1 : 0.6;
    let current;
    for (const row of this.order) {
      const colour = shapes.touches(row, box) && fill(row);
      if (!colour) continue;
      if (colour !== current) context.fillStyle = current = colour;
      const pixels = shapes.size(row) * scale;
      if (pixels < (bold ? 4 : 1.5) && !points) {
        const [west, south, east, north] = shapes.box(row);
        const [x, y] = [(west - left) * scale, (top - north) * scale];
        context.fillRect(x, y, bold ? 4 : (east - west) * scale, bold ? 4 : (north - south) * scale);
        if (bold) context.strokeRect(x, y, 4, 4);
        continue;
      }
      this.trace(context, row, camera);
      context.fill("evenodd");
      if (pixels > 9 || points || bold) context.stroke();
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

// The image under the map: an overview, then any close views, each decoded when it first comes into sight.
class BackdropLayer {
  constructor({ pictures, smooth }, repaint) {
    Object.assign(this, { pictures, smooth, repaint });
  }

  load(picture) {
    picture.node = element("img", { src: picture.image });
    return picture.node.decode().then(() => (picture.ready = true));
  }

  paint(context, camera) {
    const [west, south, east, north] = camera.box;
    for (const picture of this.pictures) {
      const box = picture.bounds;
      const near = picture === this.pictures[0] || (box[2] - box[0]) * camera.scale > 150;
      if (!near || box[0] > east || box[2] < west || box[1] > north || box[3] < south) continue;
      if (picture.ready) paintImage(context, camera, picture.node, box, this.smooth);
      else if (!picture.node) this.load(picture).then(this.repaint, () => {});
    }
  }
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
    this.names = data["streets.name"];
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

  highlight(context, camera, name) {
    Object.assign(context, { strokeStyle: MARKED, lineWidth: 3 });
    context.beginPath();
    this.names.forEach((own, row) => own === name && this.shapes.trace(context, row, camera));
    context.stroke();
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
