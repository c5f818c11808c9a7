// The date slider. The page already holds every fact with its days, so moving it only restyles.

const EPOCH = 719163; // 1970-01-01, in the server's count of days
const DAY = 86400000;

const form = document.getElementById("dates");
const picker = form.elements.at;
const [slider, earlier, later, today, holding] = ["day", "earlier", "later", "today", "holding"].map(
  (id) => document.getElementById(id),
);
const spansIn = (days) => (days.match(/\S+/g) ?? []).map((span) => span.split("-").map((n) => +n || Infinity));
const dated = [...document.querySelectorAll("[data-days]")].map((element) => ({
  element,
  spans: spansIn(element.dataset.days),
}));
const onOtherPages = spansIn(holding.dataset.elsewhere);
const changes = [...new Set(dated.flatMap(({ spans }) => spans.flat()))]
  .filter(Number.isFinite)
  .sort((a, b) => a - b);
const rows = [...document.querySelectorAll(".timeline [data-days]")];
const inWords = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeZone: "UTC" });

let shown = +slider.value;

const dateOf = (day) => new Date((day - EPOCH) * DAY);
const isoOf = (day) => dateOf(day).toISOString().slice(0, 10);
const before = () => changes.findLast((day) => day < shown);
const after = () => changes.find((day) => day > shown);

function stateOf(spans, day) {
  if (spans.some(([first, end]) => first <= day && day < end)) return "holds";
  return spans.some(([first]) => first <= day) ? "ended" : "future";
}

function show(day) {
  shown = slider.value = day;
  slider.setAttribute("aria-valuetext", inWords.format(dateOf(day)));
  if (picker.value !== isoOf(day)) picker.value = isoOf(day);
  for (const { element, spans } of dated) element.dataset.state = stateOf(spans, day);
  const place = `${(100 * (slider.value - slider.min)) / (slider.max - slider.min)}%`;
  for (const cursor of document.querySelectorAll(".cursor")) {
    cursor.setAttribute("x1", place);
    cursor.setAttribute("x2", place);
  }
  const states = [...rows.map((row) => row.dataset.state), ...onOtherPages.map((span) => stateOf([span], day))];
  holding.value = `${states.filter((state) => state === "holds").length} of ${states.length} true`;
  // Not `disabled`, which would drop the keyboard's focus at the last change.
  earlier.setAttribute("aria-disabled", !before());
  later.setAttribute("aria-disabled", !after());
}

// Keep the date in this page's address, and in those of the pages that it leads to.
function settle(day) {
  show(day);
  const withDate = (address) => {
    const url = new URL(address, location);
    if (day === +today.value) url.searchParams.delete("at");
    else url.searchParams.set("at", isoOf(day));
    return url;
  };
  history.replaceState(null, "", withDate(location));
  for (const link of document.querySelectorAll("[data-dated], .chips a, .pager a")) {
    link.setAttribute("href", withDate(link.getAttribute("href")));
  }
}

slider.addEventListener("input", () => show(+slider.value));
slider.addEventListener("change", () => settle(+slider.value));
picker.addEventListener("change", () => picker.value && settle(picker.valueAsNumber / DAY + EPOCH));
earlier.addEventListener("click", () => settle(before() ?? shown));
later.addEventListener("click", () => settle(after() ?? shown));
today.addEventListener("click", () => settle(+today.value));
for (const control of [slider, earlier, later, today]) control.hidden = false;
show(shown);
