// Edit, save, run, load and download the lesson's cells. Top-level names share one global scope with slider.js.
const findElement = (id) => document.getElementById(id);
const setStatus = (text) => { findElement("status").textContent = text; };
const settings = JSON.parse(findElement("settings").textContent);
// The stored value is { format, cells: [{ id, source, prose, attachments, after }] }.
const STORAGE_KEY = `grader ${settings.id} ${location.pathname.replace(/index\.html$/, "")}`;
const STORAGE_FORMAT = 1;
const python = new PythonWorker(settings, setStatus);
const starterCells = new Map(settings.cells.map((cell) => [cell.id, cell]));
const cellElements = new Map([...document.querySelectorAll("[data-cell]")].map((element) => [element.dataset.cell, element]));
const editors = new Map();
const attemptedCellIds = new Set(); // an editable cell shows feedback only after it has been edited or run
let cells = [], isRunning = false, isRunRequested = false, isSaved = true;

const isModified = (cell) => cell.source !== starterCells.get(cell.id)?.source;

function serializeNotebook() {
  const toJupyterCell = ({ id, source, prose, attachments }) => prose
    ? { cell_type: "markdown", id, metadata: {}, source, attachments }
    : { cell_type: "code", id, metadata: {}, source, outputs: [], execution_count: null };
  return JSON.stringify({ cells: cells.map(toJupyterCell), metadata: { kernelspec: settings.kernel }, nbformat: 4, nbformat_minor: 5 }, null, 1);
}

// Only modified cells are saved, so that a correction to the starter reaches a student who has already begun.
function listModifiedCells() {
  return cells.flatMap((cell, index) => isModified(cell) ? [{ ...cell, after: cells[index - 1]?.id }] : []);
}

function saveCells() {
  if (!isSupportedFormat(readSavedState())) {
    isSaved = false;
    return;
  }
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify({ format: STORAGE_FORMAT, cells: listModifiedCells() }));
    isSaved = true;
  } catch {
    isSaved = false;
    setStatus("This browser cannot save your work here. Download it before you leave.");
  }
}

function readSavedState() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

// Another format comes from a later version of the page, which may be open in another tab or return on a reload.
function isSupportedFormat(savedState) {
  return !savedState || savedState.format === STORAGE_FORMAT;
}

function restoreCells() {
  const savedState = readSavedState(), isSupported = isSupportedFormat(savedState);
  findElement("unreadable").hidden = isSupported;
  renderCells(isSupported ? savedState?.cells ?? [] : listModifiedCells());
}

// Set `cells` to the starter with `modifiedCells` applied, and update the DOM to match.
function renderCells(modifiedCells) {
  cells = settings.cells.map((cell) => ({ ...cell }));
  for (const { after, ...cell } of modifiedCells) {
    const existingCell = cells.find(({ id }) => id === cell.id);
    const previousIndex = cells.findIndex(({ id }) => id === after);
    if (existingCell) Object.assign(existingCell, cell);
    else cells.splice(after && previousIndex < 0 ? cells.length : previousIndex + 1, 0, cell);
  }
  for (const [id, element] of cellElements) {
    if (starterCells.has(id)) continue;
    element.remove();
    cellElements.delete(id);
    editors.delete(id);
  }
  let cellNumber = 0;
  cells.forEach((cell, index) => {
    const element = cellElements.get(cell.id) ?? insertCellElement(cell, cells[index - 1]);
    if (!element.matches(".cell")) return;
    if (element.querySelector(".provided") && isModified(cell)) {
      for (const child of element.querySelectorAll(".provided, .run")) child.remove();
    }
    if (!cell.prose) cellNumber += 1;
    const isProvided = element.querySelector(".provided");
    const label = cell.prose ? "Your answer, in words" : `Cell ${cellNumber}: ${isProvided ? "given" : "your code"}`;
    element.querySelector(".label").textContent = label;
    if (isModified(cell)) attemptedCellIds.add(cell.id);
    if (!isProvided) renderEditor(cell, element, label);
  });
}

function insertCellElement(cell, previousCell) {
  const element = document.createElement("div");
  element.className = "cell";
  element.dataset.cell = cell.id;
  element.innerHTML = '<div class="card"><div class="row"><span class="label soft"></span></div><div class="output"></div></div><div class="feedback"></div>';
  if (previousCell) cellElements.get(previousCell.id).after(element);
  else cellElements.get(settings.cells[0].id).before(element);
  cellElements.set(cell.id, element);
  return element;
}

// Show `source` in the cell's editor, creating the editor inside `element` if there is none.
function renderEditor({ id, source, prose }, element, label) {
  if (editors.has(id)) return editors.get(id).setValue(source);
  const textarea = Object.assign(document.createElement("textarea"), { value: source, className: prose ? "" : "code", spellcheck: prose, ariaLabel: label });
  textarea.rows = source.split("\n").length + 2;
  const footer = Object.assign(document.createElement("p"), { innerHTML: '<button class="run">Run</button> <span class="soft">Shift+Enter runs. Esc leaves the box.</span>' });
  element.querySelector(".output").before(textarea, ...(prose ? [] : [footer]));
  textarea.addEventListener("input", () => updateCellSource(id, textarea.value));
  textarea.addEventListener("keydown", (event) => { if (event.key === "Enter" && event.shiftKey) { event.preventDefault(); runNotebook(id); } });
  editors.set(id, { textarea, setValue: (value) => { textarea.value = value; } });
  if (window.CodeMirror?.modes.python) attachCodeMirror(id);
}

