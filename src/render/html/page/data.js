// Reads what render/html*.c wrote.

import { byId } from "./dom.js";
import { counted } from "./words.js";

// In the order of enum gmt_category.
export const CATEGORIES = [
	{ tint: "live", name: "live" },
	{ tint: "reserve", name: "pool reserve" },
	{ tint: "context", name: "context overhead" },
	{ tint: "uncharged", name: "not in nvidia-smi's figure" },
	{ tint: "unexplained", name: "unexplained" },
].map((category) => ({
	...category,
	leaking: { tint: "leak", name: `${category.name}, leaking` },
}));

// In the order of enum gmt_role.
export const ROLES = [
	{ tint: "live", name: "other", level: 4 },
	{ tint: "weights", name: "weights", level: 0 },
	{ tint: "gradients", name: "gradients", level: 3 },
	{ tint: "optimizer", name: "optimizer state", level: 1 },
	{ tint: "kv-cache", name: "key-value cache", level: 5 },
	{ tint: "activations", name: "activations", level: 6 },
	{ tint: "workspace", name: "workspaces", level: 2 },
	{ tint: "temporaries", name: "temporaries", level: 7 },
].map((role, id) => ({ ...role, id }));

// From the bottom of a picture up: what lasts longest comes first.
export const STACKED_ROLES = ROLES.toSorted((a, b) => a.level - b.level);

// What all views share, once loadReport() has finished.
export const report = {};

function decode(base64) {
	if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
	const text = atob(base64);
	const bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
	return bytes;
}

async function unpack(id) {
	if (!("DecompressionStream" in globalThis)) throw new Error("this browser is too old");
	try {
		const bytes = decode(byId(id).textContent);
		const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
		return await new Response(stream).json();
	} catch (cause) {
		throw new Error("the file is cut short or damaged", { cause });
	}
}

export async function loadReport() {
	Object.assign(report, await unpack("data-shared"));
	const { texts, findings } = report;
	// The page of a failure opens on it, even if a leak led there.
	const failure = findings.findIndex((finding) => finding.isFailure);
	if (failure > 0) findings.unshift(...findings.splice(failure, 1));
	report.places = report.places.map(([label, name, file, line, module, isOwn], id) => ({
		id,
		label,
		name: texts[name],
		file: texts[file],
		source: report.sources[file],
		line,
		module: texts[module],
		isOwn: isOwn === 1,
		isMatch: false,
	}));
}

function readSite(row, index, windows) {
	const { texts } = report;
	return {
		category: CATEGORIES[row[0]],
		device: row[1],
		call: row[2] ?? -1,
		place: report.places[row[3]],
		whatId: row[4],
		what: texts[row[4]],
		isCounted: row[5] === 1,
		bytes: row[6],
		count: row[7],
		// At the peak, or in a diff on the earlier side.
		otherBytes: row[8],
		otherCount: row[9],
		allocations: row[10],
		stranded: row[11],
		tag: texts[row[12]],
		isLeak: row[13] === 1,
		heldBy: texts[row[14]],
		steps: row[15],
		role: ROLES[row[16]],
		failureBytes: row[17],
		failureCount: row[18],
		modulePath: texts[row[19]],
		moduleClass: texts[row[20]],
		// A site of the snapshot that has several roles is several here.
		origin: row[21] ?? index,
		windows,
		isMatch: true,
	};
}

export async function loadView(index) {
	const view = await unpack(`data-${index}`);
	view.index = index;
	view.isDiff = "before" in view;
	view.sites = view.sites.map((row, i) =>
		readSite(row, i, view.isDiff ? view.windows[i] : view.windowMs.length),
	);
	view.hasRoles = view.sites.some((site) => site.role.id !== 0);
	for (const site of view.sites)
		site.group = view.hasRoles && site.category.tint === "live" ? site.role : site.category;
	view.tensors = (view.tensors ?? []).map(([site, role, bytes, name, dtype, shape]) => ({
		site: view.sites[site],
		role: ROLES[role],
		bytes,
		name: report.texts[name],
		dtype: report.texts[dtype],
		shape,
	}));
	return view;
}

// The call that made this one, or -1.
export function callerOf(call) {
	return call - report.callerDistances[call];
}

// Innermost first.
export function placesOf(innermost) {
	const places = [];
	for (let call = innermost; call >= 0; call = callerOf(call))
		places.push(report.places[report.callPlaces[call]]);
	return places;
}

export function fullName(place) {
	const where = place.file ? `${place.file}:${place.line}` : place.module;
	return [place.name, where].filter(Boolean).join("\n");
}

// The sum of the sites' floors in each window.
export function floorsOf(sites) {
	const sums = new Array(sites[0]?.windows ?? 0).fill(0);
	for (const site of sites) {
		const steps = JSON.parse(`[${site.steps}]`);
		for (let i = 0; i < steps.length; i += 2) sums[steps[i]] += steps[i + 1];
	}
	for (let i = 1; i < sums.length; i++) sums[i] += sums[i - 1];
	return sums;
}

export function total(items, measure) {
	let sum = 0;
	for (const item of items) sum += measure(item);
	return sum;
}

// "200 tensors", for sites that all hold the same kind of thing.
export function contents(sites, countOf) {
	const [first] = sites;
	return first.isCounted ? counted(total(sites, countOf), first.what) : first.what;
}

// The same with their role: "weights in 200 tensors".
export function contentsByRole(sites, countOf) {
	const [{ role, isCounted }] = sites;
	return (role.id !== 0 && isCounted ? `${role.name} in ` : "") + contents(sites, countOf);
}

// "model.layers.*.mlp (LlamaMLP)", or what is known of that.
export function moduleOf({ modulePath, moduleClass }) {
	return /[^*.]/.test(modulePath) ? `${modulePath} (${moduleClass})` : moduleClass;
}

export function tintOf(sites) {
	return sites.every((site) => site.isLeak) ? "leak" : sites[0].group.tint;
}

export function groupBy(items, keyOf) {
	const groups = new Map();
	for (const item of items) {
		const key = keyOf(item);
		const group = groups.get(key);
		if (group) group.push(item);
		else groups.set(key, [item]);
	}
	return [...groups];
}

// Marks the places and sites that have the text, in any case. An empty query matches all sites.
export function search(sites, query) {
	const wanted = query.trim().toLowerCase();
	const has = (text) => wanted !== "" && text.toLowerCase().includes(wanted);
	for (const place of report.places)
		place.isMatch = has(place.label) || has(place.name) || has(place.file) || has(place.module);
	const calls = new Uint8Array(wanted ? report.callPlaces.length : 0);
	for (let call = 0; call < calls.length; call++)
		calls[call] = report.places[report.callPlaces[call]].isMatch || calls[callerOf(call)] === 1;
	for (const site of sites)
		site.isMatch =
			!wanted ||
			calls[site.call] === 1 ||
			[site.what, site.heldBy, site.modulePath, site.moduleClass, site.group.name].some(has);
}
