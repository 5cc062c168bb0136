// A scan's voxels in the browser. They come in slabs, the nearest to the slice on show first, and are then all here.

import { RETRY_MS, call, pause } from "../api.js";
import { clamp } from "../parts.js";
import { redraw } from "../state.js";

const AT_ONCE = 2; // a browser has six connections to a server, and changes need one too
const OFFSET = 128;
const MISSING = -32768;

export class Scan {
  constructor({ id, revision, grid }) {
    this.path = `cases/${id}/voxels/${revision}`;
    this.revision = revision;
    this.shape = grid.shape;
    this.spacing = grid.spacing_mm;
    this.images = grid.images;
    this.affine = new DOMMatrix([0, 1, 2, 3].flatMap((column) => grid.affine.map((row) => row[column])));
    this.slabSlices = grid.slab_slices;
    this.slabs = Array(Math.ceil(grid.shape[0] / grid.slab_slices)).fill(null);
    this.unasked = new Set(this.slabs.keys());
    this.loaded = 0;
    this.wanted = 0;
    this.stage = "new";
  }

  start() {
    if (this.stage !== "new") return;
    this.stage = "loading";
    for (let loader = 0; loader < AT_ONCE; loader++) this.#load();
  }

  stop() {
    this.stage = "stopped";
  }

  async #load() {
    while (this.stage === "loading" && this.unasked.size) {
      const distance = (number) => Math.abs((number + 0.5) * this.slabSlices - 0.5 - this.wanted);
      const number = [...this.unasked].reduce((best, other) => (distance(other) < distance(best) ? other : best));
      this.unasked.delete(number);
      try {
        this.slabs[number] = unpacked(await call(`${this.path}/${number}`, { read: "arrayBuffer" }));
        this.loaded += 1;
        redraw();
      } catch {
        this.unasked.add(number);
        await pause(RETRY_MS);
      }
    }
  }

  // Indices are slice, row and column, and points are LPS millimetres.
  toPatient(index) {
    const { x, y, z } = this.affine.transformPoint(new DOMPoint(...index));
    return [x, y, z];
  }

  toIndex(point) {
    const { x, y, z } = this.affine.inverse().transformPoint(new DOMPoint(...point));
    return [x, y, z];
  }

  holds(index) {
    return index.every((at, axis) => at >= -0.5 && at < this.shape[axis] - 0.5);
  }

  nearest(index) {
    return index.map((at, axis) => clamp(Math.round(at), 0, this.shape[axis] - 1));
  }

  // Null until it has come.
  slice(index) {
    const size = this.shape[1] * this.shape[2];
    const start = (index % this.slabSlices) * size;
    return this.slabs[Math.floor(index / this.slabSlices)]?.subarray(start, start + size) ?? null;
  }

  valueAt([slice, row, column]) {
    return this.slice(slice)?.[row * this.shape[2] + column];
  }

  // Whether every slice of a picture across `axis` is here.
  has(axis, [first, last]) {
    if (axis !== 0) return this.loaded === this.slabs.length;
    return this.slabs.slice(Math.floor(first / this.slabSlices), Math.floor(last / this.slabSlices) + 1).every(Boolean);
  }

  // The brightest values from the first to the last index along an axis, with the head at the top.
  picture(axis, [first, last]) {
    const [slices, rows, columns] = this.shape;
    if (axis === 0) {
      const values = new Int16Array(rows * columns).fill(MISSING);
      if (!this.has(0, [first, last])) return values;
      for (let index = first; index <= last; index++) keepBrightest(values, this.slice(index), 0, 1);
      return values;
    }
    const [width, along, across] = axis === 1 ? [columns, 1, columns] : [rows, columns, 1];
    const values = new Int16Array(slices * width).fill(MISSING);
    for (let level = 0; level < slices; level++) {
      const slice = this.slice(slices - 1 - level);
      const line = values.subarray(level * width, (level + 1) * width);
      for (let index = first; slice && index <= last; index++) keepBrightest(line, slice, index * across, along);
    }
    return values;
  }
}

// Without a branch, which noise would make the processor guess wrongly half of the time.
function keepBrightest(values, source, start, stride) {
  for (let at = 0, from = start; at < values.length; at++, from += stride) {
    const excess = source[from] - values[at];
    values[at] += excess & ~(excess >> 31);
  }
}

// All the low bytes come first, of each value's difference from the one before.
function unpacked(buffer) {
  const bytes = new Uint8Array(buffer);
  const values = new Int16Array(bytes.length / 2);
  for (let at = 0, count = values.length, value = 0; at < count; at++) {
    value = (value + (bytes[at] | (bytes[count + at] << 8)) - OFFSET) & 0xffff;
    values[at] = value;
  }
  return values;
}
