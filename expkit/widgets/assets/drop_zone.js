// Sends dropped or picked files to widgets/uploads.py: large ones in pieces, small ones many to a message.

const MESSAGES_AHEAD = 6;
const PIECES_PER_MESSAGE = 200;

async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath, await new Promise((ok, fail) => entry.file(ok, fail))]];
  const reader = entry.createReader(), found = [];
  for (;;) { // A folder is listed a hundred entries at a time.
    const entries = await new Promise((ok, fail) => reader.readEntries(ok, fail));
    if (!entries.length) return found.flat();
    found.push(...await Promise.all(entries.map(filesUnder)));
  }
}

function* batches(files, limit) {
  let pieces = [], parts = [], size = 0;
  for (const [name, file] of files) {
    let offset = 0;
    do {
      const length = Math.min(file.size - offset, limit - size);
      pieces.push([name, offset, length]);
      parts.push(file.slice(offset, offset + length));
      offset += length;
      size += length;
      if (size === limit || pieces.length === PIECES_PER_MESSAGE) {
        yield [pieces, new Blob(parts)];
        [pieces, parts, size] = [[], [], 0];
      }
    } while (offset < file.size);
  }
  if (pieces.length) yield [pieces, new Blob(parts)];
}

function render({ model, el }) {
  el.classList.add("ek-drop");
  el.innerHTML = `<span>Drop result files or a folder here</span>
    <button class="ek-small">Choose files</button><button class="ek-small">Choose a folder</button>
    <progress hidden></progress><input type="file" multiple hidden><input type="file" webkitdirectory hidden>`;
  const progress = el.querySelector("progress"), waiting = new Map();

  const ask = (message, buffers) => new Promise((answered) => {
    const id = Math.random().toString(36);
    waiting.set(id, answered);
    model.send({ ...message, id }, undefined, buffers);
  });
  model.on("msg:custom", (message) => {
    waiting.get(message.answer)?.(message.ok);
    waiting.delete(message.answer);
  });

  async function send(listing) {
    progress.hidden = false;
    progress.removeAttribute("value");
    try {
      const files = await listing, total = files.reduce((sum, [, file]) => sum + file.size, 0);
      if (!files.length) throw new Error("there were no files in it.");
      if (!await ask({ begin: [total, files.length] })) return;
      const ahead = [];
      let sent = 0;
      for (const [pieces, blob] of batches(files, model.get("chunk_bytes"))) {
        ahead.push(ask({ pieces }, [await blob.arrayBuffer()]));
        if (ahead.length >= MESSAGES_AHEAD && !await ahead.shift()) return;
        progress.value = (sent += blob.size) / (total || 1);
      }
      progress.removeAttribute("value");
      await ask({ end: true });
    } catch (error) {
      await ask({ failed: error.message });
    } finally {
      progress.hidden = true;
    }
  }
  let queue = Promise.resolve();
  const upload = (listing) => (queue = queue.then(() => send(listing)));

  el.querySelectorAll("input").forEach((input, i) => {
    el.querySelectorAll("button")[i].onclick = () => input.click();
    input.onchange = () => {
      if (input.files.length) upload([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
      input.value = ""; // So that the same file can be picked again.
    };
  });

  // A drop anywhere on the explorer counts. JupyterLab must not see it, or it would attach the file to a cell.
  const listening = new AbortController();
  for (const type of ["dragenter", "dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      const area = el.closest(".ek-explorer") ?? el;
      if (!area.contains(event.target) || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      el.classList.toggle("ek-over", type === "dragenter" || type === "dragover");
      if (type !== "drop") return;
      const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
      upload(Promise.all(items.map((item) => {
        const entry = item.webkitGetAsEntry(), file = item.getAsFile();
        return entry ? filesUnder(entry) : [[file.name, file]];
      })).then((found) => found.flat()));
    }, { capture: true, signal: listening.signal });
  }
  return () => listening.abort();
}
