// Conveniences for every page. Apart from the sign-in link, the console works without them.

// A sign-in link carries its pass in the fragment. Take it out of the address, and send it.
function followLink() {
  const form = document.getElementById("sign-in");
  if (form && location.hash.length > 1 && location.pathname.endsWith("/sign-in")) {
    form.elements.link.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    form.submit();
  }
}
followLink();
addEventListener("hashchange", followLink);

// A notice is for the moment after an action, and not for a reload or a copied address.
const opened = location.href;
const here = new URL(opened);
if (here.searchParams.has("notice")) {
  here.searchParams.delete("notice");
  history.replaceState(null, "", here);
}

// The second click of a double click would land on whatever has taken the button's place, even on
// the next page. So the spot is covered for a moment.
const DOUBLE_CLICK_MS = 800;
function shield({ x, y, at }) {
  const left = at + DOUBLE_CLICK_MS - Date.now();
  if (left <= 0) return;
  const cover = document.body.appendChild(document.createElement("div"));
  cover.className = "shield";
  Object.assign(cover.style, { left: `${x}px`, top: `${y}px` });
  setTimeout(() => cover.remove(), left);
}

const sent = JSON.parse(sessionStorage.getItem("sent"));
sessionStorage.removeItem("sent");
if (sent?.click) shield(sent.click);

// The place is measured from the heading, which a notice pushes down.
const headingTop = () => document.querySelector("h1")?.getBoundingClientRect().top ?? 0;
if (sent?.page === location.pathname && sent.top !== null) scrollBy(0, headingTop() - sent.top);

function keepPlace(click) {
  const top = scrollY ? headingTop() : null;
  sessionStorage.setItem("sent", JSON.stringify({ click, page: location.pathname, top }));
}

// A page that shows work in progress loads again, with its notice, until the work stops.
if (document.querySelector("[data-refresh]")) {
  const timer = setInterval(() => {
    if (document.hidden || document.querySelector("form[aria-busy]")) return;
    clearInterval(timer);
    keepPlace(null);
    history.replaceState(null, "", opened);
    location.reload();
  }, 1500);
}

let click = null;
addEventListener("click", (event) => {
  if (event.detail) click = { x: event.clientX, y: event.clientY, at: Date.now() };
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  const { confirm: question, busy } = { ...form.dataset, ...event.submitter?.dataset };
  if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  form.ariaBusy = "true";
  if (busy && event.submitter) event.submitter.textContent = busy;
  if (click) shield(click);
  if (!event.submitter?.hasAttribute("formaction")) keepPlace(click);
});

addEventListener("input", ({ target }) => {
  if (target.matches("[data-ticks]")) {
    for (const box of target.form.elements) if (box.name === "id" && !box.disabled) box.checked = target.checked;
  } else if (target.matches(".rewording [name=text]")) {
    // A decision in bulk would approve the old wording, so a reworded write is left out of it.
    const card = target.closest("article");
    const changed = target.value !== target.defaultValue;
    card.querySelector("button.primary").textContent = changed ? "Approve new wording" : "Approve";
    const box = card.querySelector("[name=id]");
    if (box) Object.assign(box, { disabled: changed, checked: box.checked && !changed });
  }
});

// A page that the Back button restores would still have its form marked as sent.
addEventListener("pageshow", (event) => event.persisted && location.reload());

addEventListener("keydown", (event) => {
  const chord = event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && chord && event.target.matches("textarea")) {
    event.target.form.requestSubmit();
  } else if (event.key === "/" && !chord && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    const box = document.querySelector("input[type=search]");
    if (box) {
      box.focus();
      box.select();
    } else {
      document.getElementById("to-search")?.click();
    }
  }
});
