// What the toolbar and its keys choose.

import { loadEarlier, prepare } from "../case/showing.js";
import { clamp } from "../parts.js";
import { LUNG_WINDOW, say, state, update } from "../state.js";

export const WINDOWS = {
  lung: { text: "Lung", key: "L", window: LUNG_WINDOW },
  soft: { text: "Soft", key: "S", window: { level: 40, width: 400 } },
};
export const TOGGLES = {
  isMip: { text: "MIP", key: "M" },
  outline: { text: "Outline", key: "O" },
  possible: { text: "Possible", key: "V" },
  uncertainty: { text: "Uncertainty", key: "U" },
  opacities: { text: "Opacities", key: "P", isOffered: (described) => described.assessment.pneumonia },
  attribution: { text: "Attribution", key: "A", isOffered: (described) => described.has_attribution },
  earlier: { text: "Earlier", key: "T", isOffered: (described) => described.prior },
};
export const TOOLS = {
  window: { text: "Window", key: "W", help: "Drag sideways for the width, and up or down for the level." },
  ruler: { text: "Ruler", key: "R", help: "Drag across a nodule." },
  brush: { text: "Brush", key: "B", paints: true },
  eraser: { text: "Eraser", key: "E", paints: true },
  draw: { text: "New", key: "D", paints: true, help: "Paint a new nodule, with a ball." },
};
export const SIZES = { brushMm: { min: 1, max: 40, step: 1 }, slabMm: { min: 4, max: 30, step: 2 } };

const { look } = state;
export const isPainting = () => Boolean(TOOLS[look.tool]?.paints);

// Nothing is measured or painted on a MIP, where sizes are wrong.
export function useTool(open, name) {
  update(look, { tool: look.tool === name ? "point" : name });
  open.ruler = null;
  if (isPainting() || look.tool === "ruler") look.isMip = false;
  if (isPainting()) {
    look.outline = true;
    prepare(open);
  }
}

export function toggle(open, name) {
  if (name === "earlier" && !open.described.prior) return say("This case has no earlier scan.");
  update(look, { [name]: !look[name] });
  if (name === "isMip" && look.tool !== "window") useTool(open, "point");
  if (name === "earlier") loadEarlier(open);
}

// The brush, or else the slab.
export function resize(way) {
  const name = isPainting() ? "brushMm" : "slabMm";
  const { min, max, step } = SIZES[name];
  update(look, { [name]: clamp(look[name] + way * step, min, max) });
}
