// Draws one page of the matrix. Names come from a server, so they are only ever set as text.
"use strict";

const [rowData, columnNames, cells, rules, widerPairs] = JSON.parse(document.getElementById("data").textContent);
const wider = new Map(widerPairs);
const byName = new Intl.Collator("en", { numeric: true }).compare;
const rows = rowData
  .map(([name, pairs]) => ({ name, pairs, hasAlert: pairs.some(([, cell]) => cells[cell][1] === "alert") }))
  .sort((a, b) => b.hasAlert - a.hasAlert || byName(a.name, b.name));
const columns = columnNames
  .map((name, index) => ({ name, index, sources: withWider(index) }))
  .sort((a, b) => byName(a.name, b.name));

// The columns in which a row's cell for this one is looked for, in order.
function withWider(index) {
  const indexes = [index];
  while (wider.has(indexes.at(-1))) indexes.push(wider.get(indexes.at(-1)));
  return indexes;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The filter and the paging of the rows or of the columns.
class Axis {
  constructor(id, pageSize) {
    const controls = document.getElementById(id);
    this.pageSize = pageSize;
    this.start = 0;
    this.filter = controls.querySelector("input");
    this.position = controls.querySelector("output");
    [this.previous, this.next] = controls.querySelectorAll("button");
    this.filter.oninput = () => this.moveTo(0);
    this.previous.onclick = () => this.moveTo(this.start - pageSize);
    this.next.onclick = () => this.moveTo(this.start + pageSize);
  }

  moveTo(start) {
    this.start = start;
    draw();
  }

  matching(items) {
    const wanted = this.filter.value.trim().toLowerCase();
    return items.filter((item) => item.name.toLowerCase().includes(wanted));
  }

  page(items) {
    if (this.start >= items.length) this.start = 0;
    const end = Math.min(this.start + this.pageSize, items.length);
    this.previous.disabled = this.start === 0;
    this.next.disabled = end === items.length;
    this.position.textContent = items.length ? `${this.start + 1}–${end} of ${items.length}` : "none";
    return items.slice(this.start, end);
  }
}

const rowAxis = new Axis("rows", 40);
const columnAxis = new Axis("columns", 30);

function drawCell(row, column, cellAt) {
  const source = column.sources.find((index) => cellAt.has(index));
  if (source === undefined) return element("td", {});
  const [label, tone, ruleIndexes] = cells[cellAt.get(source)];
  const className = source === column.index ? tone : `${tone} inherited`;
  const showRules = () => {
    const heading = element("strong", {}, `${row.name} → ${column.name}: ${label}`);
    const lines = element("pre", {}, ruleIndexes.map((index) => rules[index]).join("\n"));
    document.getElementById("rules").replaceChildren(heading, lines);
  };
  return element("td", { className }, element("button", { title: label, onclick: showRules }, label));
}

// Rows and columns that would be empty are left out: most of a large matrix is.
function draw() {
  const wantedColumns = columnAxis.matching(columns);
  const wanted = new Set(wantedColumns.flatMap((column) => column.sources));
  const shownRows = rowAxis.page(rowAxis.matching(rows).filter((row) => row.pairs.some(([column]) => wanted.has(column))));
  const filled = new Set(shownRows.flatMap((row) => row.pairs.map(([column]) => column)));
  const isFiltered = wantedColumns.length < columns.length;
  const shownColumns = columnAxis.page(wantedColumns.filter((column) => isFiltered || filled.has(column.index)));

  const headings = shownColumns.map((column) => element("th", { scope: "col" }, column.name));
  const lines = shownRows.map((row) => {
    const cellAt = new Map(row.pairs);
    const drawn = shownColumns.map((column) => drawCell(row, column, cellAt));
    return element("tr", {}, element("th", { scope: "row" }, row.name), ...drawn);
  });
  document.getElementById("matrix").replaceChildren(element("tr", {}, element("td", {}), ...headings), ...lines);
}

draw();
