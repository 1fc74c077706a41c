// The step of a peak or a failure. Each large block is a band, from its allocation to its free.

import { band, fitting, gridLines, MARGIN } from "./charts.js";
import { moduleOf, ROLES, STACKED_ROLES, total } from "./data.js";
import { explained, hint, html, legend, moveWithKeys, svg } from "./dom.js";
import { size } from "./words.js";

const STEP_PX = 340;
const COLUMN_PX = 2;
const REQUEST_PX = 120;
const OUTLINED_PX = 3;
const LABELLED_BAND_PX = 13;

function readLives(episode, view) {
	return episode.lives
		.map(([site, role, bytes, born, freed]) => ({
			site: view.sites[site],
			role: ROLES[role],
			bytes,
			born,
			end: freed || episode.changes + 1,
		}))
		.sort(
			(a, b) =>
				a.site.isLeak - b.site.isLeak ||
				a.role.level - b.role.level ||
				a.born - b.born ||
				b.end - a.end,
		);
}

// A column shows one moment: the climax if that is in it, or else its fullest.
function chooseMoments(episode, lives, columns) {
	const { changes, climax } = episode;
	const levels = new Array(changes + 2).fill(0);
	for (const life of lives) {
		levels[life.born] += life.bytes;
		levels[life.end] -= life.bytes;
	}
	const moments = [];
	for (let change = 1; change <= changes; change++) {
		levels[change] += levels[change - 1];
		const column = Math.floor(((change - 1) * columns) / changes);
		const best = moments[column];
		if (!best || change === climax || (best !== climax && levels[change] > levels[best]))
			moments[column] = change;
	}
	return moments;
}

// Gives each band the column where it starts, and its lower edge from there on.
function stackBands(bands, moments) {
	const tops = moments.map(() => 0);
	for (const each of bands) {
		each.first = moments.findIndex((moment) => moment >= each.born);
		each.lows = [];
		for (let i = each.first; moments[i] < each.end; i++) {
			each.lows.push(tops[i]);
			tops[i] += each.bytes;
		}
	}
	return bands.filter((each) => each.lows.length > 0);
}

// The stretches of columns in which a band keeps its height above the axis, to the pixel.
function flatsOf({ first, lows }, y) {
	const flats = [];
	lows.forEach((low, i) => {
		const last = flats.at(-1);
		if (last && Math.abs(y(low) - y(last.low)) < 0.25) last.end++;
		else flats.push({ start: first + i, end: first + i + 1, low });
	});
	return flats;
}

function phaseAt(episode, change) {
	const { backwardFirst, backwardLast, hasOptimizerStep } = episode;
	if (!backwardFirst) return "";
	if (change < backwardFirst) return " before the backward pass";
	if (change <= backwardLast) return " in the backward pass";
	return hasOptimizerStep ? " in or after the optimizer's step" : " after the backward pass";
}

function describeBand(each, episode, view) {
	const role = view.hasRoles ? each.role.name : "live";
	if (!each.site) return `${size(each.bytes)}: ${role}, held throughout`;
	const birth = each.born ? `made${phaseAt(episode, each.born) || " here"}` : "made earlier";
	const stay = episode.isOfFailure ? "still held at the failure" : "kept";
	const death = each.end > episode.changes ? stay : `freed${phaseAt(episode, each.end)}`;
	const { place, what, isCounted, heldBy } = each.site;
	return [
		`${size(each.bytes)}: ${isCounted ? role : what}`,
		moduleOf(each.site),
		place?.label,
		`${birth}, and ${death}`,
		heldBy && each.end > episode.changes && `held by ${heldBy}`,
	]
		.filter(Boolean)
		.join("\n");
}

function bandLabel(each, flats, { x, y, scene }) {
	if (y(0) - y(each.bytes) < LABELLED_BAND_PX) return false;
	const flat = flats.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a));
	const figure = size(each.bytes);
	const role = scene.view.hasRoles && each.role.name;
	const { isCounted, what, moduleClass, place } = each.site ?? {};
	const names = each.site
		? [isCounted ? moduleClass : what, each.role.id !== 0 && role, place?.label]
		: [role || "held throughout"];
	const room = x(flat.end) - x(flat.start) - 6;
	const whole = fitting(
		names.map((name) => name && `${name}, ${figure}`),
		room,
	);
	const isTall = y(0) - y(each.bytes) >= 2.5 * LABELLED_BAND_PX;
	const lines = whole ? [whole] : [isTall && fitting(names, room), fitting([figure], room)];
	const top = y(flat.low + each.bytes / 2) + (lines[0] && lines[1] ? -3 : 4);
	return lines.filter(Boolean).map((text, i) =>
		svg(
			"text",
			{
				class: each.site?.isLeak ? "inside leaking" : "inside",
				x: x(flat.start) + 4,
				y: top + 14 * i,
			},
			text,
		),
	);
}

