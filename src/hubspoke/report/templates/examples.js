// Users' text enters the page only through append(), which makes text nodes.
const byId = (id) => document.getElementById(id);
const PAGE = 8;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function modelName(model) {
  const sign = make("i", "sign");
  [sign.style.color, , sign.dataset.sign] = styles.get(model);
  return make("span", "", sign, model);
}

function photo(name) {
  const image = make("img", "");
  image.src = `data:image/jpeg;base64,${examples.thumbnails[name]}`;
  image.alt = image.title = name;
  return make("div", "photo", image);
}

// Fills a menu, and gives a function that reads it. "all" reads as undefined.
function menu(id, values, onChange, { all = false, start = values[0] } = {}) {
  const select = byId(id);
  select.append(...[...(all ? ["all"] : []), ...values].map((value) => make("option", "", value)));
  select.selectedIndex = all ? 0 : values.indexOf(start);
  select.parentElement.hidden = all && values.length < 2;
  select.addEventListener("change", onChange);
  return () => values[select.selectedIndex - all];
}

function outcomeBadge(outcome) {
  const look = { right: "yes", wrong: "no", tie: "open" }[outcome];
  return outcome ? make("b", `badge ${look}`, outcome) : "";
}

function foilCard(example, model) {
  const score = (value) => value.toPrecision(3);
  const own = example.models[model];
  const labels = example.asks === "question" ? ["yes", "no"] : ["true", "foil"];
  const captions = example.captions.flatMap((caption, index) => {
    const label = `${labels[Number(example.foiled[index])]}, ${score(own.scores[index])}`;
    const line = make("p", "", make("small", "", label), " ", make("q", "", caption));
    const isOfNextPhoto = index > 0 && example.photos[index] !== example.photos[index - 1];
    return isOfNextPhoto ? [photo(example.photos[index]), line] : [line];
  });
  const rows = Object.entries(example.models).map(([name, { scores, outcome }]) => {
    const cells = [modelName(name), ...scores.map(score), outcomeBadge(outcome)];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  });
  const table = make("div", "scroll", make("table", "", ...rows));
  const everyModel = make("details", "", make("summary", "note", "Every model"), table);
  const verdict = make("p", "outcome", outcomeBadge(own.outcome), " ", modelName(model));
  return make("article", "", photo(example.photo), verdict, ...captions, rows.length > 1 ? everyModel : "");
}

function foilExamples() {
  const distinct = (field) => [...new Set(examples.foils.map((own) => own[field]).filter(Boolean))].sort();
  const models = Object.keys(examples.foils[0].models);
  const restart = () => show(PAGE);
  const start = models.find((name) => name.endsWith("/fully_foil")) ?? models[0];
  const model = menu("foil-model", models, restart, { start });
  const set = menu("foil-set", distinct("dataset"), restart, { all: true });
  const word = menu("foil-word", distinct("word"), restart, { all: true });
  const outcome = menu("foil-outcome", ["right", "wrong", "tie"], restart, { all: true });
  const fits = (value, wanted) => wanted === undefined || value === wanted;

  function show(count) {
    const kept = examples.foils.filter(
      (own) => fits(own.dataset, set()) && fits(own.word, word()) && fits(own.models[model()].outcome, outcome()),
    );
    byId("foil-cards").replaceChildren(...kept.slice(0, count).map((own) => foilCard(own, model())));
    byId("foil-count").value = `${kept.length} of ${examples.foils.length}`;
    byId("foil-more").hidden = kept.length <= count;
    byId("foil-more").onclick = () => show(count + 2 * PAGE);
  }
  restart();
}

function retrievalCard(example) {
  const picture = photo(example.photo);
  const isBox = Array.isArray(example.answer);
  const draw = ([left, top, right, bottom], className, colour = "") => {
    const box = make("div", className);
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
    box.style.borderColor = colour;
    picture.append(box);
  };
  const lines = [make("p", "note", `${example.task}, ${example.candidates} candidates`)];
  if (example.text) lines.push(make("p", "", make("q", "", example.text)));
  if (isBox) draw(example.answer, "box");
  else lines.push(make("p", "", make("small", "", "answer"), " ", make("q", "", example.answer)));
  for (const [model, chosen] of Object.entries(example.chosen)) {
    const isRight = String(chosen) === String(example.answer);
    const said = isBox || isRight ? [] : [make("small", "", "chose"), " ", make("q", "", chosen)];
    if (isBox) draw(chosen, "box chosen", styles.get(model)[0]);
    lines.push(make("p", "", outcomeBadge(isRight ? "right" : "wrong"), " ", modelName(model), " ", ...said));
  }
  return make("article", "", picture, ...lines);
}

function neighbourTable() {
  const { categories, nearest } = examples.neighbours;
  const category = menu("neighbour-category", categories, show);
  const model = menu("neighbour-model", Object.keys(nearest).filter((name) => styles.has(name)), show);

  function show() {
    const [vision, language, hub] = ["vision", "language", model()].map(
      (space) => nearest[space][categories.indexOf(category())],
    );
    const spoke = (index) => make("td", hub.includes(index) ? "shared" : "note", categories[index]);
    const titles = ["vision", modelName(model()), "language"].map((title) => make("th", "", title));
    const rows = hub.map((index, rank) =>
      make("tr", "", spoke(vision[rank]), make("td", "", categories[index]), spoke(language[rank])),
    );
    byId("neighbours").replaceChildren(make("tr", "", ...titles), ...rows);
  }
  show();
}

foilExamples();
byId("retrieval-cards")?.append(...examples.retrieval.map(retrievalCard));
if (byId("neighbours")) neighbourTable();
