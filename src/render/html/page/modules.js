// Live memory by the part of a model that it belongs to, with repeated layers merged.

import { groupBy, STACKED_ROLES, total } from "./data.js";
import { explained, fill, hint, html, legend } from "./dom.js";
import { counted, percent, size } from "./words.js";

const FIRST_MODULES = 14;
// The roles that a tensor's name places, since no module was running when they were made.
const NAMED_TINTS = ["weights", "gradients", "optimizer"];

function stepsOf(path) {
	return path
		.split(".")
		.filter(Boolean)
		.map((step) => (/^\d+$/.test(step) ? "*" : step));
}

// The variable that a name starts from, and the steps from there to the module with the tensor.
// An optimizer's state has no variable: its name has the parameter's own path.
function readName(name) {
	const state = name.match(/\.state\[([^\]]+)\]\[/);
	if (state) return { variable: "", steps: stepsOf(state[1]).slice(0, -1) };
	const path = name.replace(/^.* local |^__main__\./, "").replace(/\.grad$/, "");
	const [variable, ...steps] = stepsOf(path.replaceAll(/\['(\w+)'\]/g, ".$1"));
	return { variable, steps: steps.slice(0, -1) };
}

// A name may pass through other objects before it comes to the model. Each variable's names lose
// the start after which one of them goes on longest like a path that is known to be a module's.
function placeTensors(view) {
	const named = view.tensors
		.filter((tensor) => tensor.name && NAMED_TINTS.includes(tensor.role.tint))
		.map((tensor) => ({ ...tensor, ...readName(tensor.name) }));
	const known = new Set();
	const paths = [...new Set(view.sites.map((site) => site.modulePath))].map(stepsOf);
	for (const steps of [...paths, ...named.filter((one) => !one.variable).map((one) => one.steps)])
		for (let i = 1; i <= steps.length; i++) known.add(steps.slice(0, i).join("."));
	for (const [variable, tensors] of groupBy(named, (tensor) => tensor.variable)) {
		if (!variable) continue;
		let best = { length: 0 };
		for (const { steps } of tensors)
			for (let from = 0; from < steps.length; from++)
				while (
					from + best.length < steps.length &&
					known.has(steps.slice(from, from + best.length + 1).join("."))
				)
					best = { length: best.length + 1, start: steps.slice(0, from) };
		for (const tensor of tensors)
			tensor.steps = best.start?.every((step, i) => tensor.steps[i] === step)
				? tensor.steps.slice(best.start.length)
				: [variable, ...tensor.steps];
	}
	return new Map(groupBy(named, (tensor) => `${tensor.site.origin} ${tensor.role.id}`));
}

function makeModule(name) {
	return {
		name,
		bytes: 0,
		roles: new Map(),
		sites: new Set(),
		kinds: new Set(),
		children: new Map(),
	};
}

function addToModule(root, steps, site, bytes) {
	let node = root;
	for (const step of [undefined, ...steps]) {
		if (step && !node.children.has(step)) node.children.set(step, makeModule(step));
		node = step ? node.children.get(step) : node;
		node.bytes += bytes;
		node.roles.set(site.role, (node.roles.get(site.role) ?? 0) + bytes);
		node.sites.add(site);
	}
	return node;
}

// Tensors are named as of the snapshot, so at another moment each has the same share of its site.
function buildModules(scene) {
	scene.view.placed ??= placeTensors(scene.view);
	const root = makeModule("");
	const outside = makeModule("in no known module");
	for (const site of scene.sites) {
		let left = site.category.tint === "live" ? scene.weigh(site) : 0;
		if (!left) continue;
		const tensors = scene.view.placed.get(`${site.origin} ${site.role.id}`) ?? [];
		const scale =
			left /
			Math.max(
				site.bytes,
				total(tensors, (tensor) => tensor.bytes),
			);
		for (const tensor of tensors) {
			addToModule(root, tensor.steps, site, tensor.bytes * scale);
			left -= tensor.bytes * scale;
		}
		if (left < 1) continue;
		// A workspace is the library's, whichever module happened to need it first.
		if (site.role.tint === "workspace") addToModule(outside, [], site, left);
		else if (site.modulePath)
			addToModule(root, stepsOf(site.modulePath), site, left).kinds.add(site.moduleClass);
		else if (site.moduleClass) addToModule(root, [site.moduleClass], site, left);
		else addToModule(outside, [], site, left);
	}
	return { root, outside };
}

// Depth first and largest first. A module that only wraps another is one row with it.
function listModules(node, depth, rows) {
	for (let child of [...node.children.values()].sort((a, b) => b.bytes - a.bytes)) {
		let { name } = child;
		for (let only; child.children.size === 1; child = only) {
			[only] = child.children.values();
			if (only.bytes < child.bytes * 0.999) break;
			name += `.${only.name}`;
		}
		rows.push({ ...child, name, depth });
		listModules(child, depth + 1, rows);
	}
	return rows;
}

function moduleRow(row, whole, scene) {
	const roles = STACKED_ROLES.filter((role) => row.roles.has(role));
	const figureOf = (role) => `${role.name}: ${size(Math.round(row.roles.get(role)))}`;
	const part = (role) =>
		html("span", { class: role.tint, style: `width:${(100 * row.roles.get(role)) / whole}%` });
	return html(
		"button",
		{
			class: "module link",
			click: () => scene.select([...row.sites], row.name),
			...explained(() =>
				[`${row.name}, ${percent(row.bytes, whole)}`, ...roles.map(figureOf)].join("\n"),
			),
		},
		html(
			"span",
			{ style: `padding-left:${row.depth * 14}px` },
			html("code", {}, row.name),
			html("small", {}, ` ${[...row.kinds].join(", ")}`),
		),
		html("span", { class: "bar" }, roles.map(part)),
		html("span", { class: "number" }, size(Math.round(row.bytes))),
	);
}

export function drawModules(container, scene, showsAll = false) {
	const { root, outside } = scene.view.isDiff ? {} : buildModules(scene);
	container.hidden = !root?.children.size;
	if (container.hidden) return;
	const whole = root.bytes + outside.bytes;
	const all = listModules(root, 0, []);
	const sizes = all.map((row) => row.bytes).sort((a, b) => b - a);
	const least = showsAll ? 0 : Math.max(sizes[FIRST_MODULES] ?? 0, whole / 200);
	const shown = all.filter((row) => row.bytes > least);
	const rows = [
		{ ...root, name: "all modules", depth: 0 },
		...shown.map((row) => ({ ...row, depth: row.depth + 1 })),
		outside.bytes > 0 && { ...outside, depth: 0 },
	];
	const sum = (role) => (root.roles.get(role) ?? 0) + (outside.roles.get(role) ?? 0);
	const showAll = () => {
		drawModules(container, scene, true);
		container.querySelector(".module").focus();
	};
	fill(
		container,
		html("h2", {}, `By module, ${scene.when}`),
		legend(
			STACKED_ROLES.filter((role) => sum(role) > whole / 200).map((role) => [
				role.tint,
				role.name,
				size(Math.round(sum(role))),
			]),
		),
		html(
			"div",
			{},
			rows.map((row) => row && moduleRow(row, whole, scene)),
		),
		html(
			"div",
			{ class: "heading" },
			hint("A module includes those beneath it, and * stands for all of a stack's layers."),
			shown.length < all.length &&
				html(
					"button",
					{ class: "plain", click: showAll },
					`Show ${counted(all.length - shown.length, "smaller modules")}`,
				),
		),
	);
}
