// The page's state and its controls.

import { loadReport, loadView, ROLES, report, search, total } from "./data.js";
import { drawSites, drawStack } from "./detail.js";
import { byId, fill, hideTooltip, hint, html, swatch } from "./dom.js";
import { createFlame } from "./flame.js";
import { drawLines, groupLines, titleOf } from "./lines.js";
import { drawModules } from "./modules.js";
import { drawPools } from "./segments.js";
import { stepPicture } from "./step.js";
import { drawTensors } from "./tensors.js";
import {
	overview,
	roleLegend,
	splitLegend,
	timelineCaption,
	timelineChart,
	totalsOf,
} from "./timeline.js";
import { diffVerdict, jobVerdict, processList } from "./verdict.js";
import { counted, percent, signedSize, size } from "./words.js";

const GREW = { tint: "grew", name: "grew" };
const SHRANK = { tint: "shrank", name: "shrank" };
// The functions of packages that only pass a call on: decorators, and the hooks around a module.
const WRAPPER =
	/wrap|decorat|_call_impl$|^(__call__|inner|_?fn|new_f\w*|_?apply|<lambda>|reraise\w*)$/;
const FRAME_FILTERS = {
	own: (place) => place.isOwn,
	packages: (place) =>
		place.isOwn || (place.file !== "" && place.module === "" && !WRAPPER.test(place.name)),
	all: () => true,
};
const SEARCH_DELAY_MS = 120;

// view and device are what is chosen. In a diff, sides has the largest process of each side.
const state = { device: 0, sides: [], lines: [] };

function chosen(name) {
	return document.querySelector(`input[name="${name}"]:checked`).value;
}

function innerWidthOf(card) {
	return card.clientWidth - 2 * Number.parseFloat(getComputedStyle(card).paddingLeft);
}

function indexOfBest(items, score) {
	return items.reduce((best, item, i) => (score(item) > score(items[best]) ? i : best), 0);
}

function select(sites, title) {
	document.querySelector("tr.chosen")?.classList.remove("chosen");
	drawSites(byId("detail"), sites, title, state.scene);
}

// How to measure a site at each moment, and what to call that.
function momentOf(name, view, gpu) {
	if (name === "failure")
		return {
			weigh: (site) => site.failureBytes,
			countOf: (site) => site.failureCount,
			isAtFailure: true,
			when: "at the failure",
			title: `What was held when ${gpu.failure.place} was refused`,
		};
	if (name === "peak")
		return {
			weigh: (site) => site.otherBytes,
			countOf: (site) => site.otherCount,
			when: "at the peak",
			title: `When live memory peaked, at ${gpu?.peakPlace}`,
			...(gpu?.timeline.isFloor && { rootLabel: `${gpu.label}, without the reserve` }),
		};
	return {
		weigh: (site) => site.bytes,
		countOf: (site) => site.count,
		when: view.moment,
		title: "Where every byte is",
	};
}

// The sites that count at the chosen moment, and how to measure and group them.
function makeScene() {
	const { view, device } = state;
	const gpu = view.devices?.[device];
	const scene = {
		view,
		device,
		select,
		shows: FRAME_FILTERS[chosen("frames")],
		isInverted: chosen("order") === "inverted",
		groupOf: (site) => (site.isLeak ? site.category.leaking : site.group),
		rootLabel: gpu?.label,
		...momentOf(view.isDiff ? "now" : chosen("moment"), view, gpu),
	};
	if (view.isDiff)
		Object.assign(scene, {
			weigh: (site) => Math.abs(site.bytes - site.otherBytes),
			groupOf: (site) => (site.bytes > site.otherBytes ? GREW : SHRANK),
			rootLabel: "all changes, up or down",
			title: "What changed",
		});
	scene.sites = view.sites.filter(
		(site) => site.device === device && (scene.weigh(site) || site.isLeak),
	);
	return scene;
}

function diffOverview({ before, after }, width) {
	const devices = state.sides.map((view) => indexOfBest(view.devices, (gpu) => gpu.peakTotal));
	const gpus = state.sides.map((view, i) => view.devices[devices[i]]);
	const change = Object.fromEntries(
		Object.keys(after).map((key) => [key, after[key] - before[key]]),
	);
	const hasRoles = state.sides.some((view) => view.hasRoles);
	const key = splitLegend(change, signedSize, [], hasRoles);
	if (!gpus.every(Boolean)) return key;
	const scale = Math.max(...gpus.flatMap(totalsOf));
	const chart = (view, i) => [
		html("h3", {}, `${nameOfView(report.views[view.index])}, ${gpus[i].label}`),
		timelineChart(view, devices[i], { width, height: 130, scale }),
	];
	const hasLeak = state.sides.some((view) => view.sites.some((site) => site.isLeak));
	if (hasLeak) key.append(html("span", {}, swatch("leak"), "leaking"));
	const roles = roleLegend(...state.sides.map((view, i) => [view, devices[i]]));
	return [key, state.sides.map(chart), roles, timelineCaption(gpus[1])];
}

