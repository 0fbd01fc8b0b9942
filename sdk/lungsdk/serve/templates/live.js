const REFRESH_MS = 2000, PATIENCE_MS = 8000;
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => Array.from(root.querySelectorAll(selector));

// Each part is replaced only when the server's text for it has changed, so focus and open details outlast a refresh.
const lastSent = new Map(all("[data-live]").map(part => [part.id, part.innerHTML]));
function swap(fresh) {
  for (const part of all("[data-live]", fresh)) {
    if (lastSent.get(part.id) === part.innerHTML) continue;
    lastSent.set(part.id, part.innerHTML);
    document.getElementById(part.id).replaceChildren(...part.childNodes);
  }
}

// `request` gives the arguments for fetch. What is returned refreshes at once.
function keepFresh(request, show) {
  let timer, latest = 0, heard = new Date();
  async function refresh() {
    clearTimeout(timer);
    const [address, options] = request(), own = ++latest;
    let trouble = "", text;
    try {
      const answer = await fetch(address, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
      if (answer.status === 401) trouble = "You are signed out. Reload the page to sign in.";
      else if (!answer.ok) trouble = "The server cannot read its cases.";
      else text = await answer.text();
    } catch {
      trouble = "This page has lost its server.";
    }
    if (own !== latest) return;
    timer = setTimeout(refresh, REFRESH_MS);
    one("#lost").hidden = !trouble;
    if (trouble) {
      one("#lost").textContent = `${trouble} What it shows is from ${heard.toLocaleTimeString()}, and may be out of date.`;
    } else {
      heard = new Date();
      show(new DOMParser().parseFromString(text, "text/html"));
    }
  }
  timer = setTimeout(refresh, REFRESH_MS);
  addEventListener("pageshow", event => event.persisted && refresh());
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  return refresh;
}
