// A teacher's page shows one question at a time. study/answers.py reads the file that it saves.

const byId = (id) => document.getElementById(id);
const { judge, trait, page } = byId("work").dataset;
const screens = [...document.querySelectorAll("article")];
const questions = screens.length - 1;
const choices = () => [...screens[state.place].querySelectorAll(".answers button")];

// The browser keeps the place and the answers, which go by each question's key.
let state = { place: 0, answers: {}, saved: true };
function withStorage(use) {
  try {
    use(localStorage, `pairwise-${page}`);
  } catch {
    byId("forgets").hidden = false;
  }
}
const recall = () => withStorage((storage, key) => (state = JSON.parse(storage.getItem(key)) ?? state));
const keep = () => withStorage((storage, key) => storage.setItem(key, JSON.stringify(state)));

function draw() {
  screens.forEach((screen, at) => (screen.hidden = at !== state.place));
  const given = state.answers[screens[state.place].dataset.key]?.answer;
  for (const button of choices()) button.ariaPressed = button.value === given;
  const count = Object.keys(state.answers).length;
  const saved = count ? (state.saved ? ", and saved" : ", not yet saved") : "";
  byId("progress").textContent = `${count} of ${questions} answered${saved}`;
  byId("back").disabled = state.place === 0;
  byId("skip").disabled = state.place === questions;
  byId("save").disabled = !count;
}

function go(place) {
  state.place = Math.min(Math.max(place, 0), questions);
  keep();
  draw();
  scrollTo(0, 0);
  (state.place === questions ? byId("save") : screens[state.place].querySelector("h2")).focus({ preventScroll: true });
}

function choose(button) {
  const { key } = screens[state.place].dataset;
  state.answers[key] = { texts: key.split(" "), answer: button.value, at: Date.now() };
  state.saved = false;
  typing.text = "";
  go(state.place + 1);
}

function save() {
  const content = { pairwise_answers: 1, judge, trait, answers: Object.values(state.answers) };
  const href = URL.createObjectURL(new Blob([JSON.stringify(content)], { type: "application/json" }));
  // The time is in the name, so that this file never replaces the answers to an earlier page.
  const time = new Date().toISOString().slice(0, 19).replaceAll(":", "-");
  Object.assign(document.createElement("a"), { href, download: `${judge}.answers.${time}.json` }).click();
  state.saved = true;
  keep();
  draw();
}

// Marks that share their first character, such as 12 and 16, are typed out, and Enter then chooses.
let typing = { text: "", at: 0 };
function seek(buttons, { key, timeStamp }) {
  typing = { text: (timeStamp - typing.at < 1500 ? typing.text : "") + key.toUpperCase(), at: timeStamp };
  const fitting = buttons.filter((button) => button.value.toUpperCase().startsWith(typing.text));
  fitting.sort((a, b) => a.value.length - b.value.length)[0]?.focus({ preventScroll: true });
}

// A double click, or a key that is held down, must not answer the next question unread.
for (const button of document.querySelectorAll(".answers button")) {
  button.onclick = (click) => click.detail < 2 && choose(button);
}
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const buttons = choices();
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const typed = buttons.find((button) => button.getAttribute("aria-keyshortcuts") === event.key.toUpperCase());
  if (step) {
    const at = buttons.indexOf(document.activeElement);
    buttons.at(at < 0 ? Math.min(step, 0) : (at + step) % buttons.length)?.focus({ preventScroll: true });
  } else if (event.key === "Backspace") go(state.place - 1);
  else if (typed && !event.repeat) choose(typed);
  else if (event.key.length === 1 && event.key !== " ") seek(buttons, event);
  else return;
  event.preventDefault();
});
byId("back").onclick = () => go(state.place - 1);
byId("skip").onclick = () => go(state.place + 1);
byId("save").onclick = save;
// The same page can be open in two tabs.
addEventListener("storage", () => {
  recall();
  draw();
});

recall();
byId("work").hidden = false;
go(state.place);
