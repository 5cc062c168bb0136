// Taking in an answer about a case, and fetching what it refers to.

import { call } from "../api.js";
import { redraw, say, state, update } from "../state.js";
import { moveTo } from "../viewer/moving.js";
import { Mask } from "../viewer/mask.js";
import { Scan } from "../viewer/scan.js";

const PREPARE_MS = 1000; // so that opening goes first, and a mere glance costs the server nothing

// Each has its `words`, its `result`, its `mark` and what was `typed` of it, in the order of their numbers.
export function nodulesOf(described) {
  return (described?.assessment?.nodules ?? []).map((result, at) => ({
    id: result.id,
    number: result.number,
    result,
    words: described.words.nodules[at],
    mark: described.marks[at],
    typed: described.nodule_inputs[at],
  }));
}

export const isProposed = (nodule) => nodule?.mark.state === "proposed";
export const unreadCount = (open) => nodulesOf(open.described).filter(isProposed).length;
export const bySuspicion = (open) => nodulesOf(open.described).sort((one, other) => one.mark.rank - other.mark.rank);
export const chosenOf = (open) => nodulesOf(open.described).find((one) => one.id === open.chosen);

// An answer that was overtaken by a newer one is dropped.
export function show(open, described) {
  if (described.version < open.described?.version) return;
  const before = chosenOf(open);
  update(open, { described, problem: "" });
  if (open !== state.open) return;
  if (!described.grid) {
    open.scan?.stop();
    return update(open, { scan: null });
  }
  if (open.scan?.revision !== described.revision) showScan(open);
  const nodules = nodulesOf(described);
  for (const key of open.drafts.keys()) {
    const [owner, field] = key.split(":");
    if (field && !nodules.some((one) => one.id === owner)) open.drafts.delete(key);
  }
  if (!chosenOf(open)) {
    const renamed = nodules.find((one) => one.mark.outline === before?.mark.outline);
    const next = renamed ?? firstToRead(open);
    open.chosen = next?.id ?? null;
    if (next && !renamed) moveTo(open, next.result.centre_mm);
  }
  open.scan.start();
  loadMasks(open, described);
  loadEarlier(open);
}

// The server then has the scan in memory by the time of the first click or stroke.
export function prepare(open) {
  call(`cases/${open.id}/prepare`, { method: "POST" }).catch(() => {});
}

function firstToRead(open) {
  const nodules = bySuspicion(open);
  return nodules.find(isProposed) ?? nodules[0];
}

function showScan(open) {
  open.scan?.stop();
  const scan = new Scan(open.described);
  Object.assign(open, { scan, cross: scan.shape.map((size) => size >> 1), chosen: null, ruler: null, pointer: null });
  scan.wanted = open.cross[0];
  open.panes.clear();
  dropEarlier(open);
  setTimeout(() => open === state.open && prepare(open), PREPARE_MS);
}

// One that fails is asked for again with the next answer.
function loadMasks(open, described) {
  for (const { outline } of (described.marks ?? []).filter((mark) => !open.masks.has(mark.outline))) {
    open.masks.set(outline, null);
    call(`cases/${described.id}/outlines/${outline}`)
      .then((content) => open.masks.set(outline, new Mask(content)), () => open.masks.delete(outline))
      .then(redraw);
  }
}

export function dropEarlier(open) {
  open.earlier?.scan?.stop();
  open.earlier = null;
}

// Its nodules are always fetched, to name the matches. Its voxels come only when it is shown.
export async function loadEarlier(open) {
  const { prior, version, status } = open.described;
  if (open.earlier?.id !== prior) dropEarlier(open);
  if (!prior || status !== "ready") return;
  const earlier = (open.earlier ??= { id: prior });
  if (state.look.earlier) earlier.scan?.start();
  if (earlier.described) loadMasks(open, earlier.described);
  if (earlier.askedAt === version) return;
  earlier.askedAt = version;
  try {
    const isFirst = !earlier.described;
    const answer = isFirst ? await call(`cases/${open.id}/earlier`) : { case: await call(`cases/${prior}`) };
    if (open.earlier !== earlier || earlier.askedAt !== version || !answer.case.grid) return;
    if (answer.case.id !== prior || (!isFirst && answer.case.revision !== earlier.scan.revision)) return dropEarlier(open);
    update(earlier, { described: answer.case, ...(isFirst && { registration: answer, scan: new Scan(answer.case) }) });
    moveTo(open);
    loadEarlier(open);
  } catch (error) {
    if (error.status === 0) earlier.askedAt = null;
    else if (state.look.earlier) say(error.message);
  }
}
