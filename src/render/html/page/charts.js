// Small charts of one history.

import { hint, html, svg } from "./dom.js";
import { KIB, size } from "./words.js";

export const MARGIN = { left: 62, top: 24, bottom: 20 };

// Lines across a chart, with their sizes at the left.
export function gridLines(highest, y, width) {
	let step = KIB;
	while (step * 5 < highest) step *= 2;
	const parts = [];
	for (let bytes = 0; bytes <= highest; bytes += step)
		parts.push(
			svg("line", { x1: MARGIN.left, x2: width, y1: y(bytes), y2: y(bytes) }),
			svg("text", { x: MARGIN.left - 6, y: y(bytes) + 4, "text-anchor": "end" }, size(bytes)),
		);
	return parts;
}

const ruler = document.createElement("canvas").getContext("2d");

// The first of the texts that is no wider than this at 12 px, or nothing.
export function fitting(texts, width) {
	ruler.font = '12px -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif';
	return texts.find((text) => text && ruler.measureText(text).width <= width);
}

// The outline of the area between two lists of heights, with a step for each window.
export function band(lows, highs, x, y) {
	const top = highs.map((high, i) => `V${y(high)}H${x(i + 1)}`).join("");
	const bottom = lows.map((low, i) => `V${y(low)}H${x(i)}`).reverse();
	return `M${x(0)},${y(lows[0] ?? 0)}${top}${bottom.join("")}Z`;
}

export function sparkline(floors, tint, kind = "spark") {
	const highest = Math.max(1, ...floors);
	const outline = band(
		floors.map(() => 0),
		floors,
		(i) => i,
		(bytes) => 100 - (100 * bytes) / highest,
	);
	return svg(
		"svg",
		{
			class: `${kind} ${tint}`,
			viewBox: `0 0 ${Math.max(1, floors.length)} 100`,
			preserveAspectRatio: "none",
			role: "img",
			"aria-label": `from ${size(floors[0] ?? 0)} to ${size(floors.at(-1) ?? 0)}`,
		},
		svg("path", { d: outline }),
	);
}

export function historyChart(floors, tint) {
	if (!floors.some(Boolean))
		return hint("Nothing here stayed allocated for a whole stretch of the run.");
	return html(
		"div",
		{},
		sparkline(floors, tint, "history"),
		hint(`The least that it held in each stretch of the run: up to ${size(Math.max(...floors))}`),
	);
}
