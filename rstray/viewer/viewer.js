// Folding and highlighting for the diagram that diagram.py draws.
function startViewer(viewer) {
  const svg = viewer.querySelector(".diagram");
  const canvas = svg.parentNode;
  const prose = viewer.querySelector(".prose");
  const edus = [...prose.querySelectorAll(".edu")];
  const column = +svg.dataset.column;
  const ancestors = [];
  const branches = [...svg.querySelectorAll(".branch")].map((element) => {
    const [start, end, depth, head, y] = ["start", "end", "depth", "head", "y"].map((key) => +element.dataset[key]);
    const branch = { element, start, end, head, y, children: [], parent: ancestors[depth - 1], folded: false };
    branch.parent?.children.push(branch);
    return (ancestors[depth] = branch);
  });
  const leaves = branches.filter((branch) => !branch.children.length);
  const byElement = new Map(branches.map((branch) => [branch.element, branch]));

  // Opens the widest spans first, until the diagram fills the window.
  function overview() {
    const room = Math.max(8, Math.floor(canvas.clientWidth / column) - 1);
    for (const branch of branches) branch.folded = branch.children.length > 0;
    let shown = branches.filter((branch) => !branch.parent);
    for (;;) {
      const [widest] = shown
        .filter((b) => b.folded && (!b.parent || shown.length + b.children.length - 1 <= room))
        .sort((a, b) => b.end - b.start - (a.end - a.start));
      if (!widest) break;
      widest.folded = false;
      shown = [...shown.filter((branch) => branch !== widest), ...widest.children];
    }
    arrange();
  }

  function arrange() {
    const cell = []; // for each EDU, the column that it falls in and the branch that fills it
    let columns = 0, height = 0;
    for (const branch of branches) {
      branch.hidden = branch.parent && (branch.parent.hidden || branch.parent.folded);
      branch.element.style.display = branch.hidden ? "none" : "";
      branch.element.classList.toggle("folded", branch.folded);
      if (branch.hidden || (branch.children.length && !branch.folded)) continue;
      for (let edu = branch.start; edu < branch.end; edu++) cell[edu] = [columns, branch];
      columns++;
      const words = branch.folded ? gist(branch) : branch.element.querySelector(".words");
      height = Math.max(height, branch.y + 15 * (words?.children.length ?? 0) + 30);
    }
    const x = (at) => {
      const [index, branch] = cell[Math.floor(at)] ?? [columns, { start: at }];
      return column * (index + (at === branch.start ? 0 : 0.5));
    };
    for (const { element, hidden } of branches) {
      for (const mark of hidden ? [] : element.children) {
        const { at, left, right, inset } = mark.dataset;
        if (at) mark.setAttribute("transform", `translate(${x(+at)})`);
        else {
          mark.setAttribute("x", x(+left) + +inset);
          mark.setAttribute("width", x(+right) - x(+left) - 2 * inset);
        }
      }
    }
    svg.setAttribute("width", columns * column);
    svg.setAttribute("height", height);
  }

  // A folded span shows its most nuclear EDU.
  function gist(branch) {
    if (!branch.gist) {
      branch.gist = leaves[branch.head].element.querySelector(".words").cloneNode(true);
      branch.gist.setAttribute("class", "gist");
      branch.gist.setAttribute("y", branch.y + 14);
      branch.element.querySelector(".numbers").after(branch.gist);
    }
    return branch.gist;
  }

  function light(branch) {
    for (const element of viewer.querySelectorAll(".lit")) element.classList.remove("lit");
    if (!branch) return;
    branch.element.classList.add("lit");
    for (const edu of edus.slice(branch.start, branch.end)) edu.classList.add("lit");
  }

  const branchAt = (event) => byElement.get(event.target.closest(".branch"));
  const leafAt = (event) => leaves[edus.indexOf(event.target.closest(".edu"))];
  svg.addEventListener("mouseover", (event) => {
    const branch = branchAt(event);
    light(branch);
    if (branch) prose.scrollTop = edus[branch.start].offsetTop - 24;
  });
  svg.addEventListener("click", (event) => {
    const branch = branchAt(event);
    if (!branch?.children.length) return;
    const left = () => branch.element.querySelector(".bar").getBoundingClientRect().left;
    const before = left();
    branch.folded = !branch.folded;
    arrange();
    canvas.scrollLeft += left() - before;
  });
  prose.addEventListener("mouseover", (event) => {
    let branch = leafAt(event);
    while (branch?.hidden) branch = branch.parent;
    light(branch);
  });
  prose.addEventListener("click", (event) => {
    const leaf = leafAt(event);
    if (!leaf) return;
    for (let above = leaf.parent; above; above = above.parent) above.folded = false;
    arrange();
    light(leaf);
    leaf.element.querySelector(".words").scrollIntoView({ block: "center", inline: "center" });
  });
  viewer.addEventListener("mouseleave", () => light());
  viewer.querySelector(".overview").addEventListener("click", overview);
  viewer.querySelector(".unfold").addEventListener("click", () => {
    for (const branch of branches) branch.folded = false;
    arrange();
  });
  overview();
}
document.querySelectorAll(".viewer").forEach(startViewer);
