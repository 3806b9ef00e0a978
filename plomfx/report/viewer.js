// Draws the pictures of viewer.py. It fills the triangles itself, so it needs no graphics card,
// and it knows what lies under each pixel.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [0, 1, 2].map(i => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
const unit = a => a.map(x => x / Math.hypot(...a));
const short = (x, digits = 4) => {
  const rounded = Number(x.toPrecision(digits)), size = Math.abs(rounded);
  return size >= 1e6 || (size && size < 1e-3) ? rounded.toExponential() : String(rounded);
};

async function decode([kind, text]) {
  const bytes = Uint8Array.from(atob(text), x => x.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new (kind === "<f4" ? Float32Array : Uint32Array)(await new Response(stream).arrayBuffer());
}

function element(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// An orthographic camera. It maps a point to its pixel and to its nearness, all in pixels.
class Camera {
  constructor(scene, points) {
    this.toward = unit(scene.direction);
    this.right = unit(cross(scene.up, this.toward));
    this.up = cross(this.toward, this.right);
    const ends = [this.right, this.up].map(axis => {
      let low = Infinity, high = -Infinity;
      for (let i = 0; i < points.length; i += 3) {
        const along = dot(axis, points.subarray(i, i + 3));
        low = Math.min(low, along), high = Math.max(high, along);
      }
      return [low, high];
    });
    this.extent = ends.map(([low, high]) => high - low);
    this.middle = ends.map(([low, high]) => (low + high) / 2);
    this.zoom = 1;
  }

  fit(width, height) {
    Object.assign(this, {width, height});
    this.scale = this.zoom * 0.78 * Math.min(width / this.extent[0], height / this.extent[1]);
  }

  project(point) {
    return [
      this.width / 2 + this.scale * (dot(this.right, point) - this.middle[0]),
      this.height / 2 - this.scale * (dot(this.up, point) - this.middle[1]),
      this.scale * dot(this.toward, point),
    ];
  }

  turn(across, down) {
    const mix = (a, b, angle) => unit(a.map((x, i) => x * Math.cos(angle) + b[i] * Math.sin(angle)));
    this.toward = mix(this.toward, this.right, -across);
    this.right = cross(this.up, this.toward);
    this.toward = mix(this.toward, this.up, down);
    this.up = unit(cross(this.toward, this.right));
  }

  move(across, down) {
    this.middle = [this.middle[0] - across / this.scale, this.middle[1] + down / this.scale];
  }

  // The point under the pixel (x, y) stays there.
  magnify(factor, x = this.width / 2, y = this.height / 2) {
    this.move((x - this.width / 2) * (1 / factor - 1), (y - this.height / 2) * (1 / factor - 1));
    this.zoom *= factor;
  }
}

// For each pixel: its colour, the nearness of the surface there, and that surface's triangle.
class Raster {
  constructor(width, height) {
    Object.assign(this, {width, height, image: new ImageData(width, height)});
    this.nearness = new Float32Array(width * height);
    this.triangle = new Int32Array(width * height);
  }

  fill(screen, triangles, layer) {
    const {width, height, nearness} = this, pixels = this.image.data.fill(255);
    const {values, isNodal, palette, limits: [low, high]} = layer, bands = palette.length;
    nearness.fill(-Infinity), this.triangle.fill(-1);
    for (let t = 0; t < triangles.length / 3; t++) {
      const a = triangles[3 * t], b = triangles[3 * t + 1], c = triangles[3 * t + 2];
      const x = screen[3 * a], y = screen[3 * a + 1], z = screen[3 * a + 2];
      const bx = screen[3 * b] - x, by = screen[3 * b + 1] - y, bz = screen[3 * b + 2] - z;
      const cx = screen[3 * c] - x, cy = screen[3 * c + 1] - y, cz = screen[3 * c + 2] - z;
      const area = bx * cy - by * cx, nx = by * cz - bz * cy, ny = bz * cx - bx * cz;
      if (!area) continue;
      const lit = (0.9 * area - 0.2 * nx - 0.39 * ny) * Math.sign(area);
      const light = 0.58 + 0.46 * Math.max(lit, 0) / Math.sqrt(area * area + nx * nx + ny * ny);
      const first = values[isNodal ? a : t];
      const toB = isNodal ? values[b] - first : 0, toC = isNodal ? values[c] - first : 0;
      const left = Math.max(Math.ceil(x + Math.min(0, bx, cx)), 0);
      const right = Math.min(x + Math.max(0, bx, cx), width - 1);
      const bottom = Math.min(y + Math.max(0, by, cy), height - 1);
      for (let row = Math.max(Math.ceil(y + Math.min(0, by, cy)), 0); row <= bottom; row++) {
        for (let column = left; column <= right; column++) {
          const u = ((column - x) * cy - (row - y) * cx) / area;
          const v = ((row - y) * bx - (column - x) * by) / area;
          const pixel = row * width + column, near = z + u * bz + v * cz;
          if (u < -1e-6 || v < -1e-6 || u + v > 1 + 1e-6 || near <= nearness[pixel]) continue;
          nearness[pixel] = near, this.triangle[pixel] = t;
          const band = Math.floor(bands * (first + u * toB + v * toC - low) / (high - low));
          const colour = palette[Math.min(Math.max(band, 0), bands - 1)] || GREY;
          for (let k = 0; k < 3; k++) pixels[4 * pixel + k] = light * colour[k];
        }
      }
    }
  }

  darken(screen, edges, share) {
    for (let e = 0; e < edges.length; e += 2) {
      const a = 3 * edges[e], b = 3 * edges[e + 1];
      const dx = screen[b] - screen[a], dy = screen[b + 1] - screen[a + 1];
      const steps = Math.min(Math.ceil(Math.max(Math.abs(dx), Math.abs(dy))), 4 * this.width);
      for (let step = 0; step < steps; step++) {
        const s = step / steps, x = screen[a] + s * dx, y = screen[a + 1] + s * dy;
        const pixel = this.pixelAt(x, y), near = screen[a + 2] + s * (screen[b + 2] - screen[a + 2]);
        if (pixel < 0 || near + 3 < this.nearness[pixel]) continue;
        for (let k = 0; k < 3; k++) this.image.data[4 * pixel + k] *= share;
      }
    }
  }

  // For each of the triangles' values in sight, the pixel that lies deepest within its patch.
  middles(values) {
    const {width, triangle} = this, depths = new Float32Array(triangle.length), deepest = new Map();
    const visit = (pixel, step, known) => {
      const value = values[triangle[pixel]], beside = pixel + step, beyond = pixel + step * width;
      const isInside = triangle[pixel] >= 0 && values[triangle[beside]] === value && values[triangle[beyond]] === value;
      return depths[pixel] = isInside ? Math.min(known, depths[beside] + 1, depths[beyond] + 1) : 0;
    };
    for (let pixel = 0; pixel < depths.length; pixel++) visit(pixel, -1, Infinity);
    for (let pixel = depths.length - 1; pixel >= 0; pixel--) {
      if (!visit(pixel, 1, depths[pixel])) continue;
      const value = values[triangle[pixel]];
      if (!(depths[pixel] <= depths[deepest.get(value)])) deepest.set(value, pixel);
    }
    return [...deepest].sort((a, b) => depths[b[1]] - depths[a[1]])
      .map(([value, pixel]) => [value, [pixel % width, Math.floor(pixel / width)]]);
  }

  pixelAt(x, y) {
    const column = Math.round(x), row = Math.round(y);
    return column < 0 || row < 0 || column >= this.width || row >= this.height ? -1 : row * this.width + column;
  }
}
const GREY = [190, 194, 200];

class Viewer {
  constructor(figure, scene, arrays) {
    this.scene = scene;
    for (const name of ["points", "triangles", "outline", "grid"]) this[name] = arrays[scene[name]];
    this.layers = scene.layers.map(layer => ({
      ...layer,
      values: arrays[layer.values],
      displacements: arrays[layer.displacements],
      palette: layer.colours.map(x => [1, 3, 5].map(k => parseInt(x.slice(k, k + 2), 16))),
    }));
    this.camera = new Camera(scene, this.points);
    this.screen = new Float32Array(this.points.length);
    const still = figure.querySelector("img"), frame = document.createElement("div");
    this.addControls(element(frame, "div", {className: "controls"}));
    this.canvas = element(frame, "canvas", {tabIndex: 0, role: "img", ariaLabel: still.alt});
    this.canvas.style.aspectRatio = Math.min(Math.max(this.camera.extent[0] / this.camera.extent[1], 1.5), 2.4);
    this.legend = element(frame, "div", {className: "legend"});
    this.readout = element(frame, "div", {className: "readout", textContent: HINT});
    still.replaceWith(frame);
    this.listen();
    this.showLayer();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  addControls(bar) {
    this.choice = element(bar, "select", {ariaLabel: "What to show", onchange: () => this.showLayer()});
    for (const layer of this.layers) element(this.choice, "option", {textContent: layer.title});
    this.choice.hidden = this.layers.length === 1;
    const toggle = text => {
      const label = element(bar, "label"), box = element(label, "input", {type: "checkbox"});
      box.onchange = () => this.draw();
      label.append(` ${text}`);
      return box;
    };
    this.showsGrid = toggle("mesh");
    this.isDeformed = toggle(`displacements × ${short(this.scene.factor)}`);
    this.isDeformed.parentNode.hidden = !this.scene.factor;
    const button = (textContent, act) => element(bar, "button", {textContent, onclick: () => (act(), this.draw())});
    button("+", () => this.camera.magnify(1.4));
    button("−", () => this.camera.magnify(1 / 1.4));
    button("reset", () => this.camera = new Camera(this.scene, this.points));
  }

  listen() {
    const canvas = this.canvas, pixel = x => x * canvas.width / canvas.clientWidth;
    let last = null;
    canvas.onpointerdown = event => (last = event, canvas.setPointerCapture(event.pointerId));
    canvas.onpointerup = canvas.onpointercancel = () => last = null;
    canvas.oncontextmenu = event => event.preventDefault();
    canvas.onpointermove = event => {
      if (!last) return this.tell(pixel(event.offsetX), pixel(event.offsetY));
      const across = event.clientX - last.clientX, down = event.clientY - last.clientY;
      if (event.shiftKey || event.buttons > 1) this.camera.move(pixel(across), pixel(down));
      else this.camera.turn(across / 120, down / 120);
      last = event;
      this.drawSoon();
    };
    // The wheel scrolls the page until the picture is clicked.
    canvas.onwheel = event => {
      if (document.activeElement !== canvas) return;
      event.preventDefault();
      this.camera.magnify(event.deltaY < 0 ? 1.15 : 1 / 1.15, pixel(event.offsetX), pixel(event.offsetY));
      this.drawSoon();
    };
    canvas.onkeydown = event => {
      const turn = {ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2]}[event.key];
      if (turn) event.preventDefault(), this.camera.turn(...turn), this.draw();
    };
  }

  showLayer() {
    const layer = this.layer = this.layers[this.choice.selectedIndex], [low, high] = layer.limits;
    this.legend.replaceChildren();
    element(this.legend, "b", {textContent: layer.title + (layer.unit && ` (${layer.unit})`)});
    if (!layer.names.length) {
      const bar = element(this.legend, "div", {className: "bar"}), ticks = element(this.legend, "div", {className: "ticks"});
      const digits = 3 + Math.min(Math.floor(Math.log10(Math.max(-low, high, high - low) / (high - low))), 5);
      for (const colour of layer.colours) element(bar, "span").style.background = colour;
      for (const k of [0, 1, 2, 3, 4]) element(ticks, "span", {textContent: short(low + k * (high - low) / 4, digits)});
    } else if (layer.hasLegend) {
      layer.names.forEach((name, k) => {
        const entry = element(this.legend, "span", {className: "entry"});
        element(entry, "i").style.background = layer.colours[k];
        entry.append(name);
      });
    }
    this.draw();
  }

  drawSoon() {
    this.pending ||= requestAnimationFrame(() => (this.pending = 0, this.draw()));
  }

  // Where a point is drawn, if it moves with a node.
  place(point, node) {
    const moves = this.isDeformed.checked && this.layer.displacements;
    return this.camera.project(moves ? point.map((x, k) => x + this.scene.factor * moves[3 * node + k]) : point);
  }

  draw() {
    const {canvas, points, screen} = this, density = Math.max(devicePixelRatio, 1.5);
    const width = Math.round(density * canvas.clientWidth), height = Math.round(density * canvas.clientHeight);
    if (!width || !height) return;
    if (this.raster?.width !== width || this.raster.height !== height) {
      this.raster = new Raster(canvas.width = width, canvas.height = height);
    }
    this.camera.fit(width, height);
    for (let i = 0; i < points.length; i += 3) screen.set(this.place([points[i], points[i + 1], points[i + 2]], i / 3), i);
    this.raster.fill(screen, this.triangles, this.layer);
    if (this.showsGrid.checked) this.raster.darken(screen, this.grid, 0.6);
    this.raster.darken(screen, this.outline, 0.25);
    const pen = canvas.getContext("2d"), em = density * (canvas.clientWidth < 500 ? 11 : 14);
    pen.putImageData(this.raster.image, 0, 0);
    Object.assign(pen, {font: `${em}px system-ui, sans-serif`, lineWidth: em / 8, textAlign: "center", textBaseline: "middle"});
    this.drawMarks(pen, em);
    ["x", "y", "z"].forEach((name, k) => {
      const x = this.camera.right[k], y = -this.camera.up[k], from = [3.2 * em, height - 3.2 * em];
      if (Math.hypot(x, y) < 0.1) return;
      pen.fillStyle = pen.strokeStyle = ["#c0392b", "#1e8449", "#2463b5"][k];
      drawArrow(pen, from, [from[0] + 2 * em * x, from[1] + 2 * em * y], em / 2);
      pen.fillText(name, from[0] + 2.6 * em * x, from[1] + 2.6 * em * y);
    });
  }

  drawMarks(pen, em) {
    const taken = [], {right, up, scale} = this.camera;
    for (const mark of this.layer.marks) {
      const [x, y, near] = this.place(mark.point, mark.node), pixel = this.raster.pixelAt(x, y);
      const isHidden = pixel < 0 || near + 4 + 0.002 * scale * this.scene.diagonal < this.raster.nearness[pixel];
      if (pixel < 0) continue;
      pen.globalAlpha = isHidden ? 0.45 : 1;
      pen.fillStyle = pen.strokeStyle = mark.colour;
      let end = [x, y];
      if (mark.arrow) {
        const along = unit(mark.arrow);
        end = [x - 3.5 * em * dot(right, along), y + 3.5 * em * dot(up, along)];
        drawArrow(pen, end, [x, y], 0.7 * em);
      } else {
        pen.beginPath(), pen.arc(x, y, 0.45 * em, 0, 7), pen.stroke();
        end = [x, y - 2.5 * em];
      }
      if (mark.text) drawLabel(pen, mark.text, [x, y], end, em, taken);
    }
    pen.globalAlpha = 1, pen.fillStyle = pen.strokeStyle = "#1d2430";
    for (const [value, point] of this.layer.hasLegend ? [] : this.raster.middles(this.layer.values)) {
      if (this.layer.names[value]) drawLabel(pen, this.layer.names[value], point, point, em, taken);
    }
  }

  // Say what lies under the pointer.
  tell(x, y) {
    const t = this.raster?.triangle[this.raster.pixelAt(x, y)], {layer, screen, scene} = this;
    if (!(t >= 0)) return this.readout.textContent = HINT;
    const nodes = [...this.triangles.subarray(3 * t, 3 * t + 3)];
    const areas = nodes.map((_, k) => {
      const a = 3 * nodes[(k + 1) % 3], b = 3 * nodes[(k + 2) % 3];
      return Math.abs((screen[a] - x) * (screen[b + 1] - y) - (screen[b] - x) * (screen[a + 1] - y));
    });
    const at = of => dot(areas, nodes.map(of)) / dot(areas, [1, 1, 1]);
    const decimals = Math.min(Math.max(3 - Math.floor(Math.log10(scene.diagonal)), 0), 20);
    const point = scene.centre.map((c, k) => Number((c + at(node => this.points[3 * node + k])).toFixed(decimals)));
    const value = layer.isNodal ? at(node => layer.values[node]) : layer.values[t];
    this.readout.textContent = `${layer.title}: ${layer.names[value] ?? `${short(value)} ${layer.unit}`} at (${point.join(", ")})`;
  }
}
const HINT = "Drag to turn, with Shift to move. Click, and then scroll to zoom. Point to read a value.";

function drawArrow(pen, from, to, head) {
  const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
  pen.beginPath(), pen.moveTo(...from), pen.lineTo(...to), pen.stroke();
  pen.beginPath(), pen.moveTo(...to);
  for (const side of [-0.4, 0.4]) pen.lineTo(to[0] - head * Math.cos(angle + side), to[1] - head * Math.sin(angle + side));
  pen.fill();
}

// A label moves up or down from where it is wanted until it covers no other.
function drawLabel(pen, text, point, wanted, em, taken) {
  const half = pen.measureText(text).width / 2 + 0.3 * em, colour = pen.fillStyle;
  const x = Math.min(Math.max(wanted[0], half), pen.canvas.width - half);
  const isFree = y => y > em && !taken.some(box => Math.abs(box.x - x) < box.half + half && Math.abs(box.y - y) < 1.4 * em);
  const y = [0, -1, 1, -2, 2, -3, 3].map(k => wanted[1] + 1.5 * em * k).find(isFree);
  if (y === undefined) return;
  taken.push({x, y, half});
  pen.beginPath(), pen.moveTo(...point), pen.lineTo(x, y), pen.stroke();
  pen.fillStyle = "#fffffff0";
  pen.fillRect(x - half, y - 0.65 * em, 2 * half, 1.3 * em);
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}

for (const data of document.querySelectorAll("figure > script")) {
  const scene = JSON.parse(data.textContent);
  Promise.all(scene.arrays.map(decode)).then(arrays => new Viewer(data.parentNode, scene, arrays));
}
