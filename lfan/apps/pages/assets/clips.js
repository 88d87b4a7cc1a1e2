// The report's list of clips. A run has one side; a sweep has one for each variant, and shows two at once.
(() => {
  const PAGE = 50;
  const make = lfanElement, byId = (id) => document.getElementById(id);
  const { sides, references, views } = JSON.parse(byId("data").textContent);
  const viewOf = new Map(views), referencesOf = new Map(references);
  const clipsOf = sides.map((side) => new Map(side.clips.map((clip) => [clip.id, clip])));
  const pickers = [...document.querySelectorAll(".side-picker")];
  let waiting = [];

  const gain = (row) => row.at(-1).score - row[0].score;
  const orders = {
    given: () => 0,
    worst: (a, b) => a.at(-1).score - b.at(-1).score,
    best: (a, b) => b.at(-1).score - a.at(-1).score,
    id: (a, b) => a[0].id.localeCompare(b[0].id, undefined, { numeric: true }),
    longest: (a, b) => b.at(-1).caption.length - a.at(-1).caption.length,
    gains: (a, b) => gain(b) - gain(a),
    losses: (a, b) => gain(a) - gain(b),
  };

  function list() {
    const chosen = pickers.length ? pickers.map((picker) => clipsOf[picker.value]) : clipsOf;
    const wanted = byId("search").value.trim().toLowerCase();
    const texts = (row) => [row[0].id, ...row.map((clip) => clip.caption),
      ...(byId("in-references").checked ? referencesOf.get(row[0].id) : [])];
    const rows = [...chosen[0].keys()].map((id) => chosen.map((side) => side.get(id))).filter((row) => row.every(Boolean));
    waiting = rows
      .filter((row) => !byId("pictured")?.checked || viewOf.has(row[0].id))
      .filter((row) => texts(row).some((text) => text.toLowerCase().includes(wanted)))
      .sort(orders[byId("order").value]);
    byId("count").textContent = `${waiting.length} of ${rows.length} clips`;
    byId("clips").replaceChildren();
    showMore();
  }

  function showMore() {
    byId("clips").append(...waiting.splice(0, PAGE).map(item));
    byId("more").hidden = !waiting.length;
  }

  function item(row) {
    const { id } = row[0], view = viewOf.get(id);
    const picture = view?.frames[view.frames.length >> 1].picture;
    const details = make("details", {}, make("summary", {},
      picture ? make("img", { src: picture, alt: "" }) : "",
      make("span", { className: "id" }, id),
      ...row.map((clip) => make("span", { className: "side" },
        make("span", { className: "caption" }, clip.caption),
        make("span", { className: "score" }, clip.score.toFixed(1))))));
    details.addEventListener("toggle", () => {
      if (view) details.appendChild(make("lfan-viewer")).dataset.view = JSON.stringify(view);
      details.append(make("h3", {}, "References"), make("ul", {}, ...referencesOf.get(id).map((text) => make("li", {}, text))));
    }, { once: true });
    return details;
  }

  byId("controls").addEventListener("input", list);
  byId("more").addEventListener("click", showMore);
  list();
})();
