"use strict";
// Sorting and searching. The page is whole without them.
const SEARCH_ABOVE_ROWS = 12;
const MOST_PRINTED_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function sortKey(cell, isNumber) {
  if (!cell.textContent) return null;
  return isNumber ? Number(cell.dataset.order.replace("inf", "Infinity")) : cell.textContent;
}

function enliven(box) {
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")];
  let rows = [...body.rows].map((row) => ({
    row,
    text: [...row.cells].map((cell) => cell.textContent).join("\n").toLowerCase(),
  }));
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search: ${box.ariaLabel}` });
  const status = element("output", {});

  function show() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = rows.filter(({ text }) => words.every((word) => text.includes(word)));
    found.forEach(({ row }, place) => row.classList.toggle("unprinted", place >= MOST_PRINTED_ROWS));
    body.replaceChildren(...found.map(({ row }) => row));
    const part = found.length < rows.length ? `${found.length.toLocaleString("en")} of ` : "";
    const cut = found.length > MOST_PRINTED_ROWS ? `; the first ${MOST_PRINTED_ROWS} are printed` : "";
    status.replaceChildren(`${part}${rows.length.toLocaleString("en")} rows`, element("span", { className: "printed" }, cut));
  }

  function sortBy(heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const isNumber = heading.classList.contains("number");
    const compare = isNumber ? (a, b) => (a > b) - (a < b) : collator.compare;
    rows = rows
      .map((each) => [sortKey(each.row.cells[heading.cellIndex], isNumber), each])
      // Blanks go last, whichever the direction.
      .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)))
      .map(([, each]) => each);
    headings.forEach((other) => (other.ariaSort = null));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    show();
  }

  for (const heading of headings) {
    heading.append(element("button", { type: "button", title: "Sort", onclick: () => sortBy(heading) }, ...heading.childNodes));
  }
  if (rows.length > SEARCH_ABOVE_ROWS) {
    search.oninput = show;
    box.before(element("div", { className: "search quiet" }, search, status));
    show();
  }
}

document.querySelectorAll(".rows").forEach(enliven);
