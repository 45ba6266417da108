// Sorting and filtering for long tables. The page is complete without it.
"use strict";
const FEWEST_ROWS = 12;
const FACTORS = { µs: 1e-6, ms: 1e-3, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

// A number, or text, or null for a cell that goes last whichever way the table is sorted.
function keyOf(row, head) {
  const text = row.cells[head.cellIndex].textContent.trim();
  if (head.matches(".strip")) return row.dataset.at ? Number(row.dataset.at) : null;
  if (!head.matches(".n")) return text || null;
  const found = text.replaceAll(",", "").match(/([-+]?\d+\.?\d*)(× as long)? ?(\S*)/);
  if (!found) return null;
  return found[2] ? 1 / found[1] : found[1] * (FACTORS[found[3]] ?? 1);
}

function sortedBy(rows, head, sign) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  return rows
    .map((row) => [keyOf(row, head), row])
    .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)))
    .map(([, row]) => row);
}

function enhance(table) {
  const body = table.tBodies[0];
  const all = [...body.rows];
  const rows = all.filter((row) => !row.matches(".title"));
  if (rows.length < FEWEST_ROWS) return;
  const titles = new Map();
  let title;
  for (const row of all) {
    if (row.matches(".title")) title = row;
    else if (title) {
      titles.set(row, title);
      row.cells[0].dataset.title = title.textContent;
    }
  }
  const texts = new Map(
    rows.map((row) => {
      const cells = [titles.get(row) ?? [], ...row.cells].flat();
      return [row, cells.map((cell) => cell.textContent).join(" ").toLowerCase()];
    }),
  );

  const input = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: "Show the rows with these words",
    ariaLabel: "Filter the table",
  });
  const count = Object.assign(document.createElement("output"), { className: "caption" });
  (table.closest(".scroll") ?? table).before(input, count);

  function filter() {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) row.hidden = !words.every((word) => texts.get(row).includes(word));
    const shown = rows.filter((row) => !row.hidden);
    const needed = new Set(table.matches(".sorted") ? [] : shown.map((row) => titles.get(row)));
    for (const own of titles.values()) own.hidden = !needed.has(own);
    count.value = shown.length < rows.length ? `${shown.length} of ${rows.length} rows` : "";
  }
  input.addEventListener("input", filter);

  // A third click brings back the first order.
  const heads = [...table.tHead.rows[0].cells].filter((head) => head.textContent);
  function sort(head) {
    const next = { ascending: "descending", descending: null, null: "ascending" }[head.ariaSort];
    for (const other of heads) other.ariaSort = other === head ? next : null;
    table.classList.toggle("sorted", next !== null);
    body.append(...(next ? sortedBy(rows, head, next === "ascending" ? 1 : -1) : all));
    filter();
  }
  for (const head of heads) {
    head.tabIndex = 0;
    head.title = "Sort by this column";
    head.addEventListener("click", () => sort(head));
    head.addEventListener("keydown", (event) => event.key === "Enter" && sort(head));
  }
}

document.querySelectorAll("table.grid, table.forest").forEach(enhance);
