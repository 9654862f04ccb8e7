// Every control is a plain link or form. This script adds keyboard shortcuts, autosave, and polling for other markers' changes.
const byId = (id) => document.getElementById(id);
const isInputField = (element) => element.matches("textarea, input");
// An incomplete date has an empty `value`, and sets `badInput`.
const isEdited = (field) => field.type !== "hidden" && (field.value !== field.defaultValue || field.validity.badInput);
const needsSaving = (field) => field.dataset.saves && isEdited(field);
const getPath = (url) => new URL(url).pathname;
const listFields = () => [...document.querySelectorAll("input, textarea")];
let taskQueue = Promise.resolve();
let pendingTaskCount = 0;
let queuedKeyCount = 0;
let displayedUrl = location.href;

// Run `task` after all earlier tasks, on the page that they produce, so that keys typed ahead are not lost.
function enqueueTask(task) {
  pendingTaskCount += 1;
  document.body.ariaBusy = "true";
  taskQueue = taskQueue.then(task).catch(showError).finally(() => {
    pendingTaskCount -= 1;
    if (!pendingTaskCount) document.body.ariaBusy = null;
  });
}

function showError(error) {
  const isOffline = error instanceof TypeError;
  byId("alert").textContent = isOffline ? "Not saved: `grader mark` has stopped. Start it again, and open its new link." : error.message;
}

// Fetch `url` and replace the page's content, keeping unsent edits and the focus. `sentValues` has the submitted values by field id.
async function loadPage(url, options = {}, sentValues = new Map()) {
  const response = await fetch(url, options), text = await response.text();
  if (!response.ok) throw new Error(text);
  const newDocument = new DOMParser().parseFromString(text, "text/html");
  const isSamePage = getPath(response.url) === getPath(displayedUrl);
  const focused = document.activeElement, { selectionStart, selectionEnd } = focused;
  // The focused field keeps its text even if that was sent, because the server trims the space after a word.
  const isUnsent = (field) => field.id && isEdited(field) && (field === focused || sentValues.get(field.id) !== field.value);
  const unsentFields = listFields().filter(isUnsent);
  byId("page").replaceWith(newDocument.getElementById("page"));
  byId("alert").textContent = "";
  document.title = newDocument.title;
  displayedUrl = response.url;
  if (!isSamePage) {
    if (options.method !== "GET" && displayedUrl !== location.href) history.pushState(null, "", response.url);
    scrollTo(0, 0);
  } else if (options.method === "POST" && byId("undone")) scrollTo(0, 0);
  for (const field of isSamePage ? unsentFields : []) {
    if (field.validity.badInput) byId(field.id)?.replaceWith(field);
    else if (byId(field.id)) byId(field.id).value = field.value;
  }
  updateSaveStatuses();
  const focusTarget = isSamePage && focused.id && byId(focused.id);
  (focusTarget || document.querySelector("[autofocus]") || document.querySelector("main")).focus({ preventScroll: true });
  if (focusTarget && selectionStart != null) focusTarget.setSelectionRange(selectionStart, selectionEnd);
}

function updateSaveStatuses() {
  for (const status of document.querySelectorAll("[data-status-for]")) {
    const isUnsaved = isEdited(byId(status.dataset.statusFor));
    const message = isUnsaved ? "Not saved yet." : status.dataset.savedText;
    if (status.textContent !== message) status.textContent = message;
    status.classList.toggle("unsaved", isUnsaved);
  }
}

function submitForm(button) {
  if ([...button.form.elements].some((field) => field.validity.badInput)) {
    throw new Error("Not saved: a date needs both a day and a time. Complete it, or press Esc in it to discard it.");
  }
  const { form } = button;
  // The fields of a new rubric item are saved only by the Add button.
  const isSaved = (field) => button.id === "add" || !field.matches("#text, #worth");
  const sentValues = new Map([...form.elements].filter(isSaved).map((field) => [field.id, field.value]));
  const body = new URLSearchParams(new FormData(form, button));
  return loadPage(button.getAttribute("formaction") || form.getAttribute("action"), { method: "POST", body }, sentValues);
}

function runShortcut(key) {
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key.split(" ").includes(key));
  if (!control) return;
  if (control.matches("a")) return loadPage(control.href);
  if (control.matches("button")) return submitForm(control);
  control.focus();
  if (control.matches("input")) control.select();
}

// Read the focus when the key is dequeued, not when it is pressed, because an earlier key may move the focus.
function handleKey({ key, shiftKey }) {
  const field = document.activeElement;
  if (key === "Tab") return moveFocus(shiftKey ? -1 : 1);
  if (field.matches("a, button") && (key === "Enter" || key === " ")) return field.click();
  if (!isInputField(field)) return runShortcut(key);
  if (key === "Escape") {
    if (field.validity.badInput) discardEdit(field);
    document.querySelector("main").focus({ preventScroll: true });
    return saveEditedFields();
  }
  if (key === "Enter") return handleEnter(field);
  const { selectionStart: start, selectionEnd: end } = field;
  if (start === null) return; // a date field has no text selection
  if (key === "Backspace") field.setRangeText("", start === end ? Math.max(0, start - 1) : start, end, "end");
  if (key.length === 1) field.setRangeText(key, start, end, "end");
}