function drawBand(each, index, chart) {
	const { x, y, episode, scene } = chart;
	const flats = flatsOf(each, y);
	const edges = [...flats.map((flat) => flat.start), flats.at(-1).end];
	const outline = band(
		flats.map((flat) => flat.low),
		flats.map((flat) => flat.low + each.bytes),
		(i) => x(edges[i]),
		y,
	);
	// The edges of a band that is thin, or that shifts all the time, would hide its colour.
	const flatPx = (x(edges.at(-1)) - x(edges[0])) / flats.length;
	const isOutlined = y(0) - y(each.bytes) >= OUTLINED_PX * (flatPx >= 4 * COLUMN_PX ? 1 : 4);
	const classes = [
		each.site ? "life" : "steady",
		each.site?.isLeak ? "leak" : each.role.tint,
		isOutlined ? "outlined" : index % 2 === 1 && "odd",
		each.site?.isMatch === false && "unmatched",
	];
	const text = describeBand(each, episode, scene.view);
	const choose = () =>
		each.site && scene.select([each.site], each.site.place?.label ?? "(no stack)");
	const path = svg("path", {
		class: classes.filter(Boolean).join(" "),
		d: outline,
		tabindex: -1,
		role: "button",
		"aria-label": text,
		click: choose,
		keydown: (event) => event.key === "Enter" && choose(),
		...explained(() => text),
	});
	return { path, label: bandLabel(each, flats, chart) };
}

function drawPhases(episode, lives, across, y, right) {
	const { backwardFirst, backwardLast, changes } = episode;
	const made = lives.filter((life) => life.role.tint === "activations" && life.born);
	const forward = Math.min(...made.map((life) => life.born));
	const phases = [
		[forward, backwardFirst || changes + 1, backwardFirst > 0 && "forward pass", "forward"],
		backwardFirst > 0 && [backwardFirst, backwardLast + 1, "backward pass", "backward"],
		backwardFirst > 0 &&
			episode.hasOptimizerStep && [backwardLast + 1, changes + 1, "optimizer step", "optimizer"],
	];
	return phases
		.filter((phase) => phase && phase[0] < phase[1])
		.map(([from, to, ...names]) => {
			const [left, end] = [across(from - 1), to > changes ? right : across(to - 1)];
			const at = { x: (left + end) / 2, y: y(0) + 20, "text-anchor": "middle" };
			return svg(
				"g",
				{ class: "phase" },
				svg("path", { d: `M${left + 1},${y(0) + 3}v4H${end - 1}v-4` }),
				svg("text", at, fitting(names, end - left)),
			);
		});
}

// The request stands on what the pool held, and goes through what there was room for.
function drawRefusal(failure, y, left, right) {
	const { live, reserve, request, limit, room } = failure;
	const box = (name, low, bytes) => {
		const top = Math.max(y(low + bytes), MARGIN.top - 4);
		const height = Math.max(y(low) - top, bytes > 0 ? 2 : 0);
		return svg("rect", { class: name, x: left, width: right - left, y: top, height });
	};
	const ceiling = limit || room;
	const words = limit ? `limit ${size(limit)}` : `room on the GPU for ${size(room)}`;
	const top = Math.max(y(live + reserve + request), MARGIN.top - 4);
	return [
		box("reserve", live, reserve),
		box("refused", live + reserve, request),
		ceiling > 0 &&
			svg(
				"g",
				{ class: "marker ceiling" },
				svg("line", { x1: MARGIN.left, x2: right, y1: y(ceiling), y2: y(ceiling) }),
				svg("text", { x: MARGIN.left + 4, y: y(ceiling) - 6 }, words),
			),
		svg(
			"g",
			{ class: "marker bad" },
			svg("text", { x: right, y: top - 7, "text-anchor": "end" }, `refused: ${size(request)}`),
		),
	];
}

