// A list of rows. Rows that stay are left in place, so a refresh moves neither focus nor a click.

const made = (name, className = "", text = "") =>
  Object.assign(document.createElement(name), { className, textContent: text });

function fill(link, row) {
  const drawn = JSON.stringify(row);
  if (link.drawn === drawn) return;
  Object.assign(link, { drawn, href: row.href });
  link.replaceChildren(
    made("strong", "", row.title),
    made("time", "", row.time),
    made("span", "gist", row.gist),
    made("span", "byline", row.byline),
    ...row.warnings.map((text) => made("span", "warn", text)),
  );
}

function tickBox(className) {
  const label = made("label", className);
  label.append(Object.assign(made("input"), { type: "checkbox" }), made("span"));
  return label;
}

function newItem(key, selectable) {
  const item = made("li");
  item.dataset.key = key;
  if (selectable) item.append(tickBox());
  item.append(made("a"));
  return item;
}

export default function ({ data: text, parentElement, setStateValue, setTriggerValue }) {
  const data = JSON.parse(text);
  if (!parentElement.querySelector("ul")) {
    if (data.select) parentElement.append(tickBox("all"));
    parentElement.append(made("ul", "rows"));
  }
  const list = parentElement.querySelector("ul");
  const all = parentElement.querySelector(".all");
  const boxes = () => [...list.querySelectorAll("input")];
  list.selected ??= new Set(data.selected);

  const old = new Map([...list.children].map((item) => [item.dataset.key, item]));
  const keys = new Set(data.rows.map((row) => row.key));
  old.forEach((item, key) => keys.has(key) || item.remove());
  data.rows.forEach((row, place) => {
    const item = old.get(row.key) ?? newItem(row.key, data.select);
    if (list.children[place] !== item) list.insertBefore(item, list.children[place] ?? null);
    fill(item.lastChild, row);
    const box = item.querySelector("input");
    box?.setAttribute("aria-label", `${data.select} ${row.title} ${row.gist}`);
    if (box) box.checked = list.selected.has(row.key);
  });

  const mark = (key) => {
    list.current = key;
    for (const item of list.children) item.lastChild.ariaCurrent = item.dataset.key === key || null;
  };
  const open = (key) => {
    if (!key) return;
    mark(key);
    setTriggerValue("open", key);
  };
  const moved = list.told !== data.current;
  mark(moved ? (list.told = data.current) : list.current);
  if (moved) {
    // On a phone the list lies below what is open, and must not pull the page down to it.
    if (innerWidth > 640) list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
  }

  list.onclick = (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(link.parentElement.dataset.key);
  };
  list.onchange = () => {
    for (const box of boxes()) {
      list.selected[box.checked ? "add" : "delete"](box.closest("li").dataset.key);
    }
    setStateValue("selected", [...list.selected]);
  };
  if (all) {
    all.hidden = !data.rows.length;
    all.lastChild.textContent = data.select_all;
    all.firstChild.checked = boxes().every((box) => box.checked);
    all.onchange = () => {
      for (const box of boxes()) box.checked = all.firstChild.checked;
      list.onchange();
    };
  }
  list.step = (by) => {
    const order = [data.before, ...keys, data.after];
    open(keys.has(list.current) ? order[order.indexOf(list.current, 1) + by] : order[1]);
  };
}
