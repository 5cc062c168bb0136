// What a reader does with nodules.

import { redraw, say, state, update } from "../state.js";
import { moveTo } from "../viewer/moving.js";
import { change, commitDrafts, saved } from "./changes.js";
import { bySuspicion, chosenOf, isProposed, nodulesOf } from "./showing.js";

const NO_NODULE = "No nodule could be outlined there. Click its middle, or draw it.";

export function choose(open, nodule, { move = true } = {}) {
  commitDrafts(open);
  update(open, { chosen: nodule.id, refusedClick: null });
  if (move) moveTo(open, nodule.result.centre_mm);
}

// The most suspicious comes first.
export function stepNodule(open, by) {
  const nodules = bySuspicion(open);
  const at = nodules.findIndex((one) => one.id === open.chosen);
  if (nodules.length) choose(open, nodules.at((at + by) % nodules.length));
}

// The next one shows only once this one is decided, so that no key press falls on a nodule that was not seen.
async function decide(open, method, path) {
  const id = open.chosen;
  if (!id || open.deciding.has(id)) return false;
  commitDrafts(open);
  open.deciding.add(id);
  const isDone = await change(open, method, `/nodules/${id}${path}`);
  open.deciding.delete(id);
  const next = bySuspicion(open).find(isProposed);
  if (isDone && next && open.chosen === id) choose(open, next);
  return isDone;
}

export function accept(open) {
  if (isProposed(chosenOf(open))) decide(open, "POST", "/confirm");
}

export async function remove(open) {
  const number = chosenOf(open)?.number;
  if (await decide(open, "DELETE", "")) sayWithUndo(open, `Nodule ${number} is removed.`);
}

export async function dismissPossible(open, at) {
  commitDrafts(open);
  if (await change(open, "POST", "/possible/dismiss", { at })) sayWithUndo(open, "The possible nodule is dismissed.");
}

// The offer holds only until the next change.
function sayWithUndo(open, text) {
  const { version } = open.described;
  say(text, { title: "Undo", run: () => takeStep(open, "undo", version) });
}

// A nodule that comes back, or changes back, is shown.
export async function takeStep(open, stack, version) {
  commitDrafts(open);
  const known = new Set(nodulesOf(open.described).map(({ mark }) => mark.outline + mark.state));
  if (!(await change(open, "POST", `/${stack}`, null, { version }))) return;
  say(`${stack === "undo" ? "Undone" : "Redone"}: ${open.described[stack === "undo" ? "redo" : "undo"].what}.`);
  const changed = nodulesOf(open.described).find(({ mark }) => !known.has(mark.outline + mark.state));
  if (changed) choose(open, changed, { move: changed.id !== open.chosen });
}

async function add(open, path, body, options, move = false) {
  commitDrafts(open);
  const isAdded = await change(open, "POST", path, body, options);
  if (isAdded) choose(open, nodulesOf(open.described).at(-1), { move });
  return isAdded;
}

export function addAt(open, at, { insist = false, move = false } = {}) {
  function onRefusal({ cause, message }) {
    open.refusedClick = cause === "no-nodule" && !insist ? at : null;
    say(cause === "no-nodule" ? NO_NODULE : message);
  }
  return add(open, "/nodules", { at, insist }, { onRefusal }, move);
}

export function addMasks(open, files) {
  const form = new FormData();
  for (const file of files) form.append("masks", file, file.name);
  return add(open, "/masks", form, {}, true);
}

export async function addDrawn(open, stroke) {
  if (await add(open, "/drawings", stroke)) update(state.look, { tool: "brush" });
}

export function retouch(open, id, changes) {
  commitDrafts(open);
  if (id) return change(open, "PATCH", `/nodules/${id}/outline`, changes);
  say("Choose a nodule first, or draw a new one.");
}

export async function useRuler(open, nodule, name, millimetres) {
  if (!(await change(open, "PATCH", `/nodules/${nodule.id}`, { inputs: { [name]: millimetres } }))) return;
  open.drafts.delete(`${nodule.id}:${name}`);
  choose(open, nodule, { move: false });
}

export async function pair(open, nodule, earlier) {
  if (await saved(open)) await change(open, "PUT", `/nodules/${nodule.id}/earlier`, { earlier });
  redraw();
}
