// Where the viewer looks: the cross, and each pane's zoom. The earlier scan follows through the registration.

import { clamp } from "../parts.js";
import { redraw, state } from "../state.js";

const PLANES = [
  { plane: "axial", axis: 0, across: 2, down: 1, letters: "RLAP" },
  { plane: "coronal", axis: 1, across: 2, down: 0, letters: "RLSI" },
  { plane: "sagittal", axis: 2, across: 1, down: 0, letters: "APSI" },
];
const ZOOM_STEP = 1.25;
const MOST_ZOOM = 20;

// A pane is made when it first shows. Its `middle` is the index at its centre, and null while the picture is centred.
function paneOf(open, id, plane) {
  if (!open.panes.has(id)) open.panes.set(id, { id, ...plane, isEarlier: id === "earlier", zoom: 1, middle: null, size: [1, 1] });
  return open.panes.get(id);
}

export function shownPanes(open) {
  if (state.look.earlier && open.earlier?.scan) return [paneOf(open, "axial", PLANES[0]), paneOf(open, "earlier", PLANES[0])];
  return PLANES.map((plane) => paneOf(open, plane.plane, plane));
}

export const activePane = (open) => shownPanes(open).find((pane) => pane.id === open.activePane) ?? shownPanes(open)[0];

// How a pane shows its scan now: `toScreen` and `toIndex` go between indices and its own pixels.
export function viewOf(open, pane) {
  const { axis, across, down } = pane;
  const { scan, cross, scale, middle } = pane.isEarlier ? earlierAim(open) : aim(open, pane);
  const steps = [scale * scan.spacing[across], scale * scan.spacing[down] * (down === 0 ? -1 : 1)];
  const origin = [across, down].map((own, at) => pane.size[at] / 2 - middle[own] * steps[at]);
  const reach = state.look.isMip ? Math.floor(state.look.slabMm / scan.spacing[axis] / 2) : 0;
  const index = cross[axis];
  return {
    scan,
    cross,
    scale,
    steps,
    origin,
    index,
    slab: [Math.max(index - reach, 0), Math.min(index + reach, scan.shape[axis] - 1)],
    toScreen: (place) => [across, down].map((own, at) => origin[at] + place[own] * steps[at]),
    toIndex: ([x, y]) => Object.assign([], { [axis]: index, [across]: (x - origin[0]) / steps[0], [down]: (y - origin[1]) / steps[1] }),
  };
}

// `scale` is in pixels a millimetre.
function aim({ scan, cross }, pane) {
  const fitting = [pane.across, pane.down].map((own, at) => pane.size[at] / (scan.shape[own] * scan.spacing[own]));
  const middle = pane.middle ?? scan.shape.map((size) => (size - 1) / 2);
  return { scan, cross, scale: Math.min(...fitting) * pane.zoom, middle: middle.with(pane.axis, cross[pane.axis]) };
}

// At the same scale, and with the cross at the same spot of its pane.
function earlierAim(open) {
  const now = aim(open, paneOf(open, "axial", PLANES[0]));
  const { scan, registration } = open.earlier;
  const place = scan.toIndex(shifted(registration, now.scan.toPatient(open.cross)));
  const middle = place.map((at, axis) => at + ((now.middle[axis] - open.cross[axis]) * now.scan.spacing[axis]) / scan.spacing[axis]);
  return { scan, cross: scan.nearest(place), scale: now.scale, middle };
}

export function isInEarlier(open) {
  const { scan, registration } = open.earlier;
  return scan.holds(scan.toIndex(shifted(registration, open.scan.toPatient(open.cross))));
}

// The shifts lie on a lattice that runs along z, y and x, and are interpolated between its eight nearest points.
function shifted({ lattice, shifts_mm }, point) {
  const place = [2, 1, 0].map((own, axis) => clamp((point[own] - lattice.first_mm[own]) / lattice.step_mm, 0, lattice.shape[axis] - 1));
  const result = [...point];
  for (let corner = 0; corner < 8; corner++) {
    let weight = 1;
    let entry = 0;
    for (const [axis, at] of place.entries()) {
      const isAbove = (corner >> axis) & 1;
      weight *= isAbove ? at % 1 : 1 - (at % 1);
      entry = entry * lattice.shape[axis] + (isAbove ? Math.ceil(at) : Math.floor(at));
    }
    for (const own of [0, 1, 2]) result[own] += weight * shifts_mm[3 * entry + own];
  }
  return result;
}

export function setCross(open, index) {
  if (!open.scan) return;
  open.cross = open.scan.nearest(index);
  open.scan.wanted = open.cross[0];
  if (open.earlier?.scan) open.earlier.scan.wanted = earlierAim(open).cross[0];
  redraw();
}

export function stepCross(open, axis, by) {
  setCross(open, open.cross.with(axis, open.cross[axis] + by));
}

// Without a point, the cross stays where it is.
export function moveTo(open, point) {
  if (!point || !open.scan) return setCross(open, open.cross);
  setCross(open, open.scan.toIndex(point));
  for (const pane of open.panes.values()) pane.middle = pane.zoom > 1 ? open.cross : null;
}

// The earlier scan's pane has no aim of its own.
const leading = (open, pane) => (pane.isEarlier ? open.panes.get("axial") : pane);

// What is at the spot `at` of the pane stays there. Without one, the cross comes to the middle.
export function zoom(open, touched, way, at) {
  const pane = leading(open, touched);
  const fixed = at && viewOf(open, pane).toIndex(at);
  pane.zoom = clamp(pane.zoom * ZOOM_STEP ** way, 1, MOST_ZOOM);
  pane.middle = pane.zoom > 1 ? (fixed ?? open.cross) : null;
  if (fixed && pane.zoom > 1) pan(open, pane, at.map((pixels, own) => pixels - pane.size[own] / 2));
  redraw();
}

export function pan(open, touched, by) {
  const pane = leading(open, touched);
  pane.middle = viewOf(open, pane).toIndex(pane.size.map((size, own) => size / 2 - by[own]));
  redraw();
}

export function fit(open) {
  for (const pane of open.panes.values()) Object.assign(pane, { zoom: 1, middle: null });
  redraw();
}