// What depends on the window's width.
function drawCharts() {
	const { view, device, scene } = state;
	const width = innerWidthOf(byId("overview"));
	fill(byId("overview"), view.isDiff ? diffOverview(view, width) : overview(view, device, width));
	if (!byId("step").hidden) fill(byId("step"), stepPicture(scene, innerWidthOf(byId("step"))));
	drawPools(byId("pools"), scene, innerWidthOf(byId("lines")));
}

function applySearch() {
	const { scene } = state;
	const query = byId("search").value;
	search(scene.view.sites, query);
	const found = scene.sites.filter((site) => site.isMatch);
	const bytes = total(found, scene.weigh);
	const share = percent(bytes, total(scene.sites, scene.weigh));
	fill(
		byId("matches"),
		query.trim() && `Found in ${counted(found.length, "sites")}: ${size(bytes)}, ${share}`,
	);
	drawLines(byId("lines"), state.lines, scene);
	drawTensors(byId("tensors"), scene);
	drawCharts();
}

function drawScene() {
	const scene = makeScene();
	state.scene = scene;
	state.lines = groupLines(scene);
	hideTooltip();
	byId("flame-title").textContent = scene.title;
	drawModules(byId("modules"), scene);
	applySearch();
	state.flame = createFlame(byId("flame"), scene);
	const first =
		state.lines.find((line) => line.isLeak || line.sites[0].category.tint === "live") ??
		state.lines[0];
	if (first) select(first.sites, titleOf(first));
	else fill(byId("detail"), hint("Nothing is held here."));
}

function offer(control, labels, index) {
	fill(
		control,
		labels.map((label) => html("option", {}, label)),
	);
	control.selectedIndex = index;
	control.hidden = labels.length < 2;
}

function nameOfView({ name, side }) {
	return side ? `${side}: ${name}` : name;
}

function footerOf(view) {
	if (view.isDiff) return "";
	const date = view.time === null ? "" : `, ${new Date(view.time * 1000).toLocaleString()}`;
	return `${view.command} \u00b7 ${nameOfView(report.views[view.index])} \u00b7 ${view.host}${date}`;
}

// A leak in a local variable is gone by the exit, and shows only at the peak.
function hasLeakGone(view) {
	const leaks = view.sites.filter((site) => site.isLeak);
	return total(leaks, (site) => site.bytes) < total(leaks, (site) => site.otherBytes) / 2;
}

function isOfFailure(gpu) {
	return Boolean(gpu?.failure && report.findings[0]?.isFailure);
}

function firstMoment(view, gpu) {
	if (isOfFailure(gpu)) return "failure";
	if (view.sites.some((site) => site.isLeak)) return hasLeakGone(view) ? "peak" : "now";
	return gpu?.peakLive > 1.5 * gpu?.live ? "peak" : "now";
}

// Whether what filled the GPU came before the failing step, and is no part of a model.
function hasPiledUp({ episode, failure }) {
	const piled = ROLES.filter((role) => ["live", "activations", "kv-cache"].includes(role.tint));
	return total(piled, (role) => episode.steady[role.id]) > failure.live / 2;
}

// What answers the verdict comes first: the failing step, the stacks of a leak, or else the peak.
function arrange(view, gpu) {
	const hasLeak = view.sites.some((site) => site.isLeak);
	let order = ["overview", "step", "modules", "graph", "lines"];
	if (hasLeak) order = ["overview", "graph", "lines", "step", "modules"];
	if (isOfFailure(gpu) && gpu.episode?.isOfFailure && !hasPiledUp(gpu))
		order = ["step", "modules", "graph", "lines", "overview"];
	const [first, ...others] = order.map(byId);
	byId("verdict").after(first);
	byId("tensors").before(...others);
	byId("step").hidden = !gpu?.episode;
}

