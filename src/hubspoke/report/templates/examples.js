// Users' text enters the page only through append(), which makes text nodes.
const byId = (id) => document.getElementById(id);
const PAGE = 8;
const choices = { ...history.state };
const keepChoices = () => history.replaceState(choices, "");
addEventListener("hashchange", keepChoices);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function modelName(model) {
  const sign = make("i", "sign");
  [sign.style.color, , sign.dataset.sign] = styles.get(model);
  return make("span", "", sign, model, failed.has(model) ? " (did not train)" : "");
}

function photo(name) {
  const image = make("img", "");
  image.src = `data:image/jpeg;base64,${examples.thumbnails[name]}`;
  image.alt = image.title = name;
  return make("div", "photo", image);
}

// Fills a menu, and gives a function that reads it. "all" reads as undefined.
// The choice is kept with the page's place in the history, for Back and for a reload.
function menu(id, values, onChange, { all = false, start = values[0] } = {}) {
  const select = byId(id);
  select.append(...[...(all ? ["all"] : []), ...values].map((value) => make("option", "", value)));
  select.selectedIndex = all ? 0 : values.indexOf(start);
  const kept = history.state?.[id];
  if (values.includes(kept)) select.selectedIndex = values.indexOf(kept) + all;
  select.parentElement.hidden = all && values.length < 2;
  select.addEventListener("change", () => {
    choices[id] = values[select.selectedIndex - all];
    keepChoices();
    onChange();
  });
  return () => values[select.selectedIndex - all];
}

function outcomeBadge(outcome) {
  const look = { right: "yes", wrong: "no", tie: "open" }[outcome];
  return outcome ? make("b", `badge ${look}`, outcome) : "";
}

// Each score with its label, in the fewest digits that keep unequal ones apart.
function labelledScores(example, { scores, threshold }) {
  if (example.asks === "retrieval") return [`Among all the photos, this one has rank ${scores[0]}.`];
  if (example.asks === "class") return [`Among all the classes, this one has rank ${scores[0]}.`];
  const isQuestion = example.asks === "question";
  const labels = isQuestion ? ["The answer is yes", "The answer is no"] : ["true", "foil"];
  const values = threshold === null ? scores : [...scores, threshold];
  const written = (digits) => values.map((value) => value.toPrecision(digits));
  let digits = 3;
  while (new Set(written(digits)).size < new Set(values).size) digits += 1;
  const numbers = written(digits);
  if (threshold !== null) {
    const [score, truth] = [scores[0], Number(example.foiled[0])];
    const said = score === threshold ? "neither" : (isQuestion ? ["yes", "no"] : ["true", "foil"])[Number(score < threshold)];
    const fact = isQuestion ? labels[truth] : ["The caption is true", "The caption is a foil"][truth];
    return [`${fact}. The model says ${said}: ${numbers[0]}, against a threshold of ${numbers[1]}.`];
  }
  const between = isQuestion ? ". Score for yes: " : ", ";
  return example.foiled.map((foiled, index) => `${labels[Number(foiled)]}${between}${numbers[index]}`);
}

function saidBy({ answer, blind_answer, is_always_right, outcome }) {
  const said = [answer === null ? "It picks no one option" : `It says "${answer}"`];
  if (outcome === "right" && is_always_right === false) said.push("but is wrong in another order of the options");
  return [`${said.join(", ")}.`, ...(blind_answer === null ? [] : [`With no photo: "${blind_answer}".`])];
}

function questionLines(example, judged) {
  const option = (text, index) => make("li", "", example.foiled[index] ? text : make("b", "", text, " (right)"));
  const given = example.asks === "open"
    ? make("p", "", make("small", "", "right"), " ", example.captions.join("; "))
    : make("ol", "options", ...example.captions.map(option));
  return [make("p", "asked", example.question), given, make("p", "", saidBy(judged).join(" "))];
}

function captionLines(example, judged) {
  const scores = labelledScores(example, judged);
  return example.captions.flatMap((caption, index) => {
    const [score, text] = [make("small", "", scores[index]), make("q", "", caption)];
    const standsAlone = example.asks === "question" || example.captions.length === 1;
    const line = standsAlone ? make("p", "alone", text, score) : make("p", "", score, " ", text);
    const isOfNextPhoto = index > 0 && example.photos[index] !== example.photos[index - 1];
    return isOfNextPhoto ? [photo(example.photos[index]), line] : [line];
  });
}

