// A GPU's figure, and how its parts went over the run.

import { band, gridLines, MARGIN } from "./charts.js";
import { floorsOf, STACKED_ROLES, total } from "./data.js";
import { explained, hint, html, legend, showTooltip, svg } from "./dom.js";
import { elapsed, size } from "./words.js";

// From the bottom up. What leaks is taken out of its role or category, and drawn on top of them.
function layersOf(view, device) {
	const { timeline } = view.devices[device];
	const leaks = view.sites.filter((site) => site.isLeak && site.device === device);
	const split = (parts, name) => {
		const leaked = timeline.live.map(() => 0);
		for (const part of parts) {
			const floors = floorsOf(leaks.filter((site) => site.group.tint === part.tint));
			part.values = part.values.map((bytes, i) => {
				const taken = Math.min(bytes, floors[i] ?? 0);
				leaked[i] += taken;
				return bytes - taken;
			});
		}
		return [...parts, { tint: "leak", name: `${name}, leaking`, values: leaked }];
	};
	const whole = (tint, name) => split([{ tint, name, values: timeline[tint] }], name);
	const byRole = () => {
		const roles = STACKED_ROLES.map((role) => ({
			...role,
			values: timeline.roles.map((bytes) => bytes[role.id]),
		}));
		const rest = timeline.live.map((live, i) => live - total(roles, (role) => role.values[i]));
		return [
			...split(roles, "live"),
			{ tint: "unlisted", name: "live, not recorded by role", values: rest },
		];
	};
	return [
		...whole("context", "context overhead"),
		...(view.hasRoles ? byRole() : whole("live", "live")),
		{ tint: "reserve", name: "pool reserve", values: timeline.reserve },
	].filter((layer) => layer.values.some(Boolean));
}

export function totalsOf({ timeline }) {
	return timeline.live.map((live, i) => live + timeline.reserve[i] + timeline.context[i]);
}

function drawAxes(view, highest, x, y, width) {
	const windows = view.windowMs.length;
	const parts = gridLines(highest, y, width);
	for (const i of new Set([0, 1, 2, 3, 4].map((part) => Math.round((part * windows) / 4)))) {
		const anchor = { 0: "start", [windows]: "end" }[i] ?? "middle";
		const time = elapsed(view.windowMs[i] ?? view.lastMs);
		parts.push(svg("text", { x: x(i), y: y(0) + 15, "text-anchor": anchor }, time));
	}
	return parts;
}

function markersOf(gpu, totals) {
	const { failures, isFloor } = gpu.timeline;
	const highest = Math.max(...totals);
	const markers = [];
	if (!isFloor)
		markers.push({ window: totals.indexOf(highest), text: `peak ${size(highest)}`, kind: "peak" });
	for (const failure of failures) {
		const text = failure === failures[0] && `out of memory, asking for ${size(failure.request)}`;
		markers.push({ window: failure.window, text, kind: "bad" });
	}
	return markers;
}

function drawMarker(marker, totals, x, y) {
	const at = x(marker.window + 0.5);
	const isLate = marker.window >= totals.length / 2;
	const level = y(totals[marker.window]);
	const label = {
		x: at + (isLate ? -8 : 8),
		y: marker.kind === "peak" ? level - 7 : y(0) - 8,
		"text-anchor": isLate ? "end" : "start",
	};
	return svg(
		"g",
		{ class: `marker ${marker.kind}` },
		svg("line", { x1: at, x2: at, y1: level, y2: y(0) }),
		svg("circle", { cx: at, cy: level, r: 3.5 }),
		svg("text", label, marker.text),
	);
}

// Listeners that read out the window under the pointer, or the one that arrow keys have led to.
function readout(view, layers, cursor, x, width) {
	const last = view.windowMs.length - 1;
	let current = last;
	const describe = (across) => {
		if (across !== undefined) current = Math.floor((across * width - x(0)) / (x(1) - x(0)));
		current = Math.max(0, Math.min(last, current));
		cursor.setAttribute("x", x(current));
		cursor.setAttribute("width", x(1) - x(0));
		const sum = total(layers, (layer) => layer.values[current]);
		const rows = layers
			.filter((layer) => layer.values[current])
			.map((layer) => `${layer.name}: ${size(layer.values[current])}`);
		return [`from ${elapsed(view.windowMs[current])}: ${size(sum)}`, ...rows.reverse()].join("\n");
	};
	const leave = () => cursor.setAttribute("width", 0);
	const keydown = (event) => {
		const move = { ArrowLeft: -1, ArrowRight: 1, Home: -last, End: last }[event.key];
		if (!move) return;
		event.preventDefault();
		current += move;
		const box = event.currentTarget.getBoundingClientRect();
		showTooltip(describe(), box.left + x(current), box.bottom - 12);
	};
	return { ...explained(describe), keydown, pointerout: leave, focusout: leave };
}

