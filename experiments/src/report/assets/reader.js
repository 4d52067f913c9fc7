"use strict";
// Shows one run token by token, in #text, #charts and #about-run.
const byId = (id) => document.getElementById(id);
const meanOf = (values) => values.reduce((a, b) => a + b, 0) / values.length;
const isGuarded = (run, token) => run.alarms.some(([first, end]) => first <= token && token < end);

// Makes an element of that name, or takes one, and gives it properties and children.
function make(name, properties = {}, ...children) {
  const element = Object.assign(typeof name === "string" ? document.createElement(name) : name, properties);
  element.append(...children);
  return element;
}

function shape(parent, name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Draws values against the token's number, and returns a function that points at a token.
// `taus` has the target of each token, or is null. A token without a figure is left out of a line.
function chart(label, values, colour, taus, point) {
  const [left, right, top, bottom] = [50, 530, 26, 205];
  const svg = shape(byId("charts"), "svg", { viewBox: "0 0 550 245", role: "img", "aria-label": label });
  const low = Math.floor(values.reduce((a, b) => Math.min(a, b ?? 0), 0));
  const high = Math.ceil(values.concat(taus ?? []).reduce((a, b) => Math.max(a, b ?? 0), 1));
  const last = Math.max(1, values.length - 1);
  const x = (i) => left + ((right - left) * i) / last;
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  const across = (value, style) => shape(svg, "line", { x1: left, x2: right, y1: y(value), y2: y(value), ...style });
  for (const share of [0, 0.5, 1]) {
    const value = low + share * (high - low);
    const token = Math.round(share * last);
    across(value, { stroke: "#ddd" });
    shape(svg, "text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value);
    shape(svg, "text", { x: x(token), y: bottom + 17, "text-anchor": "middle" }, token);
  }
  shape(svg, "text", { x: left, y: 14, "font-weight": "bold" }, label + (taus === null ? "" : "; the dashed line is tau"));
  shape(svg, "text", { x: (left + right) / 2, y: bottom + 34, "text-anchor": "middle" }, "token");
  const points = (figures) => figures.flatMap((value, i) => (value == null ? [] : `${x(i)},${y(value)}`)).join(" ");
  shape(svg, "polyline", { points: points(values), fill: "none", stroke: colour });
  if (taus && points(taus)) shape(svg, "path", { d: `M ${points(taus)}`, fill: "none", stroke: "#000", "stroke-dasharray": "5 4" });
  const cursor = shape(svg, "line", { x1: -9, x2: -9, y1: top, y2: bottom, stroke: "#000" });
  svg.onmousemove = (event) => {
    const box = svg.getBoundingClientRect();
    point(Math.round(((((event.clientX - box.left) / box.width) * 550 - left) / (right - left)) * last));
  };
  return (i) => ["x1", "x2"].forEach((end) => cursor.setAttribute(end, x(i)));
}

function showRun(run, prompt, tau, colour) {
  const spans = run.texts.map((text, i) =>
    make("span", {
      className: (run.surprise ? "s" + [1, 4, 8].filter((bound) => run.surprise[i] >= bound).length : "") + (isGuarded(run, i) ? " guarded" : ""),
      textContent: text,
      title: `token ${i}` + (run.surprise ? `: ${run.surprise[i].toFixed(2)} bits` : "") + (run.mu?.[i] != null ? `, mu ${run.mu[i].toFixed(2)}` : ""),
      onmouseenter: () => point(i),
    }));
  byId("text").replaceChildren(make("span", { className: "prompt", textContent: prompt }));
  for (const span of spans) byId("text").append(span);
  byId("charts").replaceChildren();
  const taus = run.tau ?? (tau === null ? null : run.surprise.map(() => tau));
  // An upstream server's replies come without logits, and so without surprise.
  const cursors = run.surprise ? [chart("surprise (bits)", run.surprise, colour, taus, point)] : [];
  if (run.mu) cursors.push(chart("mu (bits)", run.mu, colour, null, point));
  if (run.temperature) cursors.push(chart("temperature", run.temperature, colour, null, point));
  function point(i) {
    if (!spans[i]) return;
    byId("text").querySelector(".here")?.classList.remove("here");
    spans[i].classList.add("here");
    cursors.forEach((move) => move(i));
  }
  const trap = run.trap && run.trap !== "neither" ? `; ${run.trap} from token ${run.onset}` : "";
  byId("about-run").textContent = run.surprise ? `This run: ${meanOf(run.surprise).toFixed(2)} bits a token${trap}.` : "";
}
