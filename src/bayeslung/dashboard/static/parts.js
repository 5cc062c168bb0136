// Small pieces that several views share.

import { h } from "./dom.js";
import { isHidden, redraw, state } from "./state.js";

export const STANDING = { unread: "Unread", signed: "✓ Signed", changed: "Changed since signed" };

export const muted = (...text) => h("p", { class: "muted" }, text);
export const notice = () => muted("Research software, not a medical device.");
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const timeOf = (moment) => new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

// An answer that was asked for before identities were hidden may still hold them.
export const captionOf = (one) => (isHidden() ? {} : one.caption);
export const fileNotesOf = (one) => (isHidden() ? [] : one.file_notes);

export function caseName(one) {
  const { name, patient_id, file } = captionOf(one);
  return name || patient_id || file || one.label.trim() || `Case ${one.id.slice(0, 6)}`;
}

export function patientDetails(one) {
  const { patient_id, birth_date } = captionOf(one);
  return joined(patient_id && `ID ${patient_id}`, birth_date && `born ${birth_date}`, [one.age, one.sex].filter(Boolean).join("\u00a0"));
}

export function studyDetails(one) {
  const { description, accession } = captionOf(one);
  return joined(description, accession, caseName(one) !== one.label && one.label);
}

// With `once`, the second click of a double-click does nothing, as it may fall on the next nodule or case.
export function button(id, text, run, { key, pressed, once, ...attributes } = {}) {
  const onclick = (event) => (once && event.detail > 1 ? undefined : run());
  const common = { id, type: "button", onclick, "aria-pressed": pressed === undefined ? null : String(pressed) };
  return h("button", { ...common, ...attributes }, text, key && [" ", h("kbd", {}, key)]);
}

export function choices(options) {
  return options.map(([value, text]) => h("option", { key: value, value }, text));
}

export function folded(name, content, onUnfold) {
  function toggle(event) {
    event.preventDefault();
    if (!state.unfolded.delete(name)) {
      state.unfolded.add(name);
      onUnfold?.();
    }
    redraw();
  }
  const isOpen = state.unfolded.has(name);
  const summary = h("summary", { id: `fold-${name.replaceAll(" ", "-")}`, onclick: toggle }, name);
  return h("details", { key: name, open: isOpen }, summary, isOpen && content());
}

// A button that asks for files.
export function picker(id, text, take, attributes = {}) {
  function picked({ target }) {
    const files = [...target.files];
    target.value = "";
    if (files.length) take(files);
  }
  return [
    button(`add-${id}`, text, () => document.getElementById(id).click()),
    h("input", { id, type: "file", multiple: true, hidden: true, onchange: picked, ...attributes }),
  ];
}

export function followUp(recall) {
  if (!recall) return null;
  const words = { planned: "Planned", due: "Due", overdue: "⚑ Overdue", done: "Done", closed: "Closed" };
  const isAwaited = !["done", "closed"].includes(recall.state) && recall.last && !isHidden();
  return [h("span", { class: `recall ${recall.state}` }, words[recall.state]), isAwaited && h("div", { class: "muted" }, `by ${recall.last}`)];
}
