"use strict";
// Every figure and position comes from Python, ready for each stop. This only looks them up.

function explore(explorer) {
  const { series, restated } = JSON.parse(explorer.querySelector("script").textContent);
  const all = (selector) => explorer.querySelectorAll(selector);
  const threshold = explorer.querySelector("[name=threshold]");
  const prevalence = explorer.querySelector("[name=prevalence]");

  function show() {
    const stop = threshold.valueAsNumber;
    for (const node of all("[data-text]")) node.textContent = series[node.dataset.text][stop];
    for (const name of ["transform", "style", "offset"]) {
      for (const node of all(`[data-${name}]`)) {
        node.setAttribute(name, series[node.dataset[name]][stop]);
      }
    }
    for (const preset of all("[data-stop]")) {
      preset.setAttribute("aria-pressed", Number(preset.dataset.stop) === stop);
    }
    threshold.setAttribute("aria-valuetext", series.threshold[stop]);
    if (restated) restate(stop, prevalence.valueAsNumber);
  }

  function restate(stop, share) {
    const [curve, dot] = explorer.querySelector(".restated").children;
    const figure = curve.closest("figure");
    const y = restated.y[share];
    const moved = share !== restated.own;
    // Steps from the highest threshold down, as on the curve beside it.
    const steps = restated.x.map((x, i) => [x, y[i]]).filter(([, up]) => up !== null).reverse();
    const path = `M0,${steps[0][1]}` + steps.map(([x, up]) => `V${up}H${x}`).join("");
    curve.setAttribute("d", moved ? path : "");
    for (const node of [prevalence.closest(".prevalence"), figure]) {
      node.classList.toggle("moved", moved);
    }
    for (const node of figure.querySelectorAll("g[class*=chance]")) {
      node.setAttribute("transform", `translate(0,${restated.chance[share]})`);
    }
    dot.setAttribute("r", moved && y[stop] !== null ? 5.5 : 0);
    dot.setAttribute("cx", restated.x[stop]);
    dot.setAttribute("cy", y[stop] ?? 0);
    const texts = { share: restated.labels[share], precision: restated.precision[share][stop] };
    for (const node of all("[data-restated]")) node.textContent = texts[node.dataset.restated];
    prevalence.setAttribute("aria-valuetext", restated.labels[share]);
  }

  for (const preset of all("[data-stop]")) {
    preset.addEventListener("click", () => {
      threshold.value = preset.dataset.stop;
      show();
    });
  }
  for (const control of all("[disabled]")) control.disabled = false;
  explorer.addEventListener("input", show);
  show();
}

function chooseAmongModels(nav) {
  const buttons = nav.querySelectorAll("button");
  function choose(chosen) {
    for (const button of buttons) {
      button.setAttribute("aria-pressed", button === chosen);
      document.getElementById(button.getAttribute("aria-controls")).hidden = button !== chosen;
    }
    for (const link of document.querySelectorAll(".contents a")) {
      const target = link.getAttribute("href");
      link.setAttribute("href", target.replace(/^#m\d+/, `#${chosen.getAttribute("aria-controls")}`));
    }
  }
  for (const button of buttons) button.addEventListener("click", () => choose(button));
  nav.hidden = false;
  choose(buttons[0]);
  // Names wrap rather than lose their ends, so the threshold control must learn where to stick.
  const stick = () => nav.parentNode.style.setProperty("--nav", `${nav.offsetHeight}px`);
  new ResizeObserver(stick).observe(nav);
}

function hintWhenScrollable(box) {
  const update = () => {
    box.previousElementSibling.hidden = box.scrollWidth <= box.clientWidth + 1;
  };
  new ResizeObserver(() => requestAnimationFrame(update)).observe(box);
}

addEventListener("beforeprint", () => {
  // Folded tables can run to many pages, so they are printed only if the reader opened them.
  for (const part of document.querySelectorAll("details:not(.table > *)")) part.open = true;
});
document.querySelectorAll(".table .scroll").forEach(hintWhenScrollable);
document.querySelectorAll(".explorer").forEach(explore);
document.querySelectorAll(".models nav").forEach(chooseAmongModels);
