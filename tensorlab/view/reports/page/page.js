// Starts a report's stepper. This follows widgets/stepper.js in one script, and shares its names.

const { outline, pictures } = JSON.parse(document.getElementById("trace").textContent);
const main = document.querySelector("main");
const MISSING = `<p class="tl-muted">This picture was left out to keep the report small.
  Run the pipeline on the input to see it.</p>`;

markRendered(main);
mountStepper(main, outline, ([step, rewrite]) => pictures[`[${step}, ${rewrite}]`] ?? MISSING)([null, null]);
main.focus({ preventScroll: true });

const isDark = () => document.documentElement.classList.contains("dark");
const setDark = (dark) => document.documentElement.classList.toggle("dark", dark);
setDark(matchMedia("(prefers-color-scheme: dark)").matches);
document.getElementById("theme").onclick = () => setDark(!isDark());

// The stepper is all that there is to steer, so its keys work wherever the focus is. The input keeps them, to scroll.
document.onkeydown = (event) => {
  if (!main.contains(event.target) && event.target.id !== "input") main.onkeydown(event);
};
