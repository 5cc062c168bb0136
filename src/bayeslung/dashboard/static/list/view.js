// The worklist.

import { h } from "../dom.js";
import { STANDING, button, captionOf, caseName, choices, fileNotesOf, followUp, joined, muted, notice, patientDetails, picker, studyDetails, timeOf } from "../parts.js";
import { isHidden, state, update } from "../state.js";
import { PAGE, deleteCase, saveAuditLog, saveList, turnTo } from "./listing.js";
import { dismiss, upload, uploadDropped, withPaths } from "./uploads.js";

const FILTERS = { all: "All", unread: "Unread", flagged: "Flagged", signed: "Signed", due: "Follow-up due" };
const ORDERS = { added: "newest", risk: "risk", review: "need for review" };
const COLUMNS = ["Patient", "Study", "Status", "Nodules", "Highest risk", "Review", "Next step", "Follow-up", ""];
const LOW_BYTES = 5 * 2 ** 30;
const { list } = state;

export function worklistView() {
  const cases = list.page?.cases.filter((one) => !list.deleting.has(one.id)) ?? [];
  return h("main", { id: "worklist", class: list.isDragging && "dragging" },
    toolbar(),
    h("p", { id: "warnings", class: "flag", role: "alert" }, list.page?.warnings.join(" ")),
    h("div", { id: "uploads" }, state.uploads.map(uploadLine)),
    h("table", {},
      h("thead", {}, h("tr", {}, COLUMNS.map((title) => h("th", {}, title)))),
      h("tbody", { id: "cases" }, cases.map(row))),
    list.page && footer(list.page, cases.length),
    h("p", { class: "drop muted" }, "Drop DICOM folders, ZIPs, or NIfTI, NRRD or MetaImage files anywhere on this page."),
    notice());
}

function toolbar() {
  const take = (files) => upload(withPaths(files));
  const search = { id: "search", type: "search", placeholder: "Search  ( / )", "aria-label": "Search", autocomplete: "off" };
  return h("div", { class: "bar" },
    h("input", { ...search, value: list.search, oninput: ({ target }) => turnTo({ search: target.value }) }),
    Object.entries(FILTERS).map(([show, text]) => button(`show-${show}`, text, () => turnTo({ show }), { pressed: list.show === show })),
    h("label", {}, "Sort by ",
      h("select", { id: "sort", value: list.sort, disabled: list.show === "due", onchange: ({ target }) => turnTo({ sort: target.value }) },
        choices(Object.entries(ORDERS)))),
    h("span", { class: "grow" }),
    picker("folder", "Add folder", take, { webkitdirectory: true }),
    picker("files", "Add files", take));
}

function uploadLine(line) {
  const notes = line.case ? fileNotesOf(line.case) : [];
  return h("div", { key: line.key, class: "upload" },
    h("div", { class: "bar" },
      h("strong", {}, isHidden() ? "Upload" : line.title),
      line.stage === "sending" && h("progress", { value: line.progress, "aria-label": "Upload" }),
      line.stage === "reading" && h("span", { class: "muted" }, "has arrived, and is being read…"),
      line.problem && h("span", { class: "flag" }, line.problem),
      line.case && !line.problem && h("a", { href: `#case=${line.case.id}` }, `Open ${caseName(line.case)}`),
      h("span", { class: "grow" }),
      line.stage === "ended" && button(null, "Dismiss", () => dismiss(line))),
    notes.map((note) => h("p", { class: "muted note", tabindex: 0 }, note)));
}

function row(one) {
  const [risk, ...interval] = one.risk_words.split(" ");
  const below = (text) => h("div", { class: "muted" }, text);
  return h("tr", { key: one.id },
    h("td", {}, h("a", { id: `open-${one.id}`, href: `#case=${one.id}`, dir: "auto" }, caseName(one)), below(patientDetails(one))),
    h("td", { title: `Added ${timeOf(1000 * one.added)}` }, h("span", { class: "whole" }, captionOf(one).date), below(studyDetails(one))),
    h("td", {}, status(one)),
    h("td", {}, one.status === "ready" && (one.nodules || one.searched ? one.nodules : below("not searched"))),
    h("td", { class: "whole" }, h("strong", {}, risk), below(interval.join(" "))),
    h("td", { class: "flag whole" }, one.review > 0 && `⚑ ${one.review}`),
    h("td", {}, one.next_step),
    h("td", { class: "whole" }, followUp(one.follow_up)),
    h("td", {}, button(`delete-${one.id}`, "Delete", () => deleteCase(one), { "aria-label": `Delete ${caseName(one)}`, once: true })));
}

function status(one) {
  if (one.status === "failed") return h("span", { class: "flag" }, `Failed: ${one.message}`);
  if (one.status !== "ready") return `${one.message.replace(/\.$/, "") || "Waiting"}…`;
  const isForComparison = one.source === "fetched" && one.reading === "unread";
  return [
    h("span", { class: `standing ${one.reading}` }, isForComparison ? "From the PACS" : STANDING[one.reading]),
    h("div", { class: "muted" }, joined(one.message, fileNotesOf(one).length > 0 && "notes on its files")),
  ];
}

function footer({ total, cases, offset, free_bytes }, count) {
  const { keep_days } = state.session;
  const left = total - (cases.length - count);
  const none = list.search || list.show !== "all" ? "No case matches" : "No cases";
  const range = count ? `${offset + 1} to ${offset + count} of ${left}` : `${left} on other pages`;
  return h("div", { class: "bar footer" },
    h("span", { id: "count", class: "muted" }, left ? range : none),
    offset > 0 && button("previous", "Previous", () => turnTo({ offset: offset - PAGE })),
    offset + PAGE < total && button("next", "Next", () => turnTo({ offset: offset + PAGE })),
    h("span", { class: "grow" }),
    h("span", { id: "space", class: free_bytes < LOW_BYTES ? "flag" : "muted" },
      joined(`${(free_bytes / 2 ** 30).toFixed(1)} GB free`, keep_days && `cases are kept for ${keep_days} days`)),
    button("csv", "CSV", saveList),
    button("audit-csv", "Audit log", saveAuditLog));
}

export function onListKey(event) {
  if (event.target.matches("select")) return;
  const links = [...document.querySelectorAll("#cases a")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const isSearch = event.key === "/" && !event.target.matches("input");
  const next = step ? links[links.indexOf(document.activeElement) + step] : isSearch && document.getElementById("search");
  if (!next) return;
  event.preventDefault();
  next.focus();
}

// A file that is dropped on a case would otherwise take the page's place.
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    update(list, { isDragging: name === "dragover" });
    if (name === "drop" && state.view === "worklist") uploadDropped(event.dataTransfer);
  });
}
