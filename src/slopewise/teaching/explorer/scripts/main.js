// Starts the views, and switches between them and between columns.

function startTabs() {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  const viewOf = (tab) => tab.getAttribute("aria-controls");

  function select(chosen) {
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      document.getElementById(viewOf(tab)).hidden = tab !== chosen;
    }
    document.body.dataset.view = viewOf(chosen);
  }

  function open(tab) {
    select(tab);
    tab.focus();
    // In a notebook's frame, a change of address would load the notebook itself.
    if (location.protocol !== "about:") location.replace(`#${tabs.indexOf(tab) + 1}`);
  }

  const followAddress = () => {
    const tab = tabs[Number(location.hash.slice(1) || 1) - 1];
    if (tab || !document.body.dataset.view) select(tab ?? tabs[0]);
  };

  tabs.forEach((tab, i) => {
    tab.addEventListener("click", () => open(tab));
    tab.addEventListener("keydown", (event) => {
      const to = { ArrowLeft: i - 1, ArrowRight: (i + 1) % tabs.length, Home: 0, End: -1 }[event.key];
      if (to === undefined || event.altKey) return;
      event.preventDefault();
      open(tabs.at(to));
    });
  });
  window.addEventListener("hashchange", followAddress);
  followAddress();
}

function startNumberViews(tables) {
  const pairs = tables.flatMap((table) =>
    table.predictors.map((x) => ({
      table,
      x,
      y: table.response,
      rows: table.rows,
      intercept: table.intercept,
      sampled: table.sampled,
      label: `${table.response.name} against ${x.name}`,
    })),
  );
  const views = [lineView, descentView, flexibilityView, correlationView, residualView, planeView];
  const loaders = views.map((view) => view());
  const chooser = document.getElementById("pair");
  const load = () => loaders.forEach((loader) => loader(pairs[chooser.value]));
  setOptions(chooser, pairs.map(({ label }) => label));
  chooser.closest("label").hidden = pairs.length === 1;
  chooser.addEventListener("input", load);
  load();
}

function startViews() {
  const tables = JSON.parse(document.getElementById("tables").textContent);
  if (document.getElementById("line")) startNumberViews(tables);
  if (document.getElementById("boundary")) boundaryView(tables.find(({ classes }) => classes.length));
}

document.querySelector("header a").addEventListener("click", (event) => {
  event.preventDefault();
  document.getElementById("about").scrollIntoView();
});
startViews();
startTabs();
