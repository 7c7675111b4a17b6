// Sorts and filters the tables. A figure in a right-aligned column sorts by its value, with its unit.
const SCALES = { n: 1e-9, "µ": 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15 };
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function valueOf(text) {
  const [, digits, prefix] = text.match(/^([-+]?[\d.]+(?:e[-+]?\d+)?)(?: (.)(?=s|B|FLOP))?/) ?? [];
  return digits === undefined ? NaN : Number(digits) * (SCALES[prefix] ?? 1);
}

document.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const isFigure = heading.classList.contains("right");
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    const key = isFigure ? valueOf(text) : text;
    return { row, key, isEmpty: key === "" || Number.isNaN(key) };
  });
  keyed.sort((a, b) => a.isEmpty - b.isEmpty || sign * (isFigure ? a.key - b.key : byText(a.key, b.key)) || 0);
  for (const { row } of keyed) body.append(row);
});

document.addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const row of target.nextElementSibling.querySelector("tbody").rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
});
