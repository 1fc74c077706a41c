// The flame graph: the whole figure at the top, then its roles and categories, then stacks from
// either end. A node is split only when it is drawn, so the cost follows what is visible.

import { fitting } from "./charts.js";
import { callerOf, contents, fullName, groupBy, report, tintOf, total } from "./data.js";
import { explained, fill, hideTooltip, hint, html, moveWithKeys } from "./dom.js";
import { percent, size } from "./words.js";

const ROW_PX = 35;
const NARROWEST_PX = 5;
const LABELLED_PX = 44;
// What does not fit is split among at most this many nodes, which can be zoomed into.
const LEFTOVER_NODES = 8;

// The numbers of the places that are shown, from the top down.
function pathOf(site, scene) {
	const path = [];
	for (let call = site.call; call >= 0; call = callerOf(call)) {
		const id = report.callPlaces[call];
		if (scene.shows(report.places[id])) path.push(id);
	}
	return scene.isInverted ? path : path.reverse();
}

// An entry is a site with its weight and path. A node's entries share the first `step` places.
function makeNode(parent, entries, fields) {
	const bytes = total(entries, (entry) => entry.bytes);
	return { parent, entries, bytes, step: parent?.step, group: parent?.group, ...fields };
}

function split(node, scene) {
	if (node.isLeaf) return [];
	if (!node.parent)
		return groupBy(node.entries, (entry) => scene.groupOf(entry.site)).map(([group, entries]) =>
			makeNode(node, entries, { label: group.name, group, step: 0 }),
		);
	const keyOf = (entry) =>
		entry.path[node.step] ?? `${entry.site.whatId} ${entry.site.moduleClass}`;
	return groupBy(node.entries, keyOf).map(([key, entries]) => {
		const place = report.places[key];
		if (place) return makeNode(node, entries, { label: place.label, place, step: node.step + 1 });
		const sites = entries.map((entry) => entry.site);
		const { moduleClass } = sites[0];
		const label = (moduleClass && `${moduleClass}: `) + contents(sites, scene.countOf);
		return makeNode(node, entries, { label, isLeaf: true });
	});
}

// Those that are too narrow to see are gathered, so that widths still add up.
function visibleChildren(node, scene, pxPerByte) {
	node.children ??= split(node, scene).sort((a, b) => b.bytes - a.bytes);
	const shown = node.children.filter((child) => child.bytes * pxPerByte >= NARROWEST_PX);
	const rest = node.children.slice(shown.length);
	if (rest.length <= 1 || !node.parent) return node.children;
	const each =
		node.isLeftover && shown.length === 0 ? Math.ceil(rest.length / LEFTOVER_NODES) : rest.length;
	for (let first = 0; first < rest.length; first += each) {
		const some = rest.slice(first, first + each);
		const entries = some.flatMap((child) => child.entries);
		const label = `${some.length.toLocaleString("en")} smaller`;
		shown.push(makeNode(node, entries, { label, isLeftover: true }));
	}
	return shown;
}

function classesOf(node, scene) {
	const sites = node.entries.map((entry) => entry.site);
	const tint = scene.view.isDiff ? node.group?.tint : node.parent && tintOf(sites);
	return [
		"frame",
		tint ?? "whole",
		(node.isLeftover || node.place?.isOwn === false) && "library",
		node.place?.isMatch && "matched",
		!sites.some((site) => site.isMatch) && "unmatched",
	].filter(Boolean);
}

function frameButton(node, scene, root, zoom) {
	const figure = size(node.bytes);
	const describe = () =>
		`${node.place ? fullName(node.place) : node.label}\n${figure}, ${percent(node.bytes, root.bytes)}`;
	return html("button", {
		class: classesOf(node, scene).join(" "),
		tabindex: -1,
		"aria-label": `${node.label}, ${figure}`,
		click: () => zoom(node),
		...explained(describe),
	});
}

