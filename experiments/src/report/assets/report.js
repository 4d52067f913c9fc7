// The report's controls. Text from the study only ever goes into textContent.
const data = JSON.parse(byId("data").textContent);
const setOptions = (select, names) => select.replaceChildren(...names.map((name) => new Option(name)));
const swatch = (arm) => make("i", { className: "swatch", style: `background:#${arm.colour}` });
const brief = (text, most) => (text.length > most ? `${text.slice(0, most).trimEnd()}…` : text).replace(/\s+/g, " ");
const lastTurn = (prompt) => prompt.text.replace(/\n\nassistant:\n$/, "").split(/(?:^|\n\n)user: /).pop();
const distinct = (values) => [...new Set(values)];

// The reader.
const readable = data.arms.filter((arm) => arm.runs.length > 0);
const nameOfRun = (run) => `prompt ${run.prompt}` + (run.seed === null ? "" : `, seed ${run.seed}`);
function read(arm, run) {
  byId("arm").selectedIndex = readable.indexOf(arm);
  setOptions(byId("run"), arm.runs.map(nameOfRun));
  byId("run").selectedIndex = arm.runs.indexOf(run);
  const { text } = data.prompts[run.prompt];
  showRun(run, arm.chat ? `${text.trimEnd()}\n` : text, arm.tau, `#${arm.colour}`);
}
const armInReader = () => readable[byId("arm").selectedIndex];
byId("arm").onchange = () => read(armInReader(), armInReader().runs[0]);
byId("run").onchange = () => read(armInReader(), armInReader().runs[byId("run").selectedIndex]);
byId("file").onchange = async ({ target }) => {
  try {
    const steps = (await target.files[0].text()).trim().split("\n").map((line) => JSON.parse(line));
    const column = (key) => (steps.some((step) => key in step) ? steps.map((step) => step[key]) : null);
    const alarms = steps.flatMap((step, i) => (step.looping ? [[i, i + 1]] : []));
    showRun({ alarms, texts: column("text"), surprise: column("surprise_bits"), tau: column("tau"), mu: column("mu"), temperature: column("temperature") }, "", null, "#555555");
  } catch {
    byId("about-run").textContent = "That file is not a trace.";
  }
};

// The texts, side by side.
const group = () => data.groups[byId("group").selectedIndex];
const groupArms = () => group().arms.map((number) => data.arms[number]);
let prompts = [];
let seeds = [];
let columns = [];

function badgesOf(run) {
  const badges = [];
  if (run.correct !== null) badges.push(run.correct ? ["correct", "good"] : ["wrong", "bad"]);
  if (run.trap !== "neither") badges.push([run.trap, "bad"]);
  if (run.looped) badges.push(["looping", "bad"]);
  if (run.alarms.length > 0) badges.push(["guard acted", ""]);
  if (run.cut) badges.push(["cut off", "bad"]);
  badges.push([`${meanOf(run.surprise).toFixed(2)} bits`, ""]);
  return badges.map(([text, kind]) => make("span", { className: `badge ${kind}`, textContent: text }));
}

// The text without what ended it, in stretches that are in a trap, under the loop guard's alarm, both or neither.
function markedText(run) {
  const length = run.texts.join("").length - run.ending.length;
  const spans = [];
  let shown = 0;
  run.texts.forEach((text, i) => {
    const className = [run.onset !== null && i >= run.onset ? "trapped" : "", isGuarded(run, i) ? "guarded" : ""].join(" ");
    if (spans.at(-1)?.className !== className) spans.push(make("span", { className }));
    spans.at(-1).append(text.slice(0, Math.max(0, length - shown)));
    shown += text.length;
  });
  return spans;
}

function card(arm, place) {
  const select = make("select", { ariaLabel: "Sampler" });
  setOptions(select, groupArms().map(({ name }) => name));
  select.selectedIndex = groupArms().indexOf(arm);
  select.onchange = () => {
    columns[place] = groupArms()[select.selectedIndex];
    showTexts();
  };
  const box = make("div", { className: "card", style: `border-top-color:#${arm.colour}` }, select);
  const runs = arm.runs.filter((run) => run.prompt === prompts[byId("prompt").selectedIndex]);
  const seed = seeds[byId("seed").selectedIndex];
  const run = runs.find((each) => each.seed === seed) ?? runs[0];
  if (!run) return make(box, {}, make("p", { className: "quiet", textContent: "This page holds no such run." }));
  const other = run.seed === null || run.seed === seed ? "" : `seed ${run.seed} `;
  return make(box, {},
    make("p", {}, ...badgesOf(run), other, make("a", { href: "#reader", textContent: "by token", onclick: () => read(arm, run) })),
    make("div", { className: "text" }, ...markedText(run)));
}

