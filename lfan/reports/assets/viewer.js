// <lfan-viewer data-view="JSON"> draws what lfan/reports/view.py gives. The report and the demo page share it.

// Children go in as nodes or as text, never as markup.
function lfanElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

customElements.define("lfan-viewer", class extends HTMLElement {
  static observedAttributes = ["data-view"];
  static trackColours = ["#fde047", "#38bdf8", "#f43f5e"]; // of the strongest, in order
  static style = `
    :host { display: block; font-size: 14px; }
    button { font: inherit; font-size: 16px; color: inherit; background: none; cursor: pointer;
      border: 1px solid #8886; border-radius: 6px; padding: 4px 9px; min-height: 32px; white-space: pre; }
    button.joined { margin-left: -5px; border-start-start-radius: 0; border-end-start-radius: 0; }
    button:has(+ .joined) { border-start-end-radius: 0; border-end-end-radius: 0; }
    button[aria-pressed=true] { background: #2563eb; border-color: #2563eb; color: #fff; }
    p { margin: 8px 0; opacity: .8; overflow-wrap: anywhere; }
    .words, .switches { display: flex; flex-wrap: wrap; gap: 4px; margin: 8px 0; }
    .switches { gap: 4px 16px; }
    .frames { display: grid; gap: 10px; grid-template-columns: repeat(auto-fill, minmax(min(var(--least-width), 45%), 1fr)); }
    .frames.bare { grid-template-columns: repeat(auto-fill, minmax(120px, 1fr)); }
    figure { margin: 0; }
    figcaption, .bar { font-size: 12px; }
    .picture { position: relative; overflow: hidden; border: 3px solid #8884; border-radius: 4px; overflow: clip; overflow-clip-margin: 3px; }
    img { display: block; width: 100%; }
    .box { position: absolute; box-sizing: border-box; }
    .track { border: 1px solid #fff9; }
    .track.strong { border: 0; outline: 2px solid var(--colour); box-shadow: 0 0 0 3px #0009; }
    .key { margin-left: 8px; white-space: nowrap; }
    .key::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 3px;
      background: var(--colour); outline: 1px solid #0009; }
    .region { border: 1px dashed #4ade80; }
    .region::after { content: ""; position: absolute; inset: calc(50% - 3px); background: #4ade80; border-radius: 50%; }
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
    Object.assign(this, { view, pictured, allTracks: false, regions: false, drawing: make("div") });
    this.style.setProperty("--least-width", view.frames.length > 4 ? "160px" : "230px");
    // Pieces of one word touch. A token that adds no text, such as part of a character, has no button.
    this.buttons = (looks ? view.words : []).map((text, word) => make("button", {
      type: "button", hidden: !text.trim(), className: word && /^\S/.test(text) ? "joined" : "",
      onclick: () => this.draw({ word }),
    }, text.trim()));
    this.word = Math.max(0, this.buttons.findIndex((button) => !button.hidden));

    const toggle = (name, label) => make("label", {},
      make("input", { type: "checkbox", onchange: (event) => this.draw({ [name]: event.target.checked }) }), label);
    const switches = make("div", { className: "switches" });
    if (pictured && view.onTracks) switches.append(toggle("allTracks", " All boxes"));
    if (pictured && view.frames[0].regions) switches.append(toggle("regions", " DyReg's moving regions"));

    (this.shadowRoot ?? this.attachShadow({ mode: "open" })).replaceChildren(
      make("style", {}, this.constructor.style),
      looks ? make("p", {}, "Pick a word to see where the model looked as it wrote it.",
        pictured && view.onTracks ? " Under each picture are its boxes' weights: those of the objects that they track." : "") : "",
      make("div", { className: "words" }, ...this.buttons),
      switches, ...view.notes.map((note) => make("p", {}, note)), this.drawing);
    this.draw({});
  }

  draw(change) {
    const make = lfanElement, { view, word, pictured } = Object.assign(this, change);
    this.buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === word));
    const sources = Object.entries(view.onFrames);
    const figures = (pictured || sources.length ? view.frames : []).map((frame, at) => make("figure", {},
      ...(pictured ? this.picture(frame) : [make("figcaption", {}, frame.label)]),
      ...sources.map(([name, weights]) => this.bar(name, weights[word], at))));
    const others = view.others.flatMap(([name, weights]) => [
      make("p", {}, `${name}: ${view.entryNames[name] ? "the nearest entries of the caption corpus" : "summaries of several frames"}`),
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
    // The weights go under the picture and the lines outside their boxes, so that no small object is covered.
    const colours = this.constructor.trackColours, coloured = (element, rank) => {
      element.style.setProperty("--colour", colours[rank]);
      return element;
    };
    const drawn = boxes.map(([box], rank) => rank < colours.length
      ? coloured(this.box("track strong", box), rank) : this.allTracks ? this.box("track", box) : "");
    const keys = boxes.slice(0, colours.length).map(([, weight], rank) =>
      coloured(lfanElement("span", { className: "key" }, this.percent(weight)), rank));
    return [
      lfanElement("div", { className: "picture" },
        lfanElement("img", { src: frame.picture, alt: `The frame at ${frame.label}` }),
        ...(this.regions ? frame.regions.map((box) => this.box("region", box)) : []), ...drawn.reverse()),
      lfanElement("figcaption", {}, frame.label, ...keys)];
  }

  box(kind, [left, top, right, bottom]) {
    const element = lfanElement("div", { className: `box ${kind}` });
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
