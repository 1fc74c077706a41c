// The table of the largest tensors. Those that differ only in their layer's number are one row.

import { groupBy, moduleOf } from "./data.js";
import { fill, html, swatch } from "./dom.js";
import { growingTable } from "./lines.js";
import { size } from "./words.js";

function nameOfTensor({ name, site }) {
	// What a graph has saved has no name of its own.
	if (!name || (name.endsWith("autograd graph") && site.moduleClass))
		return `made in ${moduleOf(site) || site.place?.label || "no known place"}`;
	return name.replace(/^__main__\./, "");
}

function mergedName(tensor) {
	return nameOfTensor(tensor).replaceAll(/(?<=[.[])\d+(?=\.)|(?<=\[)\d+(?=\]$)/g, "*");
}

function tensorRow(tensors, scene) {
	const [first] = tensors;
	const { site, role, dtype, shape, bytes } = first;
	const name = tensors.length > 1 ? mergedName(first) : nameOfTensor(first);
	const sites = [...new Set(tensors.map((tensor) => tensor.site))];
	return html(
		"tr",
		{ click: () => scene.select(sites, name) },
		html(
			"td",
			{},
			html(
				"button",
				{ class: "link" },
				name.split(/(?=[.[])/).map((part) => [part, html("wbr")]),
			),
		),
		html(
			"td",
			{},
			swatch(site.isLeak ? "leak" : role.tint),
			role.tint === "workspace" && !site.isCounted ? site.what : role.name,
		),
		html("td", {}, dtype && `${dtype} [${shape.join(", ")}]`),
		html("td", { class: "number" }, `${tensors.length} \u00d7 ${size(bytes)}`),
		html("td", { class: "number" }, size(bytes * tensors.length)),
	);
}

export function drawTensors(container, scene) {
	const tensors = scene.view.tensors.filter(
		({ site }) => site.device === scene.device && site.category.tint === "live",
	);
	// With no names or shapes, this would only repeat the table of lines.
	container.hidden = !tensors.some((tensor) => tensor.name || tensor.dtype);
	if (container.hidden) return;
	const keyOf = (one) => [mergedName(one), one.role.id, one.dtype, one.shape, one.bytes].join(" ");
	const rows = groupBy(
		tensors.filter((tensor) => tensor.site.isMatch),
		keyOf,
	)
		.map(([, group]) => group)
		.sort((a, b) => b.length * b[0].bytes - a.length * a[0].bytes);
	fill(
		container,
		html("h2", {}, `Largest tensors, ${scene.view.moment}`),
		growingTable(["Name", "Role", "Shape", "#Each", "#In all"], rows, "rows", (row) =>
			tensorRow(row, scene),
		),
	);
}