function showTexts() {
  const prompt = data.prompts[prompts[byId("prompt").selectedIndex]];
  const line = (name, text) => (text ? make("div", {}, make("strong", { textContent: `${name}: ` }), text) : "");
  byId("shown-prompt").replaceChildren(line("System", columns[0]?.chat && prompt?.system), line("Prompt", prompt?.text), line("Answer", prompt?.answer));
  byId("cards").replaceChildren(...columns.map(card));
}

byId("seed").onchange = showTexts;
byId("prompt").onchange = () => {
  const runs = groupArms().flatMap((arm) => arm.runs).filter((run) => run.prompt === prompts[byId("prompt").selectedIndex]);
  seeds = distinct(runs.map((run) => run.seed)).filter((seed) => seed !== null);
  setOptions(byId("seed"), seeds);
  showTexts();
};
byId("group").onchange = () => {
  const arms = groupArms().filter((arm) => arm.runs.length > 0);
  // The first, the middle and the last of the ranking, or all if they are few.
  columns = arms.length <= 6 ? arms : [0, 0.5, 1].map((share) => arms[Math.round(share * (arms.length - 1))]);
  prompts = distinct(arms.flatMap((arm) => arm.runs.map((run) => run.prompt))).sort((a, b) => a - b);
  setOptions(byId("prompt"), prompts.map((number) => `${number}: ${brief(lastTurn(data.prompts[number]), 70)}`));
  byId("prompt").onchange();
  byId("prompts").hidden = document.querySelector('nav [href="#prompts"]').hidden = !group().breakdown;
  setOptions(byId("metric"), group().breakdown?.metrics.map(({ name }) => name) ?? []);
  if (group().breakdown) byId("metric").onchange();
};

// The breakdown by prompt.
function promptCell(number) {
  const cell = make("td", { textContent: `${number}: ${brief(lastTurn(data.prompts[number]), 90)}` });
  cell.dataset.value = number;
  if (!prompts.includes(number)) return cell;
  const open = () => {
    byId("prompt").selectedIndex = prompts.indexOf(number);
    byId("prompt").onchange();
  };
  return make(cell, { textContent: "" }, make("a", { href: "#texts", textContent: cell.textContent, onclick: open }));
}

byId("metric").onchange = () => {
  const { arms, prompts: rows, all_prompts: all, metrics } = group().breakdown;
  const { values, share } = metrics[byId("metric").selectedIndex];
  const highest = share ? 1 : Math.max(...values.flat());
  const cell = (value) => {
    if (value === null || Number.isNaN(value)) return make("td");
    const shade = `background:rgba(0,0,0,${(0.28 * value) / (highest || 1)})`;
    const made = make("td", { className: "n", textContent: share ? Math.round(100 * value) : value.toFixed(2), style: shade });
    made.dataset.value = value;
    return made;
  };
  const heading = (className, ...content) => make("th", { className }, make("button", {}, ...content));
  byId("breakdown").replaceChildren(
    make("thead", {}, make("tr", {}, heading("", "Prompt"), heading("n", "Mean"),
      ...arms.map((number) => heading(arms.length > 5 ? "n upright" : "n", swatch(data.arms[number]), data.arms[number].name)))),
    make("tbody", {}, ...rows.map((number, i) =>
      make("tr", {}, promptCell(number), cell(meanOf(values[i].filter((value) => value !== null))), ...values[i].map(cell)))));
  const settings = group().arms.filter((number) => data.arms[number].name !== "human").length;
  const part = (shown, of, what) => (shown < of ? `${shown} of the ${of} ${what}` : `all ${of} ${what}`);
  byId("about-breakdown").textContent =
    `${group().name}: means over each prompt's seeds, for ${part(rows.length, all, "prompts")} and ${part(arms.length, settings, "settings")}.`;
};

// Every table sorts by a column, and the other way at a second click.
document.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (!heading) return;
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const cellOf = (row) => row.cells[heading.cellIndex];
  const numeric = [...body.rows].some((row) => "value" in cellOf(row).dataset);
  const lacks = (row) => numeric && !("value" in cellOf(row).dataset);
  const order = (a, b) => (numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent, undefined, { numeric: true }));
  body.append(...[...body.rows].sort((a, b) => lacks(a) - lacks(b) || sign * order(cellOf(a), cellOf(b)) || 0));
});

byId("filter").oninput = ({ target }) => {
  for (const row of byId("summary").querySelectorAll("tbody tr")) row.hidden = !row.textContent.toLowerCase().includes(target.value.toLowerCase());
  if (target.value) for (const part of byId("summary").querySelectorAll("details")) part.open = true;
};

if (data.embedded < data.finished) byId("sampled").textContent = `This page holds ${data.embedded} of the ${data.finished} texts; texts.jsonl has them all.`;
byId("group").parentNode.hidden = data.groups.length < 2;
setOptions(byId("group"), data.groups.map(({ name }) => name));
if (data.groups.length > 0) byId("group").onchange();
setOptions(byId("arm"), readable.map(({ name, where }) => `${name} (${where})`));
if (readable.length > 0) byId("arm").onchange();