function foilCard(example, model) {
  const [lines, inBrief] = example.question ? [questionLines, (_, judged) => saidBy(judged)] : [captionLines, labelledScores];
  const prompt = example.prompt ? make("details", "", make("summary", "note", "The exact prompt"), make("p", "asked", example.prompt)) : "";
  const outcome = (name) => [outcomeBadge(example.models[name].outcome), " ", modelName(name)];
  const others = Object.entries(example.models).map(([name, judged]) =>
    make("li", "", ...outcome(name), make("small", "", inBrief(example, judged).join(example.question ? " " : "; "))),
  );
  const everyModel = make("details", "", make("summary", "note", "Every model"), make("ul", "", ...others));
  const verdict = make("p", "outcome", ...outcome(model));
  if (Object.hasOwn(example.models, bases.get(model) ?? "")) verdict.append(make("br", ""), ...outcome(bases.get(model)));
  const card = make("article", "", photo(example.photo), verdict, ...lines(example, example.models[model]), prompt, others.length > 1 ? everyModel : "");
  card.tabIndex = -1;
  return card;
}

function foilExamples() {
  const distinct = (field) => [...new Set(examples.foils.map((foil) => foil[field]).filter(Boolean))].sort();
  const models = [...new Set(examples.foils.flatMap((foil) => Object.keys(foil.models)))];
  const cards = byId("foil-cards");
  const restart = () => {
    cards.replaceChildren();
    add(PAGE);
  };
  const start = models.find((name) => name.endsWith("/fully_foil")) ?? [...bases.keys()].at(-1) ?? models[0];
  const model = menu("foil-model", models, restart, { start });
  const set = menu("foil-set", distinct("dataset"), restart, { all: true });
  const word = menu("foil-word", distinct("word"), restart, { all: true });
  const outcome = menu("foil-outcome", ["right", "wrong", "tie", ...(bases.size ? ["mended", "broken"] : [])], restart, { all: true });
  const fits = (value, wanted) => wanted === undefined || value === wanted;

  const isOffered = (foil) =>
    Object.hasOwn(foil.models, model()) && (!foil.mistake_of || (foil.mistake_of === model() && ["wrong", "mended", "broken"].includes(outcome())));

  function hasOutcome(foil) {
    const [now, before] = [model(), bases.get(model())].map((name) => foil.models[name]?.outcome);
    const flip = !now || !before || (now === "right") === (before === "right") ? "" : now === "right" ? "mended" : "broken";
    return fits(now, outcome()) || flip === outcome();
  }

  // How many the page holds, beside how many the run has. No total is stored for a single word.
  function tally(kept) {
    const sets = Object.entries(examples.totals[model()] ?? {}).filter(([name]) => fits(name, set()));
    const count = (kind) => sets.reduce((sum, [, counts]) => sum + (counts[kind] ?? 0), 0);
    const source = sets.length ? `, which is drawn from ${count("all").toLocaleString("en")} items` : "";
    if (!sets.length || word() !== undefined) return `${kept} in this sample${source}. predictions.parquet has every item.`;
    const total = count(outcome() ?? "all");
    const what = { right: "right answers", wrong: "mistakes", tie: "ties", mended: "mended items", broken: "broken items" }[outcome()] ?? "items";
    const rest = kept < total ? " predictions.parquet has them all." : "";
    return total ? `${kept} of its ${total.toLocaleString("en")} ${what}.${rest}` : `It has no ${what}.`;
  }

  function add(count) {
    const kept = examples.foils.filter(isOffered).filter(
      (foil) => fits(foil.dataset, set()) && fits(foil.word, word()) && hasOutcome(foil),
    );
    const shown = cards.childElementCount;
    const added = kept.slice(shown, shown + count).map((foil) => foilCard(foil, model()));
    cards.append(...added);
    byId("foil-count").value = tally(kept.length);
    byId("foil-more").hidden = kept.length <= shown + count;
    return added;
  }
  byId("foil-more").onclick = () => add(2 * PAGE)[0].focus();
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
