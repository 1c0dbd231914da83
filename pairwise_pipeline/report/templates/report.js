// Search, sorting and a sample's detail. Users' text only ever enters the page as text nodes.
// packing.py describes the data. If anything here fails, the plain table stays in view.

const PAGE = 50;
const byId = (id) => document.getElementById(id);
const whole = new Intl.NumberFormat("en").format;
const table = byId("table");
const points = (value) => value.toFixed(table.dataset.decimals).replace("-", "−");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function inflate(block) {
  const binary = atob(block);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const unpacked = {};
function blocksOf(name) {
  const text = byId(`packed-${name}`)?.textContent;
  return (unpacked[name] ??= Promise.all(text ? text.split(" ").map(inflate) : []));
}

const [data] = await blocksOf("ranking");
const rows = data.ID.map((_, row) => row);
const groupOf = (row) => data.component[row] ?? Number.MAX_SAFE_INTEGER;
const groupName = (row) => data.groups[data.component[row] - 1];

// The table

table.append(document.querySelector("#printed thead").cloneNode(true), make("tbody"));
const heads = [...table.tHead.rows[0].cells];
const barModel = document.querySelector("#printed .bar svg");
const view = { key: "rank", direction: 1, wanted: "", page: 0, sorted: rows, found: rows };

const sampleButton = (row) =>
  make("button", { className: "sample", onclick: () => openSample(row) }, data.ID[row]);

function bar(row) {
  const [low, high] = [table.dataset.low, table.dataset.high].map(Number);
  const at = (name) => `${(100 * (data[name][row] - low)) / (high - low)}%`;
  const svg = barModel.cloneNode(true);
  svg.firstChild.setAttribute("x1", at("lower"));
  svg.firstChild.setAttribute("x2", at("upper"));
  svg.lastChild.setAttribute("cx", at("score"));
  return svg;
}

const CELLS = {
  rank: (row) => whole(data.rank[row]),
  ID: sampleButton,
  score: (row) => points(data.score[row]),
  interval: (row) => (data.lower[row] === null ? "–" : `${points(data.lower[row])} to ${points(data.upper[row])}`),
  bar,
  ranks: (row) => `${whole(data.rank_lower[row])}–${whole(data.rank_upper[row])}`,
  wins: (row) => `${data.wins[row]} of ${data.comparisons[row]}`,
};
const further = Object.fromEntries(data.further.map((column, at) => [`further${at}`, column]));

function cell(key, row) {
  if (key in further) return further[key].labels[further[key].codes[row]];
  if (data.component[row] || key === "ID") return CELLS[key](row);
  return key === "bar" ? "" : "–";
}

// Each sortable column's value, and the direction of the first click.
const SORTS = {
  rank: [(row) => row, 1],
  ID: [(row) => data.ID[row], 1],
  score: [(row) => -row, -1],
  interval: [(row) => Math.round(100 * (data.upper[row] - data.lower[row])), -1],
  ranks: [(row) => data.rank_upper[row] - data.rank_lower[row], -1],
  wins: [(row) => data.wins[row], -1],
};
for (const [key, { codes }] of Object.entries(further)) SORTS[key] = [(row) => codes[row] || null, -1];

function sortBy(key, direction = view.key === key ? -view.direction : SORTS[key][1]) {
  const compare = key === "ID" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const values = rows.map(SORTS[key][0]);
  // Groups have no common scale, so they never mix. Missing values come last either way.
  const sorted = [...rows].sort(
    (a, b) =>
      groupOf(a) - groupOf(b) ||
      (values[a] === null) - (values[b] === null) ||
      direction * compare(values[a], values[b]),
  );
  Object.assign(view, { key, direction, sorted });
  search();
}

// Case and accents do not count. Unicode does not take these letters apart, so they are listed.
const PLAIN = { ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", "’": "'" };
const fold = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/[^ -~]/g, (letter) => PLAIN[letter] ?? letter);

let folded;
function search() {
  view.wanted = byId("search").value;
  const [typed, wanted] = [view.wanted.trim(), fold(view.wanted.trim())];
  view.found = view.sorted;
  if (wanted) {
    folded ??= { ids: data.ID.map(fold), groups: "named" in table.dataset ? data.groups.map(fold) : [] };
    const [id, group] = [(row) => folded.ids[row], (row) => folded.groups[data.component[row] - 1]];
    const tests = [
      (row) => data.ID[row] === typed,
      (row) => id(row) === wanted,
      (row) => group(row) === wanted,
      (row) => id(row).includes(wanted) || group(row)?.includes(wanted),
    ];
    // The closest matches come first.
    view.found = [...new Set(tests.flatMap((test) => view.sorted.filter(test)))];
  }
  showPage(0);
}

function linesOf(shown) {
  return shown.flatMap((row, at) => {
    const cells = heads.map((head) => make("td", { className: head.className }, cell(head.dataset.key, row)));
    const line = make("tr", {}, ...cells);
    const group = data.component[row];
    if ((group && !groupName(row)) || (at && group === data.component[shown[at - 1]])) return [line];
    const title = group ? `${groupName(row)}, on its own scale` : "Not judged";
    return [make("tr", { className: "group" }, make("th", { colSpan: heads.length }, title)), line];
  });
}

function showPage(page) {
  view.page = page;
  const start = page * PAGE;
  const shown = view.found.slice(start, start + PAGE);
  table.tBodies[0].replaceChildren(...linesOf(shown));
  for (const head of heads) {
    head.ariaSort = head.dataset.key !== view.key ? null : view.direction > 0 ? "ascending" : "descending";
  }
  byId("count").textContent = shown.length
    ? `${whole(start + 1)} to ${whole(start + shown.length)} of ${whole(view.found.length)}`
    : "No ID contains that.";
  byId("pager").hidden = view.found.length <= PAGE;
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE >= view.found.length;
}

// One sample

async function lookUp(name, key) {
  for (const [keys, ...columns] of await blocksOf(name)) {
    const at = keys.indexOf(key);
    if (at >= 0) return columns.map((column) => column[at]);
  }
  return [];
}

async function meetings(row) {
  const found = [];
  let number = 0;
  for (const [owns, distances, codes] of await blocksOf("judgments")) {
    for (let at = 0; at < owns.length; at++, number++) {
      const [own, other, code] = [owns[at], owns[at] + distances[at], codes[at]];
      if (own !== row && other !== row) continue;
      const isOwn = own === row;
      const [won, first] = [1, 2].map((bit) => Boolean(code & bit) === isOwn);
      const result = code & 4 ? "tied" : won ? "beat" : "lost";
      found.push({ number, rival: isOwn ? other : own, result, first, round: code >> 3 });
    }
  }
  return found.sort((a, b) => a.rival - b.rival);
}

const quoted = (text) => make("p", { className: "text", dir: "auto" }, text);
const foldedAway = (title, text) => make("details", {}, make("summary", {}, title), quoted(text));

async function meetingItem(row, { number, rival, first, round }) {
  const [reason, thoughts] = await lookUp("reasons", number);
  const facts = make("span", { className: "muted" }, data.rank[rival] ? ` rank ${whole(data.rank[rival])}` : " no rank");
  if ("rounds" in table.dataset) facts.append(round ? `; round ${round}` : "; pilot");
  if ("ordered" in table.dataset) {
    facts.append("; ", make("bdi", {}, data.ID[row]), ` was shown ${first ? "first" : "second"}`);
  }
  const item = make("li", {}, sampleButton(rival), facts);
  if (reason) item.append(quoted(reason));
  if (thoughts) item.append(foldedAway("The judge’s thoughts", thoughts));
  return item;
}

function standing(row) {
  if (!data.component[row]) return "This sample has no judgment, and so no score.";
  const group = groupName(row) ? ` in ${groupName(row)}` : "";
  const others = data.further.map(({ title, labels, codes }) => (codes[row] ? ` ${title}: ${labels[codes[row]]}.` : ""));
  return (
    `Rank ${CELLS.rank(row)}${group}, likely ${CELLS.ranks(row)}. ` +
    `Score ${CELLS.score(row)}, 95% interval ${CELLS.interval(row)}. Won ${CELLS.wins(row)}.${others.join("")}`
  );
}

async function showSample(row) {
  const parts = [make("p", {}, standing(row))];
  for (const name of ["judgments", "texts", "reasons"]) {
    const [from, to] = byId(`packed-${name}`)?.dataset.lacks.split(" ").map(Number) ?? [];
    if (row >= from && row < to) parts.push(make("p", { className: "note" }, byId(`lacks-${name}`).textContent));
  }
  const [text] = await lookUp("texts", row);
  if (text) parts.push(Object.assign(foldedAway("The sample’s text", text), { open: text.length < 1500 }));
  const met = await meetings(row);
  const unlisted = data.comparisons[row] - met.length;
  if (unlisted > 0 && !parts.some((part) => part.className === "note")) {
    const said = `Not listed: ${whole(unlisted)} of its comparisons, such as those with samples of an earlier study.`;
    parts.push(make("p", { className: "muted" }, said));
  }
  for (const [result, title] of Object.entries({ beat: "Beat", tied: "Tied with", lost: "Lost to" })) {
    const items = await Promise.all(met.filter((m) => m.result === result).map((m) => meetingItem(row, m)));
    const list = make("ul", { className: result });
    for (const item of items) list.append(item);
    if (items.length) parts.push(make("h3", {}, `${title} (${whole(items.length)})`), list);
  }
  byId("detail-id").textContent = data.ID[row];
  byId("detail-body").replaceChildren(...parts);
  if (!byId("detail").open) byId("detail").showModal();
  byId("detail").scrollTop = 0;
  byId("detail").querySelector("button").focus();
}

// Each page turned and each sample opened is a step in the browser's history, so that Back undoes it.

function remember(sample = null, depth = 0) {
  return { key: view.key, direction: view.direction, wanted: byId("search").value, page: view.page, sample, depth };
}

function openSample(row) {
  history.pushState(remember(row, (history.state?.depth ?? 0) + 1), "");
  showSample(row);
}

function turnTo(page, click) {
  showPage(page);
  history.pushState(remember(), "");
  // A disabled button cannot keep the focus. A key press counts no clicks, and leaves the button in view.
  if (click.target.disabled) document.querySelector("#pager :enabled").focus();
  if (click.detail) byId("browse").scrollIntoView();
  else byId("pager").scrollIntoView({ block: "nearest" });
}

function restore(state) {
  // A link in the nav makes a step with no state of its own.
  if (!state) return history.replaceState(remember(), "");
  if (state.key !== view.key || state.direction !== view.direction) sortBy(state.key, state.direction);
  if (state.wanted !== view.wanted) {
    byId("search").value = state.wanted;
    search();
  }
  if (state.page !== view.page) showPage(state.page);
  if (state.sample === null) byId("detail").close();
  else showSample(state.sample);
}

// Wiring

const noted = (change) => () => {
  change();
  history.replaceState(remember(), "");
};
for (const head of heads.filter((head) => head.dataset.key in SORTS)) {
  head.append(make("button", { onclick: noted(() => sortBy(head.dataset.key)) }, ...head.childNodes));
}
byId("search").oninput = noted(search);
byId("previous").onclick = (click) => turnTo(view.page - 1, click);
byId("next").onclick = (click) => turnTo(view.page + 1, click);
addEventListener("beforeprint", () => {
  const lines = linesOf(view.sorted.slice(0, Number(byId("printed").dataset.rows)));
  document.querySelector("#printed tbody").replaceChildren(...lines);
});
byId("detail").onclick = (event) => {
  const box = byId("detail").getBoundingClientRect();
  const { clientX: x, clientY: y } = event;
  const outside = x < box.left || x > box.right || y < box.top || y > box.bottom;
  if (event.target === byId("detail") && outside) byId("detail").close();
};
byId("detail").onclose = () => history.state?.depth && history.go(-history.state.depth);
addEventListener("popstate", (event) => restore(event.state));

const mentions = document.querySelectorAll(".mention");
const rowOf = new Map(mentions.length ? data.ID.map((id, row) => [id, row]) : []);
for (const mention of mentions) {
  if (rowOf.has(mention.textContent)) mention.replaceChildren(sampleButton(rowOf.get(mention.textContent)));
}
search();
byId("browse").hidden = false;
restore(history.state);
