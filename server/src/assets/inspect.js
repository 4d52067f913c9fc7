// Polls the server for its latest replies, and shows one of them with reader.js.
let chosen = null; // The number of the reply to show.
let drawnList = "";
let drawnReply = "";

async function fetched(path) {
  // location.origin has no user or password in it, which fetch would refuse.
  const response = await fetch(`${location.origin}/inspect/${path}`, { cache: "no-store" });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.json();
}

function rowOf(reply) {
  const choose = () => {
    chosen = reply.number;
    byId("follow").checked = false;
  };
  return make("tr", { className: reply.number === chosen ? "shown" : "", onclick: choose },
    make("td", {}, make("button", {}, `${reply.start}…`)),
    make("td", {}, reply.settings),
    make("td", { className: "n" }, String(reply.tokens)),
    make("td", { className: "n" }, reply.cross_entropy_bits?.toFixed(2) ?? ""),
    make("td", {}, reply.rewinds ? `took back ${reply.discarded_tokens} tokens` : reply.looped ? "found a loop" : ""),
    make("td", {}, reply.finished ? "done" : "writing"));
}

// Puts what each rewind discarded before the token that took its place.
function showDiscarded(discarded) {
  const tokens = [...byId("text").children].slice(1);
  for (const { at, tokens: count, text } of discarded) {
    const summary = make("summary", {}, `${count} tokens taken back`);
    const details = make("details", { className: "discarded" }, summary, make("del", {}, text));
    byId("text").insertBefore(details, tokens[at] ?? null);
  }
}

async function refresh() {
  const replies = await fetched("replies");
  byId("status").textContent = replies.length ? "" : "No reply yet. Send a message from your chat front end.";
  if (byId("follow").checked && replies.length) chosen = replies[0].number;
  const list = JSON.stringify([replies, chosen]);
  if (list !== drawnList) byId("replies").replaceChildren(...replies.map(rowOf));
  drawnList = list;

  const reply = replies.find((each) => each.number === chosen);
  if (!reply || JSON.stringify(reply) === drawnReply) return;
  const run = await fetched(`replies/${reply.number}`);
  const text = byId("text");
  const wasAtEnd = text.scrollTop + text.clientHeight >= text.scrollHeight - 5;
  showRun(run, run.prompt, null, "#005a8d");
  showDiscarded(run.discarded);
  byId("settings").textContent = JSON.stringify(run.settings, null, 2);
  if (wasAtEnd) text.scrollTop = text.scrollHeight;
  drawnReply = JSON.stringify(reply);
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    byId("status").textContent = `Cannot get the replies: ${error.message}.`;
  }
  setTimeout(poll, 400);
}
poll();