function discardEdit(field) {
  field.value = field.defaultValue;
  byId("alert").textContent = "";
  updateSaveStatuses();
}

// Replay a Tab that was queued behind other keys.
function moveFocus(offset) {
  const isTabStop = (element) => element === document.activeElement || (element.tabIndex >= 0 && element.offsetParent);
  const tabStops = [...document.querySelectorAll("main, a[href], button, input, textarea")].filter(isTabStop);
  const target = tabStops[tabStops.indexOf(document.activeElement) + offset];
  target?.focus();
  if (target?.matches("input")) target.select();
}

// After Enter in a free-text field, keep the focus in a field. Otherwise the next characters would run as shortcuts.
function handleEnter(field) {
  if (field.matches("textarea")) return field.setRangeText("\n", field.selectionStart, field.selectionEnd, "end");
  if (field.dataset.nextField) {
    byId(field.dataset.nextField).focus();
    return saveEditedFields();
  }
  document.querySelector("main").focus({ preventScroll: true });
  return submitForm(byId(field.dataset.enter || field.dataset.saves) || field.form.querySelector("button"));
}

async function saveEditedFields() {
  const findEditedField = () => listFields().find((field) => needsSaving(field) && field !== document.activeElement);
  for (let field = findEditedField(); field; field = findEditedField()) await submitForm(byId(field.dataset.saves));
}

// Save the edited fields, then run `action`. If the save opened a preview, stay there: the edit is not saved yet.
async function runAfterSaving(action) {
  const path = getPath(displayedUrl);
  await saveEditedFields();
  if (getPath(displayedUrl) === path) return action();
}

// The browser handles typing in a field, even during a save, unless an earlier key is still queued.
function shouldQueueKey({ key, target }) {
  if (target.matches("a, button") && (key === "Enter" || key === " ") && !queuedKeyCount) return false;
  if (key === "Tab") return queuedKeyCount > 0;
  if (isInputField(target) && !queuedKeyCount) return key === "Escape" || (key === "Enter" && target.matches("input"));
  if (pendingTaskCount) return key.length === 1 || /^(Enter|Escape|Backspace|ArrowLeft|ArrowRight)$/.test(key);
  return document.querySelector(`[data-key~="${CSS.escape(key)}"]`);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !shouldQueueKey(event)) return;
  event.preventDefault();
  if (event.repeat) return; // auto-repeat must not mark the whole class
  queuedKeyCount += 1;
  enqueueTask(async () => {
    try {
      await handleKey(event);
    } finally {
      queuedKeyCount -= 1;
    }
  });
});

for (const type of ["input", "keyup"]) document.addEventListener(type, updateSaveStatuses); // a partial date fires no `input`

// During a click, saving at once would redraw the page under the pointer.
document.addEventListener("focusout", ({ target, relatedTarget }) => {
  if (!target.dataset?.saves || !isEdited(target)) return;
  if (relatedTarget?.matches("a:hover, button:hover")) setTimeout(() => enqueueTask(saveEditedFields), 400);
  else enqueueTask(saveEditedFields);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const button = event.submitter, { id } = button;
  if (event.submitter.matches(":hover")) button.blur(); // so that Enter opens the next answer
  const submitButton = () => submitForm(button.isConnected ? button : byId(id) || button);
  const hasEdits = () => listFields().some((field) => field.form === button.form && isEdited(field));
  enqueueTask(() => hasEdits() ? submitButton() : runAfterSaving(submitButton));
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  enqueueTask(() => runAfterSaving(() => loadPage(link.href)));
});

addEventListener("popstate", () => {
  const requestedUrl = location.href.split("#")[0];
  if (requestedUrl === displayedUrl) return;
  enqueueTask(() => {
    document.activeElement.blur();
    return runAfterSaving(() => loadPage(requestedUrl, { method: "GET" }));
  });
});
addEventListener("beforeunload", (event) => {
  if (pendingTaskCount || listFields().some(needsSaving)) event.preventDefault();
});

// Poll for other markers' changes. Never replace the displayed answer: the marker's next key is meant for that answer.
setInterval(async () => {
  const { revision, poll } = byId("page").dataset;
  const getRunId = (revisionText) => revisionText.split("-")[0];
  const isIdle = () => !pendingTaskCount && !document.hidden && !isInputField(document.activeElement) && !byId("alert").textContent;
  if (!isIdle()) return;
  const latestRevision = await fetch(poll).then((response) => response.ok ? response.text() : revision, () => revision);
  if (latestRevision === revision || !isIdle() || (byId("marking") && getRunId(latestRevision) !== getRunId(revision))) return;
  if (!byId("marking")) return enqueueTask(() => loadPage(displayedUrl));
  const page = byId("page"), text = await fetch(displayedUrl).then((response) => response.text());
  const newDocument = new DOMParser().parseFromString(text, "text/html");
  if (page !== byId("page") || !newDocument.getElementById("marking")) return;
  page.dataset.revision = latestRevision;
  for (const id of ["progress", "state", "start"]) byId(id).replaceWith(newDocument.getElementById(id));
  const getMarkState = (root) => root.querySelector("[name=seen]").value + root.getElementById("score").textContent;
  if (getMarkState(newDocument) !== getMarkState(document)) {
    byId("state").append(` It now has ${newDocument.getElementById("score").textContent}.`);
  }
}, 2000);
