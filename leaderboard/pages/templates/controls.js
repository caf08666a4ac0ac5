// A filter named x hides what has a data-x without its value. Pages are whole without this script.
for (const form of document.querySelectorAll(".filters")) {
  const selects = [...form.querySelectorAll("select")];
  const filtered = document.querySelectorAll(selects.map((select) => `[data-${select.name}]`).join());
  const tally = form.querySelector("output");
  const apply = () => {
    for (const element of filtered) {
      const fits = ({ name, value }) => {
        const held = element.dataset[name];
        return !value || held === value || held.split("|").includes(value);
      };
      element.toggleAttribute("hidden", !selects.every(fits));
    }
    const counted = [...document.querySelectorAll(tally.dataset.counts)];
    tally.value = `${counted.filter((element) => !element.hidden).length} of ${counted.length} ${tally.dataset.unit}`;
  };
  form.addEventListener("change", apply);
  addEventListener("pageshow", apply);
}

for (const button of document.querySelectorAll("th > button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? button.dataset.first;
    for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
    const valueIn = (row) => row.cells[heading.cellIndex].dataset.value;
    const ascending = (a, b) => (isNaN(a - b) ? a.localeCompare(b, "en", { numeric: true }) : a - b);
    const rows = [...body.rows];
    const known = rows.filter(valueIn);
    known.sort((a, b) => ascending(valueIn(a), valueIn(b)) * (order === "ascending" ? 1 : -1));
    body.append(...known, ...rows.filter((row) => !valueIn(row)));
  });
}
