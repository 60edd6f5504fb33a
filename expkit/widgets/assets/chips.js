function render({ model, el }) {
  el.classList.add("ek-chips", "tex2jax_ignore", "mathjax_ignore");
  const label = Object.assign(document.createElement("span"), { textContent: model.get("label") });
  const list = document.createElement("div");
  el.append(label, list);
  const toggle = (name) => {
    const chosen = model.get("value");
    model.set("value", model.get("options").filter((each) => chosen.includes(each) !== (each === name)));
    model.save_changes();
  };
  const mark = () => model.get("options").forEach((name, i) => {
    const colours = model.get("colours"), chip = list.children[i];
    if (!chip) return;
    chip.ariaPressed = model.get("value").includes(name);
    chip.style.setProperty("--chip", Object.hasOwn(colours, name) ? colours[name] : "");
  });
  const build = () => {
    list.replaceChildren(...model.get("options").map((name) =>
      Object.assign(document.createElement("button"), { textContent: name, title: name, onclick: () => toggle(name) })));
    mark();
  };
  model.on("change:options", build);
  model.on("change:value", mark);
  model.on("change:colours", mark);
  build();
}
