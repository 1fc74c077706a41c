// Each pool, with a map of its segments: free space shows as gaps between live blocks.

import { contents, total } from "./data.js";
import { explained, fill, hint, html, legend, moveWithKeys } from "./dom.js";
import { counted, percent, size } from "./words.js";

const MOST_SEGMENTS = 600;
const MAP_ROWS = 6;
const GAP_PX = 3;

function readSegment([address, bytes, numbers], view) {
	const runs = [];
	for (let i = 0, end = 0; i < numbers.length; i += 4) {
		const start = end + numbers[i];
		end = start + numbers[i + 1];
		runs.push({ start, end, count: numbers[i + 2], site: view.sites[numbers[i + 3]] });
	}
	const used = total(runs, (run) => run.end - run.start);
	return { address, bytes, runs, used, stranded: used > 0 ? bytes - used : 0 };
}

// A colour for each pixel. The smallest block gets one, since that is what keeps a segment from being released.
function paint(segment, width) {
	const free = segment.used ? "var(--reserve)" : "var(--releasable)";
	const pixels = new Array(width).fill(free);
	for (const { start, end, site } of segment.runs) {
		const colour = site.isMatch
			? `var(--${site.isLeak ? "leak" : site.group.tint})`
			: "var(--rule)";
		pixels.fill(
			colour,
			Math.floor((start / segment.bytes) * width),
			Math.ceil((end / segment.bytes) * width),
		);
	}
	const stops = pixels.flatMap((colour, i) =>
		colour === pixels[i + 1] ? [] : `${colour} 0 ${i + 1}px`,
	);
	return `linear-gradient(to right, ${stops.join(",")})`;
}

function describeSegment(segment, across) {
	const offset = across * segment.bytes;
	const run = segment.runs.find(({ start, end }) => start <= offset && offset < end);
	const summary = `${size(segment.bytes)} segment at ${segment.address}, ${size(segment.bytes - segment.used)} free`;
	if (!run) return summary;
	const what = contents([run.site], () => run.count);
	return `${size(run.end - run.start)}: ${what}, ${run.site.place?.label ?? "(no stack)"}\n${summary}`;
}

function segmentButton(segment, width, scene) {
	const sites = [...new Set(segment.runs.map((run) => run.site))];
	const button = html("button", {
		tabindex: -1,
		"aria-label": describeSegment(segment),
		click: () => sites.length > 0 && scene.select(sites, `Sites with blocks in ${segment.address}`),
		...explained((across) => describeSegment(segment, across)),
	});
	button.style.width = `${width}px`;
	button.style.background = paint(segment, width);
	return button;
}

function segmentMap(pool, scene, width) {
	const all = pool.segments.map((row) => readSegment(row, scene.view));
	all.sort((a, b) => b.stranded - a.stranded || b.bytes - a.bytes);
	const shown = all.slice(0, MOST_SEGMENTS);
	const largest = Math.max(1, ...shown.map((segment) => segment.bytes));
	const pxPerByte = Math.min(
		width / largest,
		(MAP_ROWS * width) / total(shown, (segment) => segment.bytes),
	);
	const buttons = shown.map((segment) =>
		segmentButton(segment, Math.max(6, Math.floor(segment.bytes * pxPerByte) - GAP_PX), scene),
	);
	buttons[0].tabIndex = 0;
	const moves = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
	const map = html("div", { class: "segments" }, buttons);
	const order = all.length > 1 ? ", those with the most free space between live blocks first" : "";
	const hole = pool.largestHole ? ` The largest hole is ${size(pool.largestHole)}.` : "";
	const cut = all.length > shown.length ? ` The first ${MOST_SEGMENTS} are drawn.` : "";
	return [
		moveWithKeys(map, (button, key) => buttons[buttons.indexOf(button) + moves[key]]),
		hint(`${counted(all.length, "segments")}${order}.${hole}${cut}`),
	];
}

function poolBar(pool, view) {
	const used = html("span", { class: "live" });
	used.style.width = percent(pool.live, pool.reserved);
	const wasLeftOut = pool.kind === "cache" && view.isCheckpoint;
	return [
		html("div", { class: "bar reserve" }, used),
		wasLeftOut &&
			hint("A checkpoint lists no segments. gpumemtrace dump takes a snapshot that does."),
	];
}

export function drawPools(container, scene, width) {
	const all = (scene.view.pools ?? []).filter(
		(pool) => pool.device === scene.device && pool.reserved,
	);
	// What the driver's pool has in use is mostly the other pools.
	const pools = all.filter((pool) => pool.kind !== "driver" || all.length === 1);
	container.hidden = pools.length === 0;
	const hasMap = pools.some((pool) => pool.segments.length > 0);
	const section = (pool) => [
		html(
			"p",
			{},
			html("b", {}, `${size(pool.live)} in use of ${size(pool.reserved)}`),
			` \u00b7 ${pool.summary}`,
		),
		pool.segments.length > 0 ? segmentMap(pool, scene, width) : poolBar(pool, scene.view),
	];
	const key = legend([
		hasMap && scene.sites.some((site) => site.isLeak) && ["leak", "leaking"],
		[hasMap && scene.view.hasRoles ? "roles" : "live", "live"],
		["reserve", hasMap ? "free, beside live blocks" : "free"],
		hasMap && ["releasable", "wholly free"],
	]);
	fill(
		container,
		html("div", { class: "heading" }, html("h2", {}, `Pools, ${scene.view.moment}`), key),
		pools.toSorted((a, b) => b.reserved - a.reserved).map(section),
	);
}
