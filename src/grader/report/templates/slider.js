// The threshold slider. On the lesson page this script shares the global scope with lesson.js, which calls
// `markChosenThreshold(threshold)`, so that is its only global name.
const markChosenThreshold = (() => {
  const byId = (id) => document.getElementById(id);
  const { labels, scores, choice } = JSON.parse(byId("slider-data").textContent);
  const rangeInput = byId("threshold");
  let currentIndex = 0;

  // `steps` has the confusion matrix at each distinct score, in ascending order, and a last step that flags nothing.
  const positiveCount = labels.filter((label) => label === 1).length;
  const negativeCount = labels.length - positiveCount;
  const steps = [];
  let [TP, FP] = [positiveCount, negativeCount];
  const addStep = (score) => steps.push({
    score, TP, FP, FN: positiveCount - TP, TN: negativeCount - FP,
    precision: TP / (TP + FP) || 0, recall: TP / positiveCount || 0, accuracy: (TP + negativeCount - FP) / labels.length,
  });
  for (const [score, label] of scores.map((score, i) => [score, labels[i]]).sort((a, b) => a[0] - b[0])) {
    if (score !== steps.at(-1)?.score) addStep(score);
    if (label === 1) TP--; else FP--;
  }
  addStep(Infinity);

  const axisMin = Math.min(0, steps[0].score), axisMax = Math.max(1, steps.at(-2).score);
  const toChartX = (threshold) => 40 + 365 * (Math.min(Math.max(threshold, axisMin), axisMax) - axisMin) / (axisMax - axisMin);

  // Return the threshold of `steps[index]`, rounded down to enough digits that typing it flags exactly the same cases.
  function formatThreshold(index) {
    const { score } = steps[index], previousScore = steps[index - 1]?.score ?? -Infinity;
    if (score === Infinity) return "above every score";
    for (let digitCount = 4; digitCount < 16; digitCount++) {
      const rounded = Math.floor(score * 10 ** digitCount) / 10 ** digitCount;
      if (rounded > previousScore && rounded <= score) return rounded.toFixed(digitCount);
    }
    return String(score);
  }

  function showStep(index, typedThreshold) {
    const step = steps[index], threshold = typedThreshold ?? formatThreshold(index);
    currentIndex = index;
    rangeInput.value = typedThreshold ?? Math.min(step.score, axisMax);
    byId("threshold-value").textContent = threshold;
    rangeInput.setAttribute("aria-valuetext", `${threshold}: ${step.FN} missed, ${step.FP} false alarms`);
    for (const cell of byId("slider").querySelectorAll("[data-count]")) cell.textContent = step[cell.dataset.count];
    for (const cell of byId("slider").querySelectorAll("[data-metric]")) cell.textContent = step[cell.dataset.metric].toFixed(3);
    for (const attribute of ["x1", "x2"]) byId("cursor").setAttribute(attribute, toChartX(typedThreshold ?? step.score));
  }
  const showThreshold = (threshold) => showStep(steps.findIndex((step) => step.score >= threshold), threshold);

  for (const metric of ["precision", "recall"]) {
    const segments = steps.slice(0, -1).map((step) => `V${205 - 180 * step[metric]}H${toChartX(step.score)}`);
    byId(`${metric}-curve`).setAttribute("d", `M40 ${205 - 180 * steps[0][metric]}${segments.join("")}`);
  }
  byId("lowest").textContent = +axisMin.toPrecision(3);
  byId("highest").textContent = +axisMax.toPrecision(3);
  Object.assign(rangeInput, { min: axisMin, max: axisMax });
  rangeInput.addEventListener("input", () => {
    byId("typed").value = "";
    showStep(steps.findIndex((step) => step.score >= rangeInput.valueAsNumber));
  });
  rangeInput.addEventListener("keydown", (event) => {
    const previous = currentIndex - 1, next = currentIndex + 1, last = steps.length - 1;
    const index = { ArrowLeft: previous, ArrowDown: previous, ArrowRight: next, ArrowUp: next, Home: 0, End: last }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    byId("typed").value = "";
    showStep(Math.min(Math.max(index, 0), last));
  });
  byId("typed").addEventListener("input", ({ target }) => Number.isFinite(target.valueAsNumber) && showThreshold(target.valueAsNumber));

  function markChoice(threshold) {
    byId("choice").style.display = threshold === null ? "none" : "";
    byId("choice").setAttribute("transform", `translate(${toChartX(threshold)})`);
    byId("chosen").textContent = threshold === null ? "You have not chosen a threshold yet." : `Your choice, ${threshold}, is marked on the curves.`;
  }
  markChoice(choice);
  showThreshold(choice ?? 0.5);
  return markChoice;
})();
