// The review queue by keyboard. Without this script, its buttons are ordinary forms.
import { fetchPage } from "./pages.js";

const rows = [...document.querySelector("#queue").children];
const said = document.querySelector("#said");
const answered = [];
let current;
let sending = Promise.resolve(); // answers go one at a time, so an undo cannot overtake

const addressOf = (row) => row.querySelector("form").action;

async function select(row) {
  if (!row) return;
  current?.removeAttribute("aria-current");
  current = row;
  row.ariaCurrent = "true";
  row.scrollIntoView({ block: "nearest" });
  const page = await fetchPage(addressOf(row)).catch(() => null);
  const clues = page?.querySelectorAll("#clues") ?? [];
  if (row === current) document.querySelector("#preview").replaceChildren(...clues);
}

function mark(row, label) {
  row.dataset.answer = label === "undo" ? "" : label;
  for (const button of row.querySelectorAll(".spam[name], .ham[name]")) {
    button.ariaPressed = button.value === label;
  }
}

async function send(row, label) {
  const body = new URLSearchParams({ token: row.querySelector("[name=token]").value, as: label });
  try {
    await fetchPage(addressOf(row), { method: "POST", body });
    mark(row, label);
    said.className = "";
    said.textContent = label === "undo" ? "Taken back." : `Learned as ${label}.`;
    if (row === current) select(row);
  } catch (error) {
    said.className = "failed";
    said.textContent = `That did not work: ${error.message}`;
  }
}

function answer(row, label) {
  if (!row) return;
  if (answered.includes(row)) answered.splice(answered.indexOf(row), 1);
  if (label !== "undo") answered.push(row);
  sending = sending.then(() => send(row, label));
  const onward = [...rows.slice(rows.indexOf(row)), ...rows];
  const next = onward.find((each) => !answered.includes(each));
  if (next) select(next);
  else sending.then(() => document.querySelector("#next").focus());
}

const keys = {
  s: () => answer(current, "spam"),
  h: () => answer(current, "ham"),
  u: () => answer(answered.at(-1), "undo"),
  j: () => select(rows[rows.indexOf(current) + 1]),
  k: () => select(rows[rows.indexOf(current) - 1]),
  o: () => location.assign(addressOf(current)),
};

document.addEventListener("keydown", (event) => {
  const isHeld = event.repeat && !"jk".includes(event.key); // a stuck key must not teach the queue
  if (!(event.ctrlKey || event.metaKey || event.altKey || isHeld)) keys[event.key]?.();
});

for (const row of rows) {
  row.addEventListener("click", (event) => event.target.closest("a, button") || select(row));
  row.addEventListener("submit", (event) => {
    event.preventDefault();
    answer(row, event.submitter.value);
  });
}
select(rows[0]);
