// The table of the user's lines, each with the sites that it causes.

import { sparkline } from "./charts.js";
import { contentsByRole, floorsOf, ROLES, report, total } from "./data.js";
import { fill, hint, html, swatch } from "./dom.js";
import { counted, signedSize, size } from "./words.js";

const FIRST_ROWS = 12;
const MORE_ROWS = 100;

// A line has its sites of every moment, so that each of its figures is whole.
// What leaks has a row of its own and comes first, however small. Then come the largest.
export function groupLines(scene) {
	const lines = new Map();
	for (const site of scene.view.sites) {
		if (site.device !== scene.device) continue;
		const place = (site.place?.id ?? -1) + 1;
		const key = scene.view.isDiff
			? site
			: 2 * (ROLES.length * (site.whatId * (report.places.length + 1) + place) + site.role.id) +
				site.isLeak;
		const line = lines.get(key);
		if (line) {
			line.sites.push(site);
			line.weight += scene.weigh(site);
		} else {
			lines.set(key, { sites: [site], weight: scene.weigh(site), isLeak: site.isLeak });
		}
	}
	return [...lines.values()]
		.filter((line) => line.weight || line.isLeak)
		.sort((a, b) => b.isLeak - a.isLeak || b.weight - a.weight);
}

export function titleOf({ sites }) {
	return sites[0].place?.label ?? sites[0].what;
}

function figuresOf(sites, { view, isAtFailure }) {
	const now = total(sites, (site) => site.bytes);
	const other = total(sites, (site) => (isAtFailure ? site.failureBytes : site.otherBytes));
	if (view.isDiff) return [signedSize(now - other), size(other), size(now)];
	// Reserves are known for each pool now, and for all together at the peak.
	const isPartial =
		["reserve", "unexplained"].includes(sites[0].category.tint) || sites[0].call < 0;
	return [now, other].map((bytes) => (bytes || !isPartial ? size(bytes) : ""));
}

function lineRow(line, scene) {
	const { sites } = line;
	const tint = line.isLeak ? "leak" : sites[0].group.tint;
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
		html("td", {}, swatch(tint), contentsByRole(sites, scene.countOf)),
		figuresOf(sites, scene).map((text) => html("td", { class: "number" }, text)),
		html("td", {}, floors.some(Boolean) && sparkline(floors, tint)),
	);
}

// A table that shows more of its items on request. A heading that starts with # is of numbers.
export function growingTable(headings, items, plural, drawRow) {
	const body = html("tbody");
	const more = html("button", { class: "plain", click: () => addRows(MORE_ROWS, true) });
	function addRows(count, takesFocus) {
		const shown = body.children.length;
		body.append(...items.slice(shown, shown + count).map(drawRow));
		const left = items.length - body.children.length;
		more.textContent = `Show more (${counted(left, plural)} left)`;
		more.hidden = left === 0;
		if (takesFocus) body.children[shown].querySelector("button").focus();
	}
	addRows(FIRST_ROWS, false);
	const heading = (name) =>
		html("th", name[0] === "#" ? { class: "number" } : {}, name.replace("#", ""));
	const table = html("table", {}, html("thead", {}, html("tr", {}, headings.map(heading))), body);
	return items.length > 0 ? [table, html("p", {}, more)] : hint("There is nothing to list.");
}

export function drawLines(container, allLines, scene) {
	const lines = allLines.filter((line) => line.sites.some((site) => site.isMatch));
	const figures = scene.view.isDiff
		? ["#Change", "#Before", "#After"]
		: ["#Now", scene.isAtFailure ? "#At failure" : "#At the peak"];
	fill(
		container,
		html("h2", {}, "By line"),
		growingTable(["Line", "Holds", ...figures, "History"], lines, "lines", (line) =>
			lineRow(line, scene),
		),
	);
}
