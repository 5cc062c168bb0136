// What is drawn over a pane's picture: tints, outlines, strokes, the ruler, the cross and the scale.

import { RETRY_MS, call, pause } from "../api.js";
import { nodulesOf } from "../case/showing.js";
import { h } from "../dom.js";
import { state, update } from "../state.js";
import { isPainting } from "./tools.js";

const SCALES_MM = [200, 100, 50, 20, 10, 5, 2, 1];
const { look } = state;

export const rulerMm = ({ from, to }, scan) => Math.hypot(...scan.toPatient(from).map((mm, at) => mm - scan.toPatient(to)[at]));

// `corner` places a picture of the slice, whose top row is the highest.
export function drawing(open, pane, view, corner) {
  const { pointer, ruler } = open;
  const isHere = (one, place) => one?.pane === pane.id && place[pane.axis] === view.index;
  const hasBrush = isPainting() && !pane.isEarlier && pointer?.pane === pane.id;
  return h("svg", {},
    h("g", { transform: corner }, !pane.isEarlier && tints(open, pane, view.index)),
    look.outline && outlines(open, pane, view),
    look.possible && !pane.isEarlier && possible(open, pane, view),
    open.strokes.filter((one) => isHere(one, one.places[0])).map((one) => stroke(one, view)),
    isHere(ruler, ruler?.from) && measurement(ruler, view),
    hasBrush && h("circle", { class: "brush", cx: pointer.at[0], cy: pointer.at[1], r: (look.brushMm * view.scale) / 2 }),
    cross(view),
    scaleBar(pane, view));
}

// A tint is shown only on the slice and the version of the case that it was made for.
function tints(open, pane, index) {
  const { assessment, has_attribution, version } = open.described;
  const isWanted = look.uncertainty || (look.opacities && assessment.pneumonia) || (look.attribution && has_attribution);
  const key = `${version} ${index}`;
  if (!isWanted) return null;
  if (pane.tints?.key !== key) {
    loadTints(open, pane, index, key);
    return null;
  }
  return pane.tints.overlays.filter(({ kind }) => look[kind]).map(({ kind, source, box: [x, y, width, height] }) =>
    h("image", { href: source, class: kind, x, y, width, height, preserveAspectRatio: "none" }));
}

async function loadTints(open, pane, index, key) {
  if (pane.isAsking) return;
  pane.isAsking = true;
  const marks = await call(`cases/${open.id}/slices/${pane.plane}/${index}/marks`).catch(() => pause(RETRY_MS));
  update(pane, { isAsking: false, tints: marks && { key, overlays: marks.overlays } });
}

function outlines(open, pane, view) {
  const transform = `translate(${view.origin}) scale(${view.steps})`;
  return nodulesOf(pane.isEarlier ? open.earlier.described : open.described).map(({ id, number, mark }) => {
    const mask = open.masks.get(mark.outline);
    const edge = mask?.edge(pane, view.index);
    if (!edge) return null;
    const corners = [mask.start, mask.start.map((at, axis) => at + mask.shape[axis] - 1)].map(view.toScreen);
    const label = { x: corners[1][0] + view.steps[0] / 2 + 5, y: Math.min(corners[0][1], corners[1][1]) - 3 };
    return h("g", { key: id },
      h("path", { d: edge, transform, class: id === open.chosen ? "edge chosen" : "edge" }),
      h("text", label, `${number}${mark.state === "proposed" ? "?" : ""}`));
  });
}

function possible(open, pane, view) {
  return open.described.assessment.possible.map(({ centre_mm, diameter_mm }) => {
    const place = view.scan.toIndex(centre_mm);
    const slicesAway = Math.max(view.slab[0] - place[pane.axis], place[pane.axis] - view.slab[1], 0);
    const [cx, cy] = view.toScreen(place);
    const isNear = slicesAway <= Math.max(diameter_mm / 2 / view.scan.spacing[pane.axis], 0.5);
    return isNear && h("circle", { class: "possible", cx, cy, r: (diameter_mm / 2 + 4) * view.scale });
  });
}

function stroke({ places, brushMm, erases }, view) {
  const d = `M${[places[0], ...places].map(view.toScreen).join("L")}`;
  return h("path", { d, class: erases ? "stroke erases" : "stroke", "stroke-width": brushMm * view.scale });
}

function measurement(ruler, view) {
  const ends = [ruler.from, ruler.to].map(view.toScreen);
  const [x, y] = ends[0][0] > ends[1][0] ? ends[0] : ends[1];
  return h("g", { class: "ruler" },
    h("path", { d: `M${ends.join("L")}` }),
    ends.map(([cx, cy]) => h("circle", { cx, cy, r: 2 })),
    h("text", { x: x + 8, y: y + 16 }, `${rulerMm(ruler, view.scan).toFixed(1)} mm`));
}

// It leaves the nodule itself free.
function cross(view) {
  const [x, y] = view.toScreen(view.cross);
  const gap = 22 * view.scale;
  return h("path", { class: "cross", d: `M${x - gap},${y}h-30M${x + gap},${y}h30M${x},${y - gap}v-30M${x},${y + gap}v30` });
}

function scaleBar({ size: [width, height] }, view) {
  const mm = SCALES_MM.find((own) => own * view.scale <= width / 4) ?? SCALES_MM.at(-1);
  return h("g", { class: "scale" },
    h("path", { d: `M${width - 10},${height - 14}v5h${-mm * view.scale}v-5` }),
    h("text", { x: width - 14, y: height - 14, "text-anchor": "end" }, `${mm} mm`));
}
