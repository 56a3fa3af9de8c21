// Only a page of calls is laid out at a time, so ten thousand are as quick as a hundred.
const list = document.querySelector("main");
const [search, order, more, count] = ["search", "order", "more", "count"].map((id) => document.getElementById(id));
const boxes = [...document.querySelectorAll("input[type=checkbox]")];
const page = Number(list.dataset.page);
const calls = [...list.children, ...document.getElementById("rest").content.children].map((node, rank) => ({
  node,
  rank,
  text: node.textContent.toLowerCase(),
  verdict: node.dataset.verdict,
  start: Number(node.dataset.start),
  seconds: Number(node.dataset.seconds),
  from: node.dataset.from,
}));
const collator = new Intl.Collator();
const orders = {
  concern: (a, b) => a.rank - b.rank,
  earliest: (a, b) => a.start - b.start,
  latest: (a, b) => b.start - a.start,
  longest: (a, b) => b.seconds - a.seconds,
  caller: (a, b) => !a.from - !b.from || collator.compare(a.from, b.from),
};
let chosen = [];

function showMore() {
  const shown = list.children.length;
  list.append(...chosen.slice(shown, shown + page).map((call) => call.node));
  more.hidden = list.children.length === chosen.length;
  count.textContent = `${list.children.length} shown of ${chosen.length} that match, of ${calls.length} calls`;
}

function choose() {
  const words = search.value.toLowerCase().split(/\s+/);
  const verdicts = boxes.filter((box) => box.checked).map((box) => box.value);
  chosen = calls.filter((call) => verdicts.includes(call.verdict) && words.every((word) => call.text.includes(word)));
  chosen.sort(orders[order.value]);
  list.replaceChildren();
  showMore();
}

for (const control of [search, order, ...boxes]) control.addEventListener("input", choose);
more.addEventListener("click", showMore);
document.querySelector("nav").hidden = false;
choose();
