// A pane's canvas, with one pixel a voxel. It is painted from the same view as the pane's words, so they always agree.

import { clamp } from "../parts.js";
import { state } from "../state.js";

const painted = new WeakMap();
const greys = { key: "", table: new Uint32Array(2 ** 16) };

// An opaque grey for each 16-bit value, at the place of its bits.
function greyTable() {
  const { level, width } = state.look;
  if (greys.key !== `${level} ${width}`) {
    greys.key = `${level} ${width}`;
    for (let value = -(2 ** 15); value < 2 ** 15; value++) {
      const grey = clamp(Math.round(((value - level) / width + 0.5) * 255), 0, 255);
      greys.table[value & 0xffff] = 0xff000000 | (grey * 0x010101);
    }
  }
  return greys;
}

// The values are cut anew only when the slice changes, or more of it has come.
export function paint(canvas, { scan, slab }, axis) {
  const last = painted.get(canvas) ?? {};
  const cut = `${scan.path} ${slab} ${scan.has(axis, slab) || scan.loaded}`;
  const { key, table } = greyTable();
  if (last.cut === cut && last.key === key) return;
  const values = last.cut === cut ? last.values : scan.picture(axis, slab);
  const isSameSize = last.image?.width === canvas.width && last.image.height === canvas.height;
  const image = isSameSize ? last.image : new ImageData(canvas.width, canvas.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < values.length; at++) pixels[at] = table[values[at] & 0xffff];
  canvas.getContext("2d", { alpha: false }).putImageData(image, 0, 0);
  painted.set(canvas, { cut, key, values, image });
}
