// What the mouse does in a pane. A gesture has `move`, and `end` or `click`.

import { addAt, addDrawn, choose, retouch } from "../case/nodules.js";
import { nodulesOf } from "../case/showing.js";
import { clamp } from "../parts.js";
import { redraw, state, update } from "../state.js";
import { pan, setCross, stepCross, viewOf, zoom } from "./moving.js";
import { isPainting } from "./tools.js";

const [LEFT, RIGHT] = [0, 2];
const DRAG_PIXELS = 4;
const NOTCH_PIXELS = 40; // a touchpad sends many small steps for one notch of a wheel
const MOST_POINTS = 1500;
const { look } = state;
let gesture = null;
let rolled = 0;

function spotOf(event) {
  const { left, top } = event.currentTarget.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

export function listeners(open, pane) {
  function aimAt(event) {
    update(open, { pointer: { pane: pane.id, at: spotOf(event) }, activePane: pane.id });
  }
  return {
    oncontextmenu: (event) => event.preventDefault(),
    onfocus: () => update(open, { activePane: pane.id }),
    onpointerleave: () => update(open, { pointer: null }),
    onpointerdown(event) {
      if (gesture?.open === open) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      const at = spotOf(event);
      gesture = { open, start: at, last: at, ...gestureFor(open, pane, event.button, at) };
    },
    onpointermove(event) {
      aimAt(event);
      if (gesture?.open !== open) return;
      const at = spotOf(event);
      gesture.hasMoved ||= !gesture.click || Math.hypot(at[0] - gesture.start[0], at[1] - gesture.start[1]) > DRAG_PIXELS;
      if (!gesture.hasMoved) return;
      gesture.move(at, [at[0] - gesture.last[0], at[1] - gesture.last[1]]);
      gesture.last = at;
    },
    onpointerup(event) {
      const ended = gesture?.open === open && gesture;
      gesture = null;
      if (ended?.click && !ended.hasMoved) ended.click(spotOf(event));
      else ended?.end?.();
    },
    onlostpointercapture() {
      gesture?.cancel?.();
      gesture = null;
    },
    onwheel(event) {
      event.preventDefault();
      aimAt(event);
      const way = notches(event);
      if (!way || gesture?.end) return;
      if (event.ctrlKey || event.metaKey) zoom(open, pane, way, spotOf(event));
      else stepCross(open, pane.axis, event.shiftKey ? 10 * way : way);
    },
  };
}

// With Shift, browsers turn the wheel sideways.
function notches(event) {
  const isInPixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL;
  const delta = event.deltaY || (event.shiftKey ? event.deltaX : 0);
  rolled = (rolled * delta > 0 ? rolled : 0) + (isInPixels ? delta : delta * NOTCH_PIXELS);
  if (Math.abs(rolled) < NOTCH_PIXELS) return 0;
  rolled = 0;
  return -Math.sign(delta);
}

function gestureFor(open, pane, button, at) {
  const panning = (_, by) => pan(open, pane, by);
  const crossTo = (spot) => !pane.isEarlier && moveCross(open, pane, spot);
  if (button === RIGHT || (button === LEFT && look.tool === "window")) return { move: windowing, click: crossTo };
  if (button !== LEFT) return { move: panning };
  if (look.tool === "ruler") return measuring(open, pane, at);
  if (isPainting() && !pane.isEarlier) return painting(open, pane, at);
  return { move: panning, click: (spot) => crossTo(spot) && pick(open) };
}

function windowing(_, [dx, dy]) {
  const width = clamp(look.width * Math.exp(dx / 300), 20, 5000);
  const level = clamp(look.level + (dy * look.width) / 600, -1500, 2500);
  update(look, { width, level });
}

// On a MIP, the voxel that shows is the brightest of the slab. Returns null outside the scan.
export function voxelAt(view, pane, at) {
  const place = view.toIndex(at);
  if (!view.scan.holds(place)) return null;
  const [first, last] = view.slab;
  const line = Array.from({ length: last - first + 1 }, (_, depth) => view.scan.nearest(place).with(pane.axis, first + depth));
  return line.reduce((best, other) => (view.scan.valueAt(other) > view.scan.valueAt(best) ? other : best));
}

function moveCross(open, pane, at) {
  const voxel = voxelAt(viewOf(open, pane), pane, at);
  if (voxel) setCross(open, voxel);
  return Boolean(voxel);
}

// At a nodule that is outlined already, it only chooses that one.
export function pick(open) {
  const hit = nodulesOf(open.described).find(({ mark }) => open.masks.get(mark.outline)?.holds(open.cross));
  if (hit) choose(open, hit, { move: false });
  else addAt(open, open.scan.toPatient(open.cross));
}

function measuring(open, pane, at) {
  const from = viewOf(open, pane).toIndex(at);
  const ruler = { pane: pane.id, from, to: from, isHeld: true };
  update(open, { ruler });
  return {
    move: (spot) => update(ruler, { to: viewOf(open, pane).toIndex(spot).with(pane.axis, from[pane.axis]) }),
    end: () => (ruler.to === from ? update(open, { ruler: null }) : update(ruler, { isHeld: false })),
  };
}

// The stroke shows at once, and until the server has answered with the new outline.
function painting(open, pane, at) {
  const { chosen, scan } = open;
  const { tool, brushMm, isBall } = look;
  const stroke = { pane: pane.id, erases: tool === "eraser", brushMm, places: [viewOf(open, pane).toIndex(at)] };
  open.strokes.push(stroke);
  redraw();
  const cancel = () => update(open, { strokes: open.strokes.filter((one) => one !== stroke) });
  function move(spot) {
    const place = viewOf(open, pane).toIndex(spot).with(pane.axis, stroke.places[0][pane.axis]);
    if (stroke.places.length < MOST_POINTS) stroke.places.push(place);
  }
  async function end() {
    const points = stroke.places.map((place) => scan.toPatient(place).map((mm) => +mm.toFixed(2)));
    const ball = { points, radius_mm: brushMm / 2, erases: stroke.erases };
    if (tool === "draw") await addDrawn(open, ball);
    else await retouch(open, chosen, { strokes: [isBall ? ball : { ...ball, plane: pane.plane }] });
    cancel();
  }
  return { move, end, cancel };
}
