// The table of the user's lines, each with the sites that it causes.

import { sparkline } from "./charts.js";
import { contents, floorsOf, report, total } from "./data.js";
import { fill, hint, html, swatch } from "./dom.js";
import { counted, signedSize, size } from "./words.js";

const FIRST_ROWS = 12;
const MORE_ROWS = 100;

// What leaks has a row of its own and comes first, however small. Then come the largest.
export function groupLines(scene) {
	const lines = new Map();
	for (const site of scene.sites) {
		const place = (site.place?.id ?? -1) + 1;
		const key = scene.view.isDiff
			? site
			: 2 * (site.whatId * (report.places.length + 1) + place) + site.isLeak;
		const line = lines.get(key);
		if (line) {
			line.sites.push(site);
			line.weight += scene.weigh(site);
		} else {
			lines.set(key, { sites: [site], weight: scene.weigh(site), isLeak: site.isLeak });
		}
	}
	return [...lines.values()].sort((a, b) => b.isLeak - a.isLeak || b.weight - a.weight);
}

export function titleOf({ sites }) {
	return sites[0].place?.label ?? sites[0].what;
}

function figuresOf(sites, isDiff) {
	const now = total(sites, (site) => site.bytes);
	const other = total(sites, (site) => site.otherBytes);
	if (isDiff) return [signedSize(now - other), size(other), size(now)];
	// Reserves are known for each pool now, and for all together at the peak.
	const isPartial = ["reserve", "unexplained"].includes(sites[0].category.tint);
	return [now, other].map((bytes) => (bytes || !isPartial ? size(bytes) : ""));
}

function lineRow(line, scene) {
	const { sites } = line;
	const tint = line.isLeak ? "leak" : sites[0].category.tint;
	const tag = sites.find((site) => site.tag)?.tag;
	const floors = floorsOf(sites);
	const click = ({ currentTarget }) => {
		scene.select(sites, titleOf(line));
		currentTarget.classList.add("chosen");
	};
	return html(
		"tr",
		{ click },
		html(
			"td",
			{},
			tag && html("span", { class: `tag ${line.isLeak ? "bad" : "quiet"}` }, tag),
			html("button", { class: "link" }, sites[0].place?.label ?? "(no stack)"),
		),
		html("td", {}, swatch(tint), contents(sites, scene.countOf)),
		figuresOf(sites, scene.view.isDiff).map((text) => html("td", { class: "number" }, text)),
		html("td", {}, floors.some(Boolean) && sparkline(floors, tint)),
	);
}

export function drawLines(container, allLines, scene) {
	const lines = allLines.filter((line) => line.sites.some((site) => site.isMatch));
	const figures = scene.view.isDiff ? ["Change", "Before", "After"] : ["Now", "At the peak"];
	const body = html("tbody");
	const more = html("button", { class: "plain", click: () => addRows(MORE_ROWS, true) });
	function addRows(count, takesFocus) {
		const shown = body.children.length;
		body.append(...lines.slice(shown, shown + count).map((line) => lineRow(line, scene)));
		const left = lines.length - body.children.length;
		more.textContent = `Show more (${counted(left, "lines")} left)`;
		more.hidden = left === 0;
		if (takesFocus) body.children[shown].querySelector("button").focus();
	}
	addRows(FIRST_ROWS, false);
	const head = html(
		"tr",
		{},
		["Line", "Holds"].map((name) => html("th", {}, name)),
		figures.map((name) => html("th", { class: "number" }, name)),
		html("th", {}, "History"),
	);
	const table = html("table", {}, html("thead", {}, head), body);
	fill(
		container,
		html("h2", {}, "By line"),
		lines.length > 0 ? [table, html("p", {}, more)] : hint("No line to list."),
	);
}
