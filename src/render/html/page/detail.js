// The panel on what is selected: its figures, and each of its sites' history, stack and source.

import { historyChart } from "./charts.js";
import { stackList } from "./code.js";
import { contents, floorsOf, moduleOf, tintOf, total } from "./data.js";
import { definitions, fill, hint, html } from "./dom.js";
import { counted, signedSize, size } from "./words.js";

function selectionFigures(sites, isDiff) {
	const isUniform = sites.every((site) => site.whatId === sites[0].whatId && site.isCounted);
	const figure = (bytesOf, countOf) =>
		size(total(sites, bytesOf)) + (isUniform ? ` in ${contents(sites, countOf)}` : "");
	const now = figure(
		(site) => site.bytes,
		(site) => site.count,
	);
	const other = figure(
		(site) => site.otherBytes,
		(site) => site.otherCount,
	);
	const stranded = total(sites, (site) => site.stranded);
	const change = total(sites, (site) => site.bytes - site.otherBytes);
	if (isDiff)
		return definitions([
			["change", signedSize(change)],
			["before", other],
			["after", now],
		]);
	return definitions([
		["now", sites.some((site) => site.bytes || site.allocations) && now],
		["at the peak", sites.some((site) => site.otherBytes) && other],
		[
			"at the failure",
			sites.some((site) => site.failureBytes) &&
				figure(
					(site) => site.failureBytes,
					(site) => site.failureCount,
				),
		],
		["strands", stranded > 0 && `${size(stranded)} of free space in its segments`],
	]);
}

function siteDetail(site, scene, isAlone) {
	const tint = tintOf([site]);
	const amount = scene.view.isDiff ? site.bytes : scene.weigh(site);
	return [
		definitions([
			[
				"holds",
				!(isAlone && site.isCounted) && `${size(amount)}: ${contents([site], scene.countOf)}`,
			],
			["counts as", site.category.name + (site.group === site.role ? `: ${site.role.name}` : "")],
			["module", moduleOf(site)],
			["made", site.isCounted && !scene.view.isDiff && counted(site.allocations, "allocations")],
			["held by", site.heldBy],
		]),
		site.allocations > 0 && historyChart(floorsOf([scene.view.sites[site.origin]]), tint),
		scene.view.isDiff && hint("The history and the stack are those of the line's largest site."),
		stackList(site.call, site.place, tint),
	];
}

export function drawSites(container, unsorted, title, scene) {
	const sites = unsorted.toSorted((a, b) => scene.weigh(b) - scene.weigh(a));
	const position = html("h3", { "aria-live": "polite" });
	const body = html("div", { class: "column" });
	let index = 0;
	const step = (by) => {
		index = (index + by + sites.length) % sites.length;
		position.textContent = `Site ${index + 1} of ${sites.length.toLocaleString("en")}`;
		fill(body, siteDetail(sites[index], scene, sites.length === 1));
	};
	const button = (label, by) => html("button", { class: "plain", click: () => step(by) }, label);
	step(0);
	fill(
		container,
		html("h2", {}, title),
		selectionFigures(sites, scene.view.isDiff),
		sites.length > 1 &&
			html("div", { class: "heading" }, position, button("Previous", -1), button("Next", 1)),
		body,
	);
}

// For a finding that has a stack but holds nothing, such as a bad free.
export function drawStack(container, call, place) {
	fill(
		container,
		html("h2", {}, place?.label ?? "(no stack)"),
		stackList(call ?? -1, place, "leak"),
	);
}
