// All that the page knows. Actions change it and call `redraw`; views only read it.

export const LUNG_WINDOW = { level: -600, width: 1500 };

export const state = {
  view: "starting", // then "login", "worklist" or "case"
  session: null,
  loginProblem: "",
  isOffline: false,
  wantsHidden: localStorage.getItem("hidden") === "yes",
  toast: null,
  fields: [],
  list: { search: "", sort: "added", show: "all", offset: 0, page: null, deleting: new Map(), isDragging: false },
  uploads: [],
  open: null, // the case that is being read, as `newReading` makes it
  unfolded: new Set(),
  look: {
    ...LUNG_WINDOW,
    tool: "point",
    brushMm: 4,
    isBall: false,
    isMip: false,
    slabMm: 10,
    outline: true,
    possible: false,
    opacities: true,
    uncertainty: false,
    attribution: true,
    earlier: false,
  },
};

export function newReading(id) {
  return {
    id,
    described: null, // the server's latest answer
    problem: "", // why there is none
    others: [], // the cases that could be its earlier scan
    audit: [],
    chosen: null, // the ID of a nodule
    drafts: new Map(), // by field: what was typed, until the server has taken it
    deciding: new Set(), // the nodules whose acceptance or removal is under way
    refusedClick: null,
    signing: null,
    scan: null,
    earlier: null,
    masks: new Map(), // by the key of each outline
    cross: null, // slice, row and column
    panes: new Map(),
    activePane: "axial",
    pointer: null,
    ruler: null,
    strokes: [], // those that the server has not answered yet
  };
}

export const isHidden = () => state.wantsHidden || Boolean(state.session?.hides_identities);

let draw;
let isDue = false;

export function onRedraw(drawPage) {
  draw = drawPage;
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

export function update(part, changes) {
  Object.assign(part, changes);
  redraw();
}

export const TOAST_MS = 7000;

// `action` is a button beside the text, as { title, run }.
export function say(text, action) {
  const toast = { text, action };
  update(state, { toast });
  setTimeout(() => state.toast === toast && update(state, { toast: null }), TOAST_MS);
}
