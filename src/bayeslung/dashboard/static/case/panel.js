// The panel beside the viewer. The study's advice and the chosen nodule's risk stay in view, and the rest scrolls.

import { call } from "../api.js";
import { h } from "../dom.js";
import { button, fileNotesOf, folded, followUp, joined, muted, notice, picker, timeOf } from "../parts.js";
import { isHidden, state, update } from "../state.js";
import { moveTo } from "../viewer/moving.js";
import { change } from "./changes.js";
import { beginSigning, copyReport, openReport, saveExport, send } from "./exports.js";
import { chooser, firstFields, historyFields, noduleFields, studyFields } from "./fields.js";
import { accept, addAt, addMasks, choose, dismissPossible, pair, remove, takeStep } from "./nodules.js";
import * as results from "./results.js";
import { bySuspicion, chosenOf, isProposed, nodulesOf, unreadCount } from "./showing.js";
import { signatures } from "./signing.js";

export function panel(open) {
  const nodule = chosenOf(open);
  return h("aside", { id: "panel", "aria-label": "Assessment" },
    studyAdvice(open),
    nodule && noduleHead(open, nodule),
    h("div", { id: "details" },
      open.refusedClick && insistence(open),
      results.review("study-review", [...open.described.words.alerts.filter((one) => !one.startsWith("Unread")), ...open.described.words.review]),
      nodule && results.review("nodule-review", nodule.words.review),
      state.look.possible && possibleNodules(open),
      state.look.earlier && nodule && sinceEarlier(open, nodule),
      h("section", { id: "person" }, firstFields(open), setAside(open.described)),
      nodule && noduleDetails(open, nodule),
      studyDetails(open)),
    actions(open));
}

function studyAdvice(open) {
  const { words, assessment } = open.described;
  const unread = unreadCount(open);
  const whose = (at) => assessment.nodules.length > 1 && h("span", { class: "muted" }, `from nodule ${assessment.next_step[at].nodule}`);
  return h("section", { id: "next-step" },
    h("div", { class: "bar" },
      h("h2", { class: "grow" }, "Advice for the study"),
      unread > 0 && h("span", { id: "unread", class: "flag" }, `${unread} to accept or dismiss`)),
    words.next_step.map((one, at) => h("div", { class: "step" }, results.brief(one), whose(at))),
    words.next_step.length === 0 && muted(`${words.notes.join(" ")} Click a nodule in any plane to assess it.`));
}

function noduleHead(open, nodule) {
  const chip = (one) => button(`nodule-${one.id}`, `${one.number}${isProposed(one) ? "?" : ""}${one.words.review.length ? " ⚑" : ""}`,
    () => choose(open, one), { pressed: one.id === nodule.id, title: one.words.summary, "aria-label": one.words.title });
  const decision = { once: true, disabled: open.deciding.has(nodule.id) };
  const { words } = nodule;
  return h("section", { id: "nodule" },
    h("div", { class: "bar chips" }, bySuspicion(open).map(chip), h("span", { class: "muted" }, h("kbd", {}, "N"), " next")),
    h("div", { class: "bar" },
      h("h2", {}, words.title),
      h("span", { class: "muted grow", title: words.detection }, isProposed(nodule) && likelihood(nodule.result.detection)),
      isProposed(nodule) && button("confirm", "Accept", () => accept(open), { ...decision, key: "Y", class: "primary" }),
      button("remove", isProposed(nodule) ? "Dismiss" : "Remove", () => remove(open), { ...decision, key: "X" })),
    h("p", { id: "summary" }, joined(words.size, words.description.density?.value, words.site, nodule.result.origin === "edited" && "edited")),
    results.riskHeadline(words));
}

const likelihood = (detection) => detection && `${Math.min(Math.round(100 * detection.mean), 99)}% a nodule`;

function noduleDetails(open, nodule) {
  const { words } = nodule;
  return h("div", { id: "of-nodule" },
    h("h2", {}, words.title),
    folded("Description", () => noduleFields(open, nodule)),
    !state.look.earlier && sinceEarlier(open, nodule),
    results.sizes(words),
    words.detection && muted(words.detection),
    h("section", { id: "own-advice" }, h("h3", {}, "Advice for this nodule alone"), results.advice(words.advice)),
    results.riskDetails(words),
    results.models(words.models),
    results.suspicion(words));
}

function sinceEarlier(open, nodule) {
  const { growth } = nodule.result;
  if (!growth) return null;
  const before = nodulesOf(open.earlier?.described);
  const match = before.find((one) => one.id === nodule.id);
  const automatic = nodule.mark.earlier === "automatic" && (match ? `automatic: nodule ${match.number}` : "automatic: no marked nodule");
  const options = [
    ["automatic", (open.earlier?.described && automatic) || "automatic"],
    ...before.map((one) => [one.id, `nodule ${one.number}: ${joined(one.words.size, one.words.site, one.words.image)}`]),
    ["new", "it was not there"],
  ];
  const run = (earlier) => pair(open, nodule, earlier);
  return h("section", { id: "since" },
    h("h3", {}, `Since the earlier scan: ${growth.change.replace("-", " ")}`),
    muted(`${growth.why[0].toUpperCase()}${growth.why.slice(1)}.`),
    nodule.mark.chart && results.growthChart(nodule.mark.chart),
    h("div", { class: "fields", style: "--across: 1" },
      chooser(open, { id: "match", title: "In the earlier scan, it is", stored: nodule.mark.earlier, options, run })),
    results.growth(nodule.words));
}

