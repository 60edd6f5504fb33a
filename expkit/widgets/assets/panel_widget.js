// The live side of a panel. plotly.js comes from the kernel, once for the whole page.

const ASK_AGAIN_MS = 3000;

const library = (window.expkitPlotly ??= (() => {
  const shared = { token: Math.random().toString(36), askedAt: 0, isLoaded: false };
  shared.ready = new Promise((resolve) => (shared.resolve = resolve));
  return shared;
})());

async function receivePlotly(source) {
  if (library.isLoaded) return;
  library.isLoaded = true;
  // With an AMD loader about, the bundle would register there and not on the window.
  const url = URL.createObjectURL(new Blob(["const define = undefined;", source], { type: "text/javascript" }));
  await import(url);
  URL.revokeObjectURL(url);
  library.resolve(window.Plotly);
}

function render({ model, el }) {
  el.classList.add("ek-panel", "tex2jax_ignore", "mathjax_ignore");
  const panel = new Panel(el, library.ready, (goal) => model.send({ goal }));
  el.append(element("p", "ek-note", "Waiting for the kernel…"));
  // Any panel may ask, and again later, since the one that asked first may have lost its kernel.
  const ask = () => {
    if (library.isLoaded) return clearInterval(timer);
    if (Date.now() - library.askedAt < ASK_AGAIN_MS) return;
    library.askedAt = Date.now();
    model.send({ plotly: library.token });
  };
  const timer = setInterval(ask, ASK_AGAIN_MS + Math.random() * 1000);
  const receive = (message, buffers) => {
    if (message.plotly) receivePlotly(buffers[0]);
    if (!message.blocks) return;
    // Copied, because a message's buffers need not be aligned.
    const bytes = (view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
    panel.show(message.blocks, message.types.map((type, i) => new ARRAY_TYPES[type](buffers[i] ? bytes(buffers[i]) : 0)));
  };
  model.on("msg:custom", receive);
  model.send({ watch: true });
  ask();
  return () => {
    clearInterval(timer);
    model.off("msg:custom", receive);
    panel.dispose();
  };
}

export default { render };
