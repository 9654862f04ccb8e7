// Filters, searches and sorts the table of students in the class report.
const table = document.getElementById("students");
const filterForm = document.getElementById("filters");
const showAllButton = document.getElementById("all");
const normalizeText = (text) => text.normalize("NFKD").replace(/[\p{M}'’‘`ʼ]/gu, "").toLowerCase();
const rows = [...table.tBodies[0].rows].map((row) => {
  const cells = [...row.cells].map((cell) => cell.textContent.trim());
  return { row, cells, searchText: normalizeText([...cells, row.dataset.ascii].join(" ")) };
});
const SCORE_COLUMN = 3;
const { compare } = new Intl.Collator(undefined, { numeric: true });
let maxVisibleRows = 100; // Laying out thousands of rows at each keystroke would be slow.

function matchesFilters({ dataset }, { status, cause, late, review }) {
  if (status && dataset.status !== status) return false;
  if (cause && !dataset.causes.split(" ").includes(cause)) return false;
  if (late && !("late" in dataset)) return false;
  return !review || "review" in dataset;
}

function applyFilters() {
  const filters = Object.fromEntries(new FormData(filterForm));
  const searchTerms = normalizeText(filters.search).split(/\s+/);
  let matchCount = 0;
  for (const { row, searchText } of rows) {
    const isMatch = matchesFilters(row, filters) && searchTerms.every((term) => searchText.includes(term));
    if (isMatch) matchCount += 1;
    row.hidden = !isMatch || matchCount > maxVisibleRows;
  }
  document.getElementById("count").textContent = `Showing ${Math.min(matchCount, maxVisibleRows)} of ${matchCount}`;
  showAllButton.hidden = matchCount <= maxVisibleRows;
}

for (const [column, heading] of [...table.tHead.rows[0].cells].entries()) {
  heading.querySelector("button").addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    // Empty cells sort last in both directions.
    const compareCells = (a, b) => !a - !b || sign * (column === SCORE_COLUMN ? a - b : compare(a, b));
    rows.sort((a, b) => compareCells(a.cells[column], b.cells[column]));
    table.tBodies[0].replaceChildren(...rows.map(({ row }) => row));
    applyFilters();
  });
}
filterForm.addEventListener("input", applyFilters);
filterForm.addEventListener("submit", (event) => event.preventDefault());
// After Back, the browser restores the form's values without an `input` event.
addEventListener("pageshow", () => setTimeout(applyFilters));
showAllButton.addEventListener("click", () => { maxVisibleRows = Infinity; applyFilters(); });
applyFilters();
