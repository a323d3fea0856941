// The canvas: panning, zooming and clicks. What is on it comes from layers.js.

const CLICK_SLOP = 5; // pixels that a pointer may move and still click
const SETTLE_MS = 120;
const QUICK_PAINT_MS = 25;
const LEAST_VIEW_M = 200;
const PAPER = [1080, 720];

class MapView {
  // `paint` draws the map and `mark` what lies over it; both take a context and a camera.
  constructor(canvas, { bounds, metresPerUnit, paint, mark, onClick }) {
    Object.assign(this, { canvas, bounds, metresPerUnit, paint, mark, onClick });
    this.picture = document.createElement("canvas");
    this.pointers = new Map();
    this.resize();
    new ResizeObserver(() => this.printing || this.resize()).observe(canvas);
    // Nothing is painted while a browser lays out its pages, so the map takes the paper's shape beforehand.
    window.addEventListener("beforeprint", () => this.resize((this.printing = PAPER)));
    window.addEventListener("afterprint", () => this.resize((this.printing = undefined)));
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.drag(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.key(event));
  }

  get camera() {
    const { width, height, scale } = this;
    const left = this.x - width / 2 / scale;
    const top = this.y + height / 2 / scale;
    return { left, top, scale, width, height, box: [left, top - height / scale, left + width / scale, top] };
  }

  resize([width, height] = [this.canvas.clientWidth, this.canvas.clientHeight]) {
    if (!width || !height || (width === this.width && height === this.height)) return;
    Object.assign(this, { width, height, ratio: this.printing ? 2 : Math.min(window.devicePixelRatio || 1, 2) });
    for (const canvas of [this.canvas, this.picture]) {
      canvas.width = Math.round(width * this.ratio);
      canvas.height = Math.round(height * this.ratio);
    }
    if (this.moved) this.repaint();
    else this.home();
  }

  scaleFor([west, south, east, north]) {
    const least = 20 / this.metresPerUnit;
    return Math.min(this.width / Math.max(east - west, least), this.height / Math.max(north - south, least));
  }

  show(box, scale) {
    Object.assign(this, { x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2, scale, moved: true });
    this.repaint();
  }

  home() {
    this.show(this.bounds, 0.94 * this.scaleFor(this.bounds));
    this.moved = false;
  }

  // Show a shape with enough around it to recognise the place.
  visit(box, fill = 0.4) {
    const closest = Math.min(this.width, this.height) / (LEAST_VIEW_M / this.metresPerUnit);
    this.show(box, Math.min(fill * this.scaleFor(box), closest));
  }

  zoom(factor, px = this.width / 2, py = this.height / 2) {
    const least = this.scaleFor(this.bounds) / 8;
    const scale = Math.min(Math.max(this.scale * factor, least), 40 * this.metresPerUnit);
    const shift = 1 / this.scale - 1 / scale;
    this.x += (px - this.width / 2) * shift;
    this.y -= (py - this.height / 2) * shift;
    this.scale = scale;
    this.follow();
  }

  pan(dx, dy) {
    this.x -= dx / this.scale;
    this.y += dy / this.scale;
    this.follow();
  }

  // A large map is too slow to paint at every move, so its last picture moves in its place.
  follow() {
    this.moved = true;
    cancelAnimationFrame(this.frame);
    clearTimeout(this.timer);
    const quick = this.paintMs < QUICK_PAINT_MS;
    this.frame = requestAnimationFrame(() => (quick ? this.repaint() : this.compose()));
    if (!quick) this.timer = setTimeout(() => this.repaint(), SETTLE_MS);
  }

  cleared(canvas) {
    const context = canvas.getContext("2d");
    context.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.globalAlpha = 1;
    context.lineJoin = context.lineCap = "round";
    return context;
  }

  repaint() {
    if (!this.width) return;
    const began = performance.now();
    this.painted = this.camera;
    this.paint(this.cleared(this.picture), this.painted);
    this.compose();
    this.paintMs = performance.now() - began;
  }

  compose() {
    if (!this.painted) return;
    const { camera, painted } = this;
    const context = this.cleared(this.canvas);
    const stretch = camera.scale / painted.scale;
    const x = (painted.left - camera.left) * camera.scale;
    const y = (camera.top - painted.top) * camera.scale;
    context.drawImage(this.picture, x, y, painted.width * stretch, painted.height * stretch);
    this.mark(context, camera);
    this.paintScale(context);
  }

  // The bar is part of the picture, so that it stays true when a printer scales the map.
  paintScale(context) {
    const metresPerPixel = this.metresPerUnit / this.scale;
    const most = 110 * metresPerPixel;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((step) => step * power <= most);
    const [length, bottom] = [metres / metresPerPixel, this.height - 10];
    context.fillStyle = "#fffc";
    context.fillRect(10, bottom - 19, length, 19);
    Object.assign(context, { fillStyle: INK, font: "12px system-ui, sans-serif", textAlign: "left" });
    context.fillRect(10, bottom - 2, length, 2);
    for (const x of [10, 8 + length]) context.fillRect(x, bottom - 8, 2, 8);
    context.fillText(metres >= 1000 ? `${metres / 1000} km` : `${metres} m`, 15, bottom - 6);
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    this.travel = this.pointers.size > 1 ? Infinity : 0;
  }

  drag(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    const now = [event.offsetX, event.offsetY];
    const other = [...this.pointers.values()].find((point) => point !== before);
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    this.pointers.set(event.pointerId, now);
    this.travel += apart(now, before);
    if (other) this.zoom(apart(now, other) / Math.max(apart(before, other), 1), ...other);
    else if (this.travel > CLICK_SLOP) this.pan(now[0] - before[0], now[1] - before[1]);
  }

  release(event) {
    if (!this.pointers.delete(event.pointerId) || this.travel > CLICK_SLOP) return;
    const { left, top, scale } = this.camera;
    this.onClick(left + event.offsetX / scale, top - event.offsetY / scale, scale);
  }

  wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels / 350), event.offsetX, event.offsetY);
  }

  key(event) {
    const moves = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
    if (event.key in moves) this.pan(...moves[event.key]);
    else if (event.key === "+" || event.key === "=") this.zoom(1.6);
    else if (event.key === "-") this.zoom(1 / 1.6);
    else if (event.key === "Enter") this.onClick(this.x, this.y, this.scale);
    else return;
    event.preventDefault();
  }
}