function drawPeak(bytes, at, y, width) {
	const isLate = at > width / 2;
	const label = { x: at + (isLate ? -8 : 8), y: y(bytes) - 7 };
	return svg(
		"g",
		{ class: "marker climax" },
		svg("line", { x1: at, x2: at, y1: y(bytes), y2: y(0) }),
		svg("circle", { cx: at, cy: y(bytes), r: 3.5 }),
		svg("text", { ...label, "text-anchor": isLate ? "end" : "start" }, `peak ${size(bytes)}`),
	);
}

function stepChart(gpu, scene, width) {
	const { episode } = gpu;
	const failure = episode.isOfFailure && gpu.failure;
	const right = width - (failure ? Math.min(REQUEST_PX, width / 5) : 0);
	const columns = Math.min(episode.changes, Math.ceil((right - MARGIN.left) / COLUMN_PX));
	const lives = readLives(episode, scene.view);
	const moments = chooseMoments(episode, lives, columns);
	const steady = STACKED_ROLES.map((role) => ({ role, bytes: episode.steady[role.id] }))
		.filter((each) => each.bytes > 0)
		.map((each) => ({ ...each, born: 0, end: Infinity }));
	const bands = stackBands([...steady, ...lives], moments);

	const climaxBytes = total(episode.roles, (bytes) => bytes);
	const held = failure ? failure.live + failure.reserve : 0;
	const ceiling = failure ? failure.limit || failure.room : 0;
	// A request for many times the room would flatten all else.
	const asked = failure ? Math.min(held + failure.request, 2 * Math.max(held, ceiling)) : 0;
	const highest = Math.max(1, climaxBytes, asked, ceiling, ...episode.highs);
	const bottom = STEP_PX - MARGIN.bottom - 6;
	const y = (bytes) => Math.round(10 * (bottom - ((bottom - MARGIN.top) * bytes) / highest)) / 10;
	const across = (change) => MARGIN.left + ((right - MARGIN.left) * change) / episode.changes;
	const part = (i, count) =>
		i === count ? width : Math.round(across((i * episode.changes) / count));
	const chart = { x: (i) => part(i, columns), y, episode, scene };
	const drawn = bands.map((each, i) => drawBand(each, i, chart));
	const paths = drawn.map((each) => each.path);
	paths[0]?.setAttribute("tabindex", 0);
	const { highs } = episode;
	const whole = band(
		highs.map(() => 0),
		highs,
		(i) => (failure && i === highs.length ? right : part(i, highs.length)),
		y,
	);
	const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
	return moveWithKeys(
		svg(
			"svg",
			{ class: "step", viewBox: `0 0 ${width} ${STEP_PX}`, role: "group" },
			gridLines(highest, y, width),
			svg("path", { class: "unlisted", d: whole }),
			paths,
			drawn.map((each) => each.label),
			drawPhases(episode, lives, across, y, width),
			failure
				? drawRefusal(failure, y, right, width)
				: drawPeak(climaxBytes, across(Math.max(0.5, episode.climax - 0.5)), y, width),
		),
		(path, key) => paths[paths.indexOf(path) + moves[key]],
	);
}

export function stepPicture(scene, width) {
	const gpu = scene.view.devices[scene.device];
	const { episode, failure } = gpu;
	const { isOfFailure, roles } = episode;
	const least = total(roles, (bytes) => bytes) / 200;
	const isDrawn = (role) => episode.lives.some((life) => life[1] === role.id && life[2] > least);
	const entries = ROLES.filter((role) => roles[role.id] > least || isDrawn(role))
		.sort((a, b) => roles[b.id] - roles[a.id])
		.map((role) => [
			role.tint,
			scene.view.hasRoles ? role.name : "live",
			roles[role.id] > 0 && size(roles[role.id]),
		]);
	const hasLeak = episode.lives.some(([site]) => scene.view.sites[site].isLeak);
	return [
		html("h2", {}, isOfFailure ? "How it ran out of memory" : "How live memory reached its peak"),
		legend([
			...entries,
			isOfFailure && failure.reserve > least && ["reserve", "pool reserve", size(failure.reserve)],
			hasLeak && ["leak", "from a line that leaks"],
		]),
		stepChart(gpu, scene, width),
		hint(
			`Allocations and frees go from left to right. Each band is one block's life, and grey is smaller blocks. The figures above are of the ${isOfFailure ? "failure" : "peak"}. Click a band for its stack.`,
		),
	];
}
