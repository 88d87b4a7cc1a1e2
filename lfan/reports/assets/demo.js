// The demo page. It posts a video to lfan/server/page.py, and shows each line of the answer as it comes.

const make = lfanElement, find = (selector) => document.querySelector(selector);
const picker = find("#upload input"), bar = find("progress");
const maxMb = Number(find("#limit").dataset.mb), token = find("#token");
let current = null; // the file on show, with its request and its object URLs

picker.onchange = () => {
  const [file] = picker.files;
  picker.value = ""; // or choosing the same file again would do nothing
  if (file) start(file);
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { files } = event.dataTransfer;
  if (files.length === 1) start(files[0]);
  else if (files.length) {
    clear();
    fail("Drop one video at a time.");
  }
};
find("#clear").onclick = () => {
  clear();
  picker.focus();
};
find("#login").onsubmit = (event) => {
  event.preventDefault();
  if (current) start(current.file);
  else picker.focus();
};

// Closing the connection is what cancels the server's work.
function clear() {
  current?.request.abort();
  document.querySelectorAll("section").forEach((section) => section.replaceChildren());
  current?.urls.forEach((url) => URL.revokeObjectURL(url));
  current = null;
  find("#chosen").hidden = true;
  working("");
}

function start(file) {
  clear();
  const request = new XMLHttpRequest(); // fetch cannot follow an upload's progress
  current = { file, request, urls: [] };
  find("#name").textContent = file.name;
  find("#chosen").hidden = false;
  if (file.size > maxMb * 2 ** 20) return fail(`${file.name} exceeds the limit of ${maxMb} MB. Cut or compress it.`);
  if (!find("#login").hidden && !token.validity.valid) return askForToken();

  let read = 0, ended = false;
  const readLines = () => {
    if (request.status !== 200) return;
    const lines = request.responseText.slice(read).split("\n").slice(0, -1);
    for (const line of lines) {
      read += line.length + 1;
      const [event, value] = JSON.parse(line);
      ended = event === "segments" || event === "error";
      show[event](value);
    }
  };
  request.upload.onprogress = ({ loaded, total }) =>
    loaded < total ? working("Uploading…", loaded / total) : working("Captioning…");
  request.onprogress = readLines;
  request.onload = request.onerror = () => {
    readLines();
    if (request.getResponseHeader("WWW-Authenticate") === "Bearer") askForToken();
    else if (request.status >= 400) fail(reasonOf(request));
    else if (!ended) fail("The upload failed or the connection was lost. Choose the video again.");
  };
  request.open("POST", "demo");
  if (token.validity.valid) request.setRequestHeader("Authorization", `Bearer ${token.value.trim()}`);
  const form = new FormData();
  form.append("video", file);
  working("Uploading…");
  request.send(form);
}

function reasonOf(request) {
  try {
    return JSON.parse(request.responseText).detail;
  } catch { // a proxy's page
    return `The server refused the video, with status ${request.status}.`;
  }
}

// The server may have been given its token since the page was loaded.
function askForToken() {
  find("#login").hidden = false;
  fail(`${token.value ? "That is not this server's token." : "This server needs its token."} Enter it above.`);
  token.focus();
}

function working(text, done) {
  if (find("#status").textContent !== text) find("#status").textContent = text; // screen readers repeat it
  bar.hidden = !text;
  if (done === undefined) bar.removeAttribute("value");
  else bar.value = done;
}

function fail(message) {
  working("");
  const alert = make("p", {}, message);
  alert.setAttribute("role", "alert");
  find("#result").append(alert);
}

function urlOf(blob) {
  current.urls.push(URL.createObjectURL(blob));
  return current.urls.at(-1);
}

const note = (text) => make("p", { className: "note" }, text);

function clock(seconds) {
  return new Date(1000 * seconds).toISOString().slice(11, 19).replace(/^00:0?/, "");
}

const show = {
  error: fail,

  progress: (done) => working("Writing subtitles…", done),

  result({ caption, confidence, blank, alternatives }) {
    working("Preparing subtitles…");
    const parts = [make("h2", {}, caption)];
    if (blank) parts.push(note("There is no scene in it to describe."));
    if (!blank && confidence !== undefined) {
      parts.push(make("p", { id: "confidence" }, `Confidence: ${Math.round(100 * confidence)}%`));
    }
    if (!blank && alternatives.length > 1) {
      parts.push(
        make("h3", {}, "The best candidates"),
        note("A score only orders this video's captions."),
        make("ol", {}, ...alternatives.map(({ caption, score }) =>
          make("li", {}, caption, " ", make("small", {}, `(${score.toFixed(2)})`)))));
    }
    find("#result").replaceChildren(...parts);

    // The browser plays its own copy, so the server never has to hand a file back.
    const video = make("video", { src: urlOf(current.file), controls: true, playsInline: true });
    video.onerror = video.onloadedmetadata = () => {
      if (video.error || !video.videoWidth) video.replaceWith(note("This browser cannot play this kind of video."));
    };
    find("#player").replaceChildren(video);
  },

  view(view) {
    const viewer = make("lfan-viewer");
    viewer.dataset.view = JSON.stringify(view);
    find("#attention").replaceChildren(make("h3", {}, "Attention"), viewer);
  },

  segments({ cues, files }) {
    working("");
    const heading = make("h3", {}, "Subtitles");
    if (!cues.length) {
      return find("#subtitles").replaceChildren(heading, note("There are none, since no shot shows a scene to describe."));
    }
    const stem = current.file.name.replace(/(.)\.[^.]*$/, "$1"), video = find("video");
    const links = Object.entries(files).map(([ending, text]) => make("a", {
      href: urlOf(new Blob([text], { type: ending === "vtt" ? "text/vtt" : "application/x-subrip" })),
      download: `${stem}.${ending}`,
    }, `Download ${ending.toUpperCase()}`));
    if (video) {
      const src = links.find((link) => link.download.endsWith(".vtt")).href;
      video.appendChild(make("track", { src, label: "lfan", default: true })).track.mode = "showing";
    }
    const seek = (time) => { if (video) video.currentTime = time + 0.001; }; // past the end of the cue before
    find("#subtitles").replaceChildren(
      heading,
      make("ol", {}, ...cues.map(({ start, caption }) => make("li", {},
        make("button", { type: "button", onclick: () => seek(start) }, clock(start)), make("span", {}, caption)))),
      make("p", {}, ...links));
  },
};