function offerMoments(view, gpu, isFirst) {
	const input = (name) => document.querySelector(`input[value="${name}"]`);
	byId("moment").hidden = view.isDiff;
	input("failure").parentElement.hidden = !gpu?.failure;
	if (isFirst || (chosen("moment") === "failure" && !gpu?.failure))
		input(firstMoment(view, gpu)).checked = true;
}

async function showView(index, device) {
	byId("view").selectedIndex = index;
	const view = state.view?.index === index ? state.view : await loadView(index);
	if (byId("view").selectedIndex !== index) return;
	const gpus = view.devices ?? [];
	const isFirst = !state.scene;
	state.view = view;
	state.device = device ?? indexOfBest(gpus, (gpu) => gpu.total);
	offer(
		byId("device"),
		gpus.map((gpu) => `${gpu.label} \u00b7 ${size(gpu.total)}`),
		state.device,
	);
	offerMoments(view, gpus[state.device], isFirst);
	arrange(view, gpus[state.device]);
	byId("footer").textContent = footerOf(view);
	// The findings are those of a diff's later side.
	const isEarlier = report.views[index].side === "before";
	const verdict =
		view.isDiff || isEarlier
			? diffVerdict(state.diff)
			: jobVerdict(view, state.device, showFinding);
	fill(byId("verdict"), verdict, !state.diff && processList(index, showView));
	drawScene();
	document.body.dataset.view = index;
}

async function showFinding(finding) {
	await showView(finding.view, finding.device ?? undefined);
	const place = report.places[finding.place];
	const origins = new Set(finding.sites);
	const sites = state.view.sites.filter((site) => origins.has(site.origin));
	if (sites.length > 0) select(sites, place?.label ?? "(no stack)");
	else drawStack(byId("detail"), finding.call, place);
	byId("detail").focus();
}

function setTheme(isDark) {
	document.documentElement.dataset.theme = isDark ? "dark" : "light";
	byId("theme").textContent = isDark ? "Light" : "Dark";
}

function followTheme() {
	const preference = matchMedia("(prefers-color-scheme: dark)");
	setTheme(preference.matches);
	preference.onchange = () => setTheme(preference.matches);
	byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
}

function onKey(event) {
	const box = byId("search");
	if (event.key === "/" && event.target !== box) {
		event.preventDefault();
		box.focus();
	} else if (event.key === "Escape" && event.target !== box) {
		state.flame.zoomOut();
	}
}

function connectControls() {
	let timer;
	let width = innerWidth;
	byId("view").onchange = ({ target }) => showView(target.selectedIndex).catch(showProblem);
	byId("device").onchange = ({ target }) => showView(state.view.index, target.selectedIndex);
	byId("moment").onchange = drawScene;
	byId("frames").onchange = drawScene;
	byId("order").onchange = drawScene;
	byId("search").oninput = () => {
		clearTimeout(timer);
		timer = setTimeout(() => {
			applySearch();
			state.flame.draw();
		}, SEARCH_DELAY_MS);
	};
	addEventListener("keydown", onKey);
	new ResizeObserver(() => {
		if (document.body.clientWidth === width) return;
		width = document.body.clientWidth;
		requestAnimationFrame(() => {
			drawCharts();
			state.flame.draw(byId("flame").contains(document.activeElement));
		});
	}).observe(document.body);
}

function showProblem(error) {
	byId("problem").textContent = `This report cannot be shown: ${error.message}.`;
	byId("problem").hidden = false;
}

async function start() {
	followTheme();
	await loadReport();
	const { views } = report;
	if (views.length === 0) throw new Error(report.gaps[0] ?? "nothing was traced");
	const title = report.title + (report.isSimulated ? " (on a simulated GPU)" : "");
	document.title = `gpumemtrace: ${title}`;
	byId("title").textContent = title;

	const largest = (side) => indexOfBest(views, (view) => (view.side === side ? view.total : -1));
	const isDiff = views.at(-1).side !== null;
	if (isDiff) {
		state.sides = await Promise.all(["before", "after"].map((side) => loadView(largest(side))));
		state.view = state.diff = await loadView(0);
	}
	const describe = (view) => [nameOfView(view), "total" in view && size(view.total), view.tag];
	offer(
		byId("view"),
		views.map((view) => describe(view).filter(Boolean).join(" \u00b7 ")),
		0,
	);
	document.querySelector("main").hidden = false;
	const [first] = report.findings;
	if (isDiff) await showView(0);
	else await showView(first?.view ?? largest(null), first?.device ?? undefined);
	connectControls();
}

start().catch(showProblem);
