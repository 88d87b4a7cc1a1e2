// The report's list of a library's shots, or of its whole videos.
(() => {
  const PAGE = 120;
  const make = lfanElement, byId = (id) => document.getElementById(id);
  const shots = JSON.parse(byId("data").textContent);
  const texts = shots.map((shot) => plain([shot.video_id, shot.caption, ...shot.keywords, ...marks(shot)].join("\n")));
  const orders = { given: () => 0, doubtful: (a, b) => (a.confidence ?? 2) - (b.confidence ?? 2) };
  let waiting = [];

  function marks(shot) {
    return ["corrected", "blank", "still"].filter((mark) => shot[mark]);
  }

  // As 1:02.5, with hours only where there are some.
  const clock = (seconds) => new Date(Math.round(seconds * 10) * 100).toISOString().slice(11, 21).replace(/^00:0?|^0/, "");

  function list() {
    const words = plain(byId("search").value).split(/[\s,]+/).map(wholeWords);
    waiting = shots.filter((_, at) => words.every((word) => word.test(texts[at]))).sort(orders[byId("order").value]);
    byId("count").textContent = `${waiting.length} of ${shots.length}`;
    byId("shots").replaceChildren();
    showMore();
  }

  function showMore() {
    const added = waiting.splice(0, PAGE).map(card);
    byId("shots").append(...added);
    byId("more").hidden = !waiting.length;
    return added;
  }

  function card(shot) {
    const times = shot.start === null ? "" : ` ${clock(shot.start)}–${clock(shot.end)}`;
    const confidence = shot.confidence === null ? [] : [`confidence ${shot.confidence.toFixed(2)}`];
    return make("figure", { tabIndex: -1 },
      shot.picture ? make("img", { src: shot.picture, alt: "" }) : "",
      make("figcaption", {},
        make("p", { className: "caption", dir: "auto" }, shot.caption),
        make(shot.link ? "a" : "span", { className: "place", href: shot.link, target: "_blank" }, shot.video_id + times),
        make("small", { className: "marks" }, [...confidence, ...marks(shot)].join(" · ")),
        make("small", {}, shot.keywords.join(", "))));
  }

  byId("controls").addEventListener("input", list);
  byId("more").addEventListener("click", () => showMore()[0].focus());
  // After Back, the browser fills the controls in again without an event.
  addEventListener("pageshow", () => setTimeout(list));
  list();
})();
