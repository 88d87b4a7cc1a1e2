// The report's list of clips. A run has one side; a sweep has one for each variant, and shows two at once.
(() => {
  const PAGE = 50;
  const make = lfanElement, byId = (id) => document.getElementById(id);
  const { sides, references, views } = JSON.parse(byId("data").textContent);
  const viewOf = new Map(views), referencesOf = new Map(references);
  const clipsOf = new Map(sides.map((side) => [side, new Map(side.clips.map((clip) => [clip.id, clip]))]));
  const pickers = [...document.querySelectorAll(".side-picker")];
  let waiting = [], listed;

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

  const shownSides = () => pickers.length ? pickers.map((picker) => sides[picker.value]) : sides;

  function nameColumns() {
    const [first, second] = shownSides(), apart = first.group !== second.group;
    byId("columns").replaceChildren(make("span", { className: "id" }, "clip"), ...[first, second].map((side) =>
      make("span", { className: "side" }, make("span", {}, side.name), make("span", { className: "score-name" }, side.metric))));
    // Scores of two scorers have no difference to sort by.
    for (const option of byId("order").querySelectorAll("[value=gains], [value=losses]")) option.disabled = apart;
    if (byId("order").selectedOptions[0].disabled) byId("order").value = "given";
  }

  function list() {
    if (pickers.length) nameColumns();
    // An unchanged list is left alone, with its open clips and the keyboard's focus.
    const controls = [...byId("controls").querySelectorAll("input, select")];
    const state = JSON.stringify(controls.map((control) => [control.value, control.checked]));
    if (state === listed) return;
    listed = state;
    const chosen = shownSides().map((side) => clipsOf.get(side));
    const wanted = wholeWords(plain(byId("search").value.trim()));
    const texts = (row) => [row[0].id, ...row.map((clip) => clip.caption),
      ...(byId("in-references").checked ? referencesOf.get(row[0].id) : [])];
    const rows = [...chosen[0].keys()].map((id) => chosen.map((side) => side.get(id))).filter((row) => row.every(Boolean));
    waiting = rows
      .filter((row) => !byId("pictured")?.checked || viewOf.has(row[0].id))
      .filter((row) => texts(row).some((text) => wanted.test(plain(text))))
      .sort(orders[byId("order").value]);
    byId("count").textContent = `${waiting.length} of ${rows.length} clips`;
    byId("clips").replaceChildren();
    showMore();
  }

  function showMore() {
    const added = waiting.splice(0, PAGE).map(item);
    byId("clips").append(...added);
    byId("more").hidden = !waiting.length;
    return added;
  }

  function item(row) {
    const { id } = row[0], view = viewOf.get(id);
    const picture = view?.frames[view.frames.length >> 1].picture;
    const details = make("details", {}, make("summary", {},
      picture ? make("img", { src: picture, alt: "" }) : "",
      make("span", { className: "id" }, id),
      ...row.map((clip, at) => make("span", { className: "side" },
        make("span", {},
          pickers.length ? make("small", { className: "name" }, shownSides()[at].name) : "",
          make("span", { className: "caption" }, clip.caption)),
        make("span", { className: "score" }, clip.score.toFixed(1))))));
    details.addEventListener("toggle", () => {
      if (view) details.appendChild(make("lfan-viewer")).dataset.view = JSON.stringify(view);
      details.append(make("h3", {}, byId("clips").dataset.references),
        make("ul", {}, ...referencesOf.get(id).map((text) => make("li", {}, text))));
    }, { once: true });
    details.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      details.open = false;
      details.firstChild.focus();
    });
    return details;
  }

  byId("controls").addEventListener("input", list);
  byId("more").addEventListener("click", () => showMore()[0].firstChild.focus());
  // After Back, the browser fills the controls in again without an event, and as late as just after this one.
  addEventListener("pageshow", () => setTimeout(list));
  list();
})();
