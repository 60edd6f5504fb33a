
// If this script took two seconds to load, as happens while the page draws other figures, anywidget
// drops all the kernel's messages to it for good. It can still send, so it asks for a second start.
function initialize({ model }) {
  let hears = false;
  model.on("msg:custom", () => (hears = true));
  const status = ({ content }) => {
    if (content.execution_state === "idle") setTimeout(() => hears || model.send({ deaf: true }), 1000);
  };
  model.send({ ping: true }, { iopub: { status } });
}

export default { initialize, render };
