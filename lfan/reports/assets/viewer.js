// <lfan-viewer data-view="JSON"> draws what lfan/reports/view.py gives. The report and the demo page share it.

// Children go in as nodes or as text, never as markup.
function lfanElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

customElements.define("lfan-viewer", class extends HTMLElement {
  static observedAttributes = ["data-view"];
  static strongestTracks = 3;
  static style = `
    :host { display: block; font-size: 14px; }
    button { font: inherit; font-size: 16px; color: inherit; background: none; cursor: pointer;
      border: 1px solid #8886; border-radius: 6px; padding: 4px 9px; min-height: 32px; white-space: pre; }
    button[aria-pressed=true] { background: #2563eb; border-color: #2563eb; color: #fff; }
    p { margin: 8px 0; opacity: .8; overflow-wrap: anywhere; }
    .words, .switches { display: flex; flex-wrap: wrap; gap: 4px; margin: 8px 0; }
    .switches { gap: 4px 16px; }
    .frames { display: grid; gap: 10px; grid-template-columns: repeat(auto-fill, minmax(min(var(--least-width), 45%), 1fr)); }
    .frames.bare { grid-template-columns: repeat(auto-fill, minmax(120px, 1fr)); }
    figure { margin: 0; }
    figcaption, .bar { font-size: 12px; }
    .picture { position: relative; overflow: hidden; border-radius: 4px; }
    img { display: block; width: 100%; }
    .box { position: absolute; box-sizing: border-box; }
    .track { border: 1px solid #fff9; }
    .track.strong { border: 2px solid #fde047; outline: 1px solid #0009; color: #000; font-size: 11px; }
    .track span { background: #fde047; padding: 0 2px; position: absolute; z-index: 1; line-height: 1.3; white-space: nowrap; }
    .region { border: 1px dashed #22d3ee; }
    .region::after { content: ""; position: absolute; inset: calc(50% - 3px); background: #22d3ee; border-radius: 50%; }
    .bar { display: flex; justify-content: space-between; gap: 6px; margin-top: 2px; padding: 0 4px;
      background: linear-gradient(90deg, #3b82f699 var(--weight), #8882 var(--weight)); }
    .bar span:first-child { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
    .entries { margin-bottom: 10px; display: grid; gap: 0 10px; grid-template-columns: repeat(auto-fill, minmax(120px, 1fr)); }`;

  attributeChangedCallback() {
    const make = lfanElement, view = JSON.parse(this.dataset.view);
    // A memory of one entry gets all the weight there is, which says nothing.
    view.others = Object.entries(view.onOthers).filter(([, weights]) => weights[0].length > 1);
    const looks = view.onTracks || view.others.length || Object.keys(view.onFrames).length;
    const pictured = view.frames.some((frame) => frame.picture);
    Object.assign(this, { view, pictured, word: 0, allTracks: false, regions: false, drawing: make("div") });
    this.style.setProperty("--least-width", view.frames.length > 4 ? "160px" : "230px");
    this.buttons = (looks ? view.words : []).map((text, word) =>
      make("button", { type: "button", onclick: () => this.draw({ word }) }, text));

    const toggle = (name, label) => make("label", {},
      make("input", { type: "checkbox", onchange: (event) => this.draw({ [name]: event.target.checked }) }), label);
    const switches = make("div", { className: "switches" });
    if (pictured && view.onTracks) switches.append(toggle("allTracks", " All boxes"));
    if (pictured && view.frames[0].regions) switches.append(toggle("regions", " DyReg's moving regions"));

    (this.shadowRoot ?? this.attachShadow({ mode: "open" })).replaceChildren(
      make("style", {}, this.constructor.style),
      looks ? make("p", {}, "Pick a word to see where the model looked as it wrote it.",
        pictured && view.onTracks ? " A box has the weight of the object that it tracks." : "") : "",
      make("div", { className: "words" }, ...this.buttons),
      switches, ...view.notes.map((note) => make("p", {}, note)), this.drawing);
    this.draw({});
  }

  draw(change) {
    const make = lfanElement, { view, word, pictured } = Object.assign(this, change);
    this.buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === word));
    const sources = Object.entries(view.onFrames);
    const figures = (pictured || sources.length ? view.frames : []).map((frame, at) => make("figure", {},
      pictured ? this.picture(frame) : "",
      make("figcaption", {}, frame.label),
      ...sources.map(([name, weights]) => this.bar(name, weights[word], at))));
    const others = view.others.flatMap(([name, weights]) => [
      make("p", {}, `${name}: entries that are not single frames`),
      make("div", { className: "entries" }, ...weights[word].map((_, at) =>
        this.bar(view.entryNames[name]?.[at] ?? `${at + 1}`, weights[word], at)))]);
    const frames = make("div", { className: pictured ? "frames" : "frames bare" }, ...figures);
    // What changes with the word goes next to the words.
    this.drawing.replaceChildren(...(sources.length || view.onTracks ? [frames, ...others] : [...others, frames]));
  }

  picture(frame) {
    const weights = this.view.onTracks?.[this.word] ?? [];
    const tracks = [...weights.keys()].filter((track) => frame.tracks[track]).sort((a, b) => weights[b] - weights[a]);
    // Tracks may share a box in a frame. It then has their summed weight.
    const summed = new Map();
    for (const track of tracks) {
      const box = frame.tracks[track], [, earlier] = summed.get(`${box}`) ?? [box, 0];
      summed.set(`${box}`, [box, earlier + weights[track]]);
    }
    const boxes = [...summed.values()].sort((a, b) => b[1] - a[1]);
    const drawn = boxes.map(([box, weight], rank) => rank < this.constructor.strongestTracks
      ? this.box("track strong", box, lfanElement("span", {}, this.percent(weight)))
      : this.allTracks ? this.box("track", box) : "");
    return lfanElement("div", { className: "picture" },
      lfanElement("img", { src: frame.picture, alt: `The frame at ${frame.label}` }),
      ...(this.regions ? frame.regions.map((box) => this.box("region", box)) : []), ...drawn.reverse());
  }

  box(kind, [left, top, right, bottom], ...children) {
    const element = lfanElement("div", { className: `box ${kind}` }, ...children);
    element.style.inset = [top, 1 - right, 1 - bottom, left].map((side) => `${100 * side}%`).join(" ");
    return element;
  }

  // The bar is drawn against the word's largest weight, and the number is the weight itself.
  bar(label, weights, at) {
    const make = lfanElement;
    const bar = make("div", { className: "bar" }, make("span", {}, label), make("span", {}, this.percent(weights[at])));
    bar.style.setProperty("--weight", `${100 * weights[at] / (Math.max(...weights) || 1)}%`);
    return bar;
  }

  percent(weight) {
    return `${Math.round(100 * weight)}%`;
  }
});
