// Sorts and filters the tables. A figure sorts by its value, with its unit, and an interval by its low end.
const SCALES = { n: 1e-9, "µ": 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15 };
const NEXT_ORDER = { none: "ascending", ascending: "descending", descending: "none" };
const byText = new Intl.Collator(undefined, { numeric: true }).compare;
const rowsAsWritten = new Map();

function valueOf(cell) {
  if (cell.dataset.value) return Number(cell.dataset.value);
  const [, digits, prefix] = cell.textContent.match(/^[[≤]?([-+]?[\d.]+(?:e[-+]?\d+)?)(?: (.)(?=s|B|FLOP))?/) ?? [];
  return digits === undefined ? NaN : Number(digits) * (SCALES[prefix] ?? 1);
}

// Rows with nothing in the column go last, in either order.
function sorted(rows, heading, sign) {
  const isFigure = heading.classList.contains("figure");
  const keyed = rows.map((row) => {
    const cell = row.cells[heading.cellIndex];
    const key = isFigure ? valueOf(cell) : cell.textContent;
    return { row, key, isEmpty: key === "" || Number.isNaN(key) };
  });
  keyed.sort((a, b) => a.isEmpty - b.isEmpty || sign * (isFigure ? a.key - b.key : byText(a.key, b.key)) || 0);
  return keyed.map(({ row }) => row);
}

document.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (!heading) return;
  const order = NEXT_ORDER[heading.ariaSort ?? "none"];
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = order;
  const body = heading.closest("table").tBodies[0];
  if (!rowsAsWritten.has(body)) rowsAsWritten.set(body, [...body.rows]);
  const rows = rowsAsWritten.get(body);
  body.append(...(order === "none" ? rows : sorted(rows, heading, order === "ascending" ? 1 : -1)));
});

// A cell that can be opened is searched whole.
document.addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  const rows = [...target.parentNode.querySelector("tbody").rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  const count = shown ? `${shown} of ${rows.length} rows` : "No row matches.";
  target.parentNode.querySelector("output").value = target.value.trim() ? count : "";
});