// `scale` is the least that the axis reaches, so that two charts can share one.
export function timelineChart(view, device, { width, height, scale = 0 }) {
	const gpu = view.devices[device];
	const totals = totalsOf(gpu);
	if (!totals.some(Boolean)) return hint("The run was too short to have a history.");
	const highest = Math.max(scale, ...totals);
	const x = (i) => MARGIN.left + ((width - MARGIN.left) * i) / totals.length;
	const y = (bytes) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - bytes / highest);

	const layers = layersOf(view, device);
	let below = totals.map(() => 0);
	const areas = layers.map(({ tint, values }) => {
		const lows = below;
		below = lows.map((low, i) => low + values[i]);
		return svg("path", { class: tint, d: band(lows, below, x, y) });
	});
	const cursor = svg("rect", { class: "cursor", y: MARGIN.top, height: y(0) - MARGIN.top });
	return svg(
		"svg",
		{
			class: "timeline",
			viewBox: `0 0 ${width} ${height}`,
			tabindex: 0,
			role: "img",
			"aria-label": `Memory over the run, from ${size(totals[0])} to ${size(totals.at(-1))}`,
			...readout(view, layers, cursor, x, width),
		},
		drawAxes(view, highest, x, y, width),
		areas,
		cursor,
		markersOf(gpu, totals).map((marker) => drawMarker(marker, totals, x, y)),
	);
}

export function timelineCaption({ timeline }) {
	const what = timeline.isFloor
		? "What was held throughout each stretch of the run; this snapshot has no record of the reserve."
		: "The most that was held in each stretch of the run, and what it was then.";
	return hint(`${what} Stretches have equal numbers of allocations, launches and waits.`);
}

// The leaking sites are taken out of their categories, as in the chart.
export function splitLegend(sum, format, leaks, hasRoles) {
	const leaked = (tint) => total(leaks, (site) => (site.category.tint === tint ? site.bytes : 0));
	const part = (tint, name) => [
		tint === "live" && hasRoles ? "roles" : tint,
		leaked(tint) ? `other ${name}` : name,
		format(sum[tint] - leaked(tint)),
	];
	return legend([
		leaks.length > 0 && ["leak", "leaking", format(leaked("live") + leaked("context"))],
		part("live", "live"),
		part("reserve", "pool reserve"),
		part("context", "context overhead"),
		sum.unexplained !== 0 && part("unexplained", "unexplained"),
	]);
}

// The colours of live memory that can be seen in these GPUs' charts.
export function roleLegend(...gpus) {
	const seen = gpus.flatMap(([view, device]) => {
		const least = Math.max(...totalsOf(view.devices[device])) / 200;
		return layersOf(view, device).filter(
			(layer) =>
				view.hasRoles &&
				("level" in layer || layer.tint === "unlisted") &&
				Math.max(...layer.values) > least,
		);
	});
	const names = new Map(seen.map((layer) => [layer.tint, layer.name]));
	return names.size > 0 && legend([...names]);
}

export function overview(view, device, width) {
	const gpu = view.devices[device];
	if (!gpu) return hint("This process used no GPU.");
	const leaks = view.sites.filter((site) => site.isLeak && site.device === device);
	return [
		html(
			"div",
			{ class: "heading" },
			html(
				"p",
				{},
				html("span", { class: "figure" }, size(gpu.total)),
				` ${view.moment}: ${gpu.source}`,
			),
			hint([gpu.label, gpu.name].filter(Boolean).join(", ")),
		),
		splitLegend(gpu, size, leaks, view.hasRoles),
		timelineChart(view, device, { width, height: 280 }),
		roleLegend([view, device]),
		timelineCaption(gpu),
	];
}