function updateCellSource(cellId, source) {
  const cell = cells.find(({ id }) => id === cellId);
  if (cell.source === source) return;
  cell.source = source;
  attemptedCellIds.add(cellId);
  cellElements.get(cellId).classList.add("outdated");
  if (!isRunning && findElement("headline").textContent) setStatus("Changed since it was last run.");
  saveCells();
}

function attachCodeMirror(cellId) {
  const { textarea } = editors.get(cellId);
  if (!textarea?.matches(".code")) return;
  const hadFocus = document.activeElement === textarea, runCell = () => runNotebook(cellId);
  const editor = CodeMirror.fromTextArea(textarea, {
    mode: "python", theme: "", lineNumbers: true, lineWrapping: true, indentUnit: 4, viewportMargin: Infinity, screenReaderLabel: textarea.ariaLabel,
    extraKeys: {
      "Shift-Enter": runCell, "Ctrl-Enter": runCell, "Cmd-Enter": runCell,
      Esc: () => cellElements.get(cellId).querySelector(".run").focus(),
      Tab: () => editor.execCommand(editor.somethingSelected() ? "indentMore" : "insertSoftTab"),
      "Shift-Tab": "indentLess",
    },
  });
  editor.on("change", () => updateCellSource(cellId, editor.getValue()));
  editors.set(cellId, editor);
  if (hadFocus) editor.focus();
}

// Check the whole notebook from the top, as grading will. A call during a run queues one more run.
async function runNotebook(cellId) {
  attemptedCellIds.add(cellId);
  isRunRequested = true;
  if (isRunning) return;
  isRunning = true;
  findElement("stop").hidden = false;
  try {
    while (isRunRequested) {
      isRunRequested = false;
      setStatus("Running.");
      const checkedSources = new Map(cells.map((cell) => [cell.id, cell.source]));
      showResult(await python.checkNotebook(serializeNotebook()));
      for (const cell of cells) cellElements.get(cell.id)?.classList.toggle("outdated", cell.source !== checkedSources.get(cell.id));
    }
  } catch (error) {
    findElement("headline").textContent = "Not checked.";
    setStatus(error.message.split("\n").at(-1));
  }
  isRunning = false;
  findElement("stop").hidden = true;
}

function showResult({ headline, pendingPoints, problem, outputs, feedback, slider }) {
  if (problem) throw new Error(problem);
  for (const [id, element] of cellElements) {
    const showsFeedback = attemptedCellIds.has(id) || !editors.has(id);
    if (element.matches(".cell")) element.querySelector(".output").innerHTML = outputs[id] ?? "";
    element.querySelector(".feedback").innerHTML = showsFeedback ? feedback[id] ?? "" : "";
  }
  findElement("headline").textContent = headline;
  findElement("pending-points").textContent = pendingPoints;
  if (slider) markChosenThreshold(slider.choice); // defined in slider.js
  setStatus(isSaved ? "Checked." : "Checked. This browser cannot save your work, so download it.");
}

async function loadNotebook(file) {
  let loadedCells;
  try {
    loadedCells = JSON.parse(await file.text()).cells.map((cell, index) => ({
      id: String(cell.id ?? cell.metadata?.id ?? `added-${index}`), source: [cell.source].flat().join(""), prose: cell.cell_type !== "code", attachments: cell.attachments,
    })).filter((cell) => !/^grader-(set-up|check)$/.test(cell.id));
  } catch {
    return setStatus(`${file.name} is not a notebook. Nothing was changed.`);
  }
  const isProvidedCell = (cell) => starterCells.has(cell.id) && starterCells.get(cell.id).source.trim() === cell.source.trim() && !editors.has(cell.id);
  const hasDuplicateIds = new Set(loadedCells.map((cell) => cell.id)).size < loadedCells.length;
  if (!loadedCells.some(isProvidedCell) || hasDuplicateIds) return setStatus(`${file.name} is not a notebook of this lesson. Nothing was changed.`);
  if (cells.some(isModified) && !confirm(`Replace your work on this page with ${file.name}?`)) return;
  renderCells(loadedCells.flatMap((cell, index) => isProvidedCell(cell) ? [] : [{ ...cell, after: loadedCells[index - 1]?.id }]));
  saveCells();
  runNotebook();
}

async function loadCodeMirror() {
  for (const [url, integrity] of settings.editorFiles) {
    const isStylesheet = url.endsWith(".css"), element = document.createElement(isStylesheet ? "link" : "script");
    Object.assign(element, isStylesheet ? { rel: "stylesheet", href: url } : { src: url }, { integrity, crossOrigin: "anonymous" });
    await new Promise((onload, onerror) => document.head.append(Object.assign(element, { onload, onerror })));
  }
  for (const id of editors.keys()) attachCodeMirror(id);
}

document.addEventListener("click", ({ target }) => { if (target.matches(".run")) runNotebook(target.closest("[data-cell]").dataset.cell); });
findElement("stop").addEventListener("click", () => python.stop());
findElement("load").addEventListener("click", () => findElement("file").click());
findElement("file").addEventListener("change", async ({ target }) => { await loadNotebook(target.files[0]); target.value = ""; });
findElement("download").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([serializeNotebook()], { type: "application/x-ipynb+json" }));
  Object.assign(document.createElement("a"), { href, download: `${settings.id}.ipynb` }).click();
});
// Apply another tab's changes, so that this tab's next save does not overwrite them.
addEventListener("storage", ({ key }) => { if (key === STORAGE_KEY) restoreCells(); });
addEventListener("beforeunload", (event) => { if (!isSaved) event.preventDefault(); });

restoreCells();
loadCodeMirror().catch(() => {}); // the plain textareas work without it
python.ready.then(() => { if (!isRunning) setStatus("Ready."); }, (error) => setStatus(error.message));
