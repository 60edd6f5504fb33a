// Hands a file from the kernel to the browser. It has nothing to show.

// A widget may be on show twice, and each view hears the message.
const handled = new WeakSet();

function render({ model }) {
  const receive = (message, buffers) => {
    if (!message.download || handled.has(message)) return;
    handled.add(message);
    const href = URL.createObjectURL(new Blob(buffers));
    Object.assign(document.createElement("a"), { href, download: message.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  model.on("msg:custom", receive);
  return () => model.off("msg:custom", receive);
}
