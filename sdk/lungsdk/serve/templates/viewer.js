const STEP = 60, NEAR_SLICES = 3;
const brightness = one("#brightness"), contrast = one("#contrast"), slice = one("#slice"), form = one("#read");
const panes = all(".pane").map(frame => new Pane(frame, changeWindow));
const activePane = () => panes.find(pane => pane.frame === document.activeElement) ?? panes[0];
let isInverted = false, isEdited = false;

function changeWindow(brighter = 0, harder = 0) {
  brightness.valueAsNumber += brighter;
  contrast.valueAsNumber += harder;
  const filter = `invert(${+isInverted}) brightness(${2 ** brightness.value}) contrast(${2 ** contrast.value})`;
  for (const pane of panes) pane.image.style.filter = filter;
}

// One slice is loaded at a time, so a quick scroll skips those that it passes. The number and marks follow the picture.
let loading = false;
function scrollSlices(step = 0) {
  slice.valueAsNumber += step;
  const { frame, image } = panes[0], number = slice.valueAsNumber;
  const address = `${frame.dataset.slices}${number}?${new URLSearchParams({ window: one("#window").value })}`;
  if (loading || image.getAttribute("src") === address) return;
  loading = true;
  image.src = address;
  image.onload = image.onerror = () => {
    loading = false;
    one("#slice-number").textContent = number + 1;
    for (const mark of all(".mark", frame)) mark.classList.toggle("near", Math.abs(mark.dataset.slice - number) <= NEAR_SLICES);
    scrollSlices();
  };
}

function showBeside(button) {
  for (const each of all("[data-beside]")) each.ariaPressed = each === button;
  panes[1].frame.hidden = !button;
  if (!button) return;
  panes[1].image.src = button.dataset.beside;
  one("figcaption", panes[1].frame).textContent = button.dataset.caption;
  panes[1].reset();
}

const pictureKeys = {
  "+": pane => pane.zoomBy(1.4),
  "=": pane => pane.zoomBy(1.4),
  "-": pane => pane.zoomBy(1 / 1.4),
  1: pane => pane.zoomBy(1 / (pane.fit * pane.zoom)),
  0: () => {
    brightness.value = contrast.value = 0;
    isInverted = false;
    changeWindow();
    for (const pane of panes) pane.reset();
  },
  ArrowLeft: pane => pane.move(STEP, 0),
  ArrowRight: pane => pane.move(-STEP, 0),
  ArrowUp: pane => pane.move(0, STEP),
  ArrowDown: pane => pane.move(0, -STEP),
  b: () => changeWindow(0.1, 0),
  B: () => changeWindow(-0.1, 0),
  c: () => changeWindow(0, 0.1),
  C: () => changeWindow(0, -0.1),
  i: () => {
    isInverted = !isInverted;
    changeWindow();
  },
  r: pane => {
    pane.turns += 1;
    pane.draw();
  },
  m: () => one("#marks")?.setAttribute("aria-pressed", !document.body.classList.toggle("unmarked")),
  ...(slice && { PageUp: () => scrollSlices(-1), PageDown: () => scrollSlices(1) }),
};
const follow = id => () => one(id).click();
const keys = { n: follow("#next"), p: follow("#previous"), Escape: follow("#back"), ...(panes.length && pictureKeys) };

addEventListener("keydown", event => {
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  const isTyping = event.target.matches("textarea, select, input:not([type])");
  const needsArrows = event.target.matches("input") && /^(Arrow|Page)/.test(event.key);
  if (!action || isTyping || needsArrows || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(activePane());
});
for (const button of all("[data-key]")) {
  button.addEventListener("mousedown", event => event.preventDefault());  // the pane that was chosen stays so
  button.addEventListener("click", () => keys[button.dataset.key](activePane()));
}
for (const pane of panes) {
  pane.frame.addEventListener("wheel", event => {
    event.preventDefault();
    if (slice && !event.ctrlKey) scrollSlices(Math.sign(event.deltaY));
    else pane.zoomBy(1.2 ** -Math.sign(event.deltaY), event);
  }, { passive: false });
}
if (panes.length) for (const slider of [brightness, contrast]) slider.addEventListener("input", () => changeWindow());
if (slice) {
  for (const control of [slice, one("#window")]) control.addEventListener("input", () => scrollSlices());
  for (const button of all("button[data-slice]")) button.addEventListener("click", () => scrollSlices(button.dataset.slice - slice.value));
  scrollSlices();
}
for (const button of all("[data-beside]")) {
  button.addEventListener("click", () => showBeside(button.ariaPressed === "true" ? null : button));
  if (button.ariaPressed === "true") showBeside(button);
}

const seen = JSON.parse(sessionStorage.cases ?? "[]"), place = seen.indexOf(location.pathname);
for (const [id, step] of [["#previous", -1], ["#next", 1]]) {
  if (place >= 0 && seen[place + step]) one(id).href = seen[place + step] + location.search;
}

// The page stays until the read is on disk, so that a failure loses no note.
form?.addEventListener("submit", async event => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form));
  form.inert = true;
  let trouble;
  try {
    const answer = await fetch(form.action, { method: "POST", body, redirect: "manual", headers: { Accept: "application/json" } });
    if (answer.status === 401) trouble = "You are signed out. Sign in from another tab, and save again.";
    else if (answer.type !== "opaqueredirect") trouble = (await answer.json()).error;
  } catch {
    trouble = "The server does not answer. Save again when it does.";
  }
  if (trouble) {
    form.inert = one("#unsaved").hidden = false;
    one("#unsaved").textContent = `The read was not saved. ${trouble}`;
    return;
  }
  isEdited = false;
  if (event.submitter?.value === "next") location.href = one("#next").href || one("#back").href;
  else location.reload();
});
form?.addEventListener("input", () => isEdited = true);
addEventListener("pageshow", event => event.persisted && location.reload());
addEventListener("beforeunload", event => isEdited && event.preventDefault());
one("#print")?.addEventListener("click", () => {
  one("#unsaved").hidden = !isEdited;
  one("#unsaved").textContent = "Save the read first, so that the referral shows it.";
  if (!isEdited) print();
});