// A narrow cell loses a label's folders, then its file or its function, before anything is cut.
function shortLabel({ label, place }, width) {
	const line = place?.file && `${place.file.split("/").at(-1)}:${place.line}`;
	const name = place?.name
		.replace(/[(<](?<=..).*/, "")
		.split("::")
		.at(-1);
	const shorter = place
		? [
				line && `${line} in ${name}`,
				...(place.isOwn
					? [line, !name.startsWith("<") && name, line && `line ${place.line}`]
					: [name, line]),
			]
		: [label.replace(/: .*/, "")];
	return fitting([label, ...shorter], width - 10) ?? shorter.findLast(Boolean) ?? label;
}

function neighbourOf(cells, cell, key) {
	if (key === "ArrowUp") return cell.above;
	if (key === "ArrowDown") return cells.find((other) => other.above === cell);
	const row = cells.filter((other) => other.row === cell.row);
	return row[row.indexOf(cell) + { ArrowLeft: -1, ArrowRight: 1 }[key]];
}

// The cells of the zoomed node, of what is above it and of what is visible below.
function layOut(zoomed, scene, width) {
	const cells = [];
	const pxPerByte = width / zoomed.bytes;
	const ancestors = [];
	for (let node = zoomed.parent; node; node = node.parent) ancestors.unshift(node);
	for (const node of ancestors)
		cells.push({ node, left: 0, width, row: cells.length, above: cells.at(-1) });
	const place = (node, left, above) => {
		const cell = { node, left, width: node.bytes * pxPerByte, row: (above?.row ?? -1) + 1, above };
		cells.push(cell);
		if (node !== zoomed && (node.isLeftover || cell.width < NARROWEST_PX)) return;
		let next = left;
		for (const child of visibleChildren(node, scene, pxPerByte)) {
			place(child, next, cell);
			next += child.bytes * pxPerByte;
		}
	};
	place(zoomed, 0, cells.at(-1));
	return cells;
}

// Returns draw(), which keeps the zoom, and zoomOut().
export function createFlame(container, scene) {
	const entries = scene.sites
		.filter((site) => site.category.tint !== "uncharged" && scene.weigh(site) > 0)
		.map((site) => ({ site, bytes: scene.weigh(site), path: pathOf(site, scene) }));
	const root = makeNode(undefined, entries, { label: scene.rootLabel });
	let zoomed = root;

	function draw(takesFocus = false) {
		container.style.height = "";
		if (!root.bytes) return fill(container, hint("There is nothing to draw."));
		const cells = layOut(zoomed, scene, container.clientWidth);
		for (const cell of cells) {
			const { node } = cell;
			cell.button = frameButton(node, scene, root, zoom);
			cell.button.style.cssText = `left:${cell.left}px;width:${Math.max(cell.width, 2)}px;top:${cell.row * ROW_PX}px`;
			if (cell.width >= LABELLED_PX)
				fill(
					cell.button,
					html("span", {}, shortLabel(node, cell.width)),
					html("small", {}, fitting([size(node.bytes)], cell.width - 4)),
				);
		}
		const rows = cells.reduce((deepest, cell) => Math.max(deepest, cell.row), 0) + 1;
		container.style.height = `${rows * ROW_PX}px`;
		fill(
			container,
			cells.map((cell) => cell.button),
		);
		moveWithKeys(container, (button, key) => {
			const from = cells.find((cell) => cell.button === button);
			return neighbourOf(cells, from, key)?.button;
		});
		const { button } = cells.find((cell) => cell.node === zoomed);
		button.tabIndex = 0;
		if (takesFocus) button.focus({ preventScroll: true });
	}

	function zoom(node) {
		zoomed = node;
		hideTooltip();
		draw(container.contains(document.activeElement));
		if (node !== root)
			scene.select(
				node.entries.map((entry) => entry.site),
				node.label,
			);
	}

	draw();
	return { draw, zoomOut: () => zoomed !== root && zoom(root) };
}