function insistence(open) {
  return h("section", { class: "bar" },
    h("span", { class: "muted grow" }, "Your last click gave no nodule."),
    button("insist", "Outline it anyway", () => addAt(open, open.refusedClick, { insist: true }), { once: true }));
}

function possibleNodules(open) {
  const { assessment, words } = open.described;
  return h("section", { id: "possible-nodules" },
    h("h3", {}, "Possible nodules"),
    assessment.possible.length === 0 && muted("None is listed."),
    assessment.possible.map(({ centre_mm }, at) => h("div", { key: String(centre_mm) },
      muted(words.possible[at]),
      h("div", { class: "bar" },
        button(`show-possible-${at}`, "Show", () => moveTo(open, centre_mm)),
        button(`add-possible-${at}`, "Assess", () => addAt(open, centre_mm, { insist: true, move: true }), { once: true }),
        button(`dismiss-possible-${at}`, "Dismiss", () => dismissPossible(open, centre_mm), { once: true })))));
}

function setAside({ set_aside }) {
  const typed = Object.entries(set_aside).map(([name, value]) => `${name} ${value ?? "unknown"}`);
  return typed.length > 0 && muted(`Set aside: ${typed.join(", ")}`);
}

function studyDetails(open) {
  const { described } = open;
  const { words } = described;
  const isGraded = Boolean(described.assessment.pneumonia);
  const loadAudit = async () => update(open, { audit: await call(`audit?case=${described.id}`) });
  return h("div", { id: "of-study" },
    h("h2", {}, "The study"),
    words.next_step.length > 0 && h("section", {}, results.advice(words.next_step), results.paragraphs(words.codes), words.notes.map((note) => muted(note))),
    described.follow_up && recall(open),
    words.opacity && results.opacity(words.opacity),
    words.resolved.length > 0 && h("section", { id: "resolved" }, words.resolved.map((text) => h("p", {}, text))),
    results.models(words.models),
    folded("History", () => [historyFields(open), results.paragraphs(words.scores)]),
    folded("Findings and impression", () => h("p", { id: "to-paste", tabindex: 0 }, results.reportText(described))),
    h("section", {},
      studyFields(open),
      h("div", { class: "bar footer" },
        button("pneumonia", "Pneumonia", () => change(open, "PATCH", "", { pneumonia: !isGraded }), { pressed: isGraded, once: true, title: "Measure and grade the opacities" }),
        picker("masks", "Add a mask", (files) => addMasks(open, files)))),
    signatures(open),
    fileNotesOf(described).length > 0 && folded("Files", () => fileNotesOf(described).map((note) => muted(note))),
    folded("Who did what", () => open.audit.map(auditLine), loadAudit),
    notice());
}

const auditLine = ({ at, user, action, detail }) => muted(joined(timeOf(at), user || "the dashboard", action === "changed" ? detail : action));

function recall(open) {
  const { follow_up } = open.described;
  const isClosed = follow_up.state === "closed";
  const toggle = () => change(open, "PATCH", "", { follow_up_closed: !isClosed });
  return h("section", { id: "follow-up", class: "bar" },
    "Follow-up:", followUp(follow_up), h("span", { class: "grow" }),
    follow_up.state !== "done" && button("close-follow-up", isClosed ? "Reopen" : "Close", toggle, { once: true, title: "A closed follow-up is no longer listed as due" }));
}

function actions(open) {
  const { described } = open;
  const file = (name, text) => !isHidden() && button(`get-${text}`, text, () => saveExport(open, name));
  const step = (stack, text) => button(stack, text, () => takeStep(open, stack), {
    disabled: !described[stack] && !(stack === "undo" && open.drafts.size),
    title: described[stack] && `${described[stack].user} ${described[stack].what}`,
  });
  const signText = { unread: "Sign", changed: "Sign addendum", signed: "Addendum" }[described.reading];
  return h("div", { id: "actions" },
    h("div", { class: "bar" },
      button("report", "Report", () => openReport(open)),
      button("copy", "Copy", () => copyReport(open), { key: "C" }),
      described.is_dicom && (described.nodules > 0 || described.assessment.pneumonia?.share > 0) && file("seg.dcm", "SEG"),
      described.has_dicom_results && file("sr.dcm", "SR"),
      file("fhir.json", "FHIR")),
    h("div", { class: "bar" },
      step("undo", "Undo"),
      step("redo", "Redo"),
      h("span", { class: "grow" }),
      described.can_send && described.has_dicom_results && button("send", "Send", () => send(open), { once: true, title: "Send to the PACS" }),
      button("sign", signText, () => beginSigning(open), { key: "G", class: described.reading !== "signed" && "primary" })));
}
