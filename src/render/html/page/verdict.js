// What the report concludes, about a job or about a diff.

import { historyChart } from "./charts.js";
import { sourceLines } from "./code.js";
import { contentsByRole, groupBy, report, total } from "./data.js";
import { definitions, hint, html, swatch } from "./dom.js";
import { counted, percent, signedSize, size } from "./words.js";

const LISTED_FINDINGS = 3;
const LISTED_GAPS = 5;
const LISTED_PROCESSES = 8;

function headline(tag, sentence) {
	return html("h2", {}, html("span", { class: "tag" }, tag), sentence);
}

function verdictCard(tone, tag, sentence, ...body) {
	return html("article", { class: `card finding ${tone}` }, headline(tag, sentence), body);
}

// Only the first finding is open, and only if it is the verdict.
function findingCard(finding, show, isOpen) {
	const { tone, tag, sentence, floors } = finding;
	const tint = tone === "bad" ? "leak" : "live";
	const button = html("button", { class: "plain", click: () => show(finding) }, "Show its stacks");
	const body = [
		sourceLines(report.places[finding.place], tint, 2),
		finding.advice.length > 0 &&
			html(
				"section",
				{ class: "advice" },
				html("h3", {}, "What to change"),
				html(
					"ol",
					{},
					finding.advice.map((text) => html("li", {}, text)),
				),
			),
		definitions(finding.details),
		html(
			"div",
			{ class: "heading" },
			floors.some(Boolean) ? historyChart(floors, tint) : html("span"),
			button,
		),
	];
	if (isOpen) return verdictCard(tone, tag, sentence, body);
	return html(
		"details",
		{ class: `card finding ${tone}` },
		html("summary", {}, headline(tag, sentence)),
		html("div", { class: "column" }, body),
	);
}

// The GPU's figure by role and category.
function accountTable(view, device) {
	const sites = view.sites.filter(
		(site) => site.device === device && site.category.tint !== "uncharged",
	);
	const figures = (some) =>
		[(site) => site.bytes, (site) => site.otherBytes].map((of) => total(some, of));
	const whole = figures(sites);
	const rows = groupBy(sites, (site) => site.group)
		.map(([group, some]) => ({
			group,
			isLive: some[0].category.tint === "live",
			bytes: figures(some),
		}))
		.filter(({ bytes }) => bytes.some((part, i) => part > whole[i] / 1000))
		.sort((a, b) => b.isLive - a.isLive || b.bytes[1] - a.bytes[1]);
	const row = (tag, name, cells) =>
		html(
			"tr",
			{},
			html(tag, {}, name),
			cells.map((text) => html(tag, { class: "number" }, text)),
		);
	return (
		rows.length > 0 &&
		html(
			"table",
			{ class: "account" },
			row("th", "What it is", ["Now", "At the peak"]),
			rows.map(({ group, bytes }) => row("td", [swatch(group.tint), group.name], bytes.map(size))),
		)
	);
}

function openingCard(view, device) {
	const [, first, rest] = report.opening.match(/^(.*?\.) (.*)$/);
	const tone = report.gaps.length > 0 || report.isInDoubt ? "warning" : "good";
	return html(
		"article",
		{ class: `card finding ${tone}` },
		html("h2", { class: "headline" }, first),
		html("p", {}, rest),
		report.findings[0]?.tone !== "bad" && accountTable(view, device),
		definitions((view.tips ?? []).map((tip) => ["tip", tip])),
	);
}

function findingCards(show) {
	const cards = report.findings.map((finding, i) =>
		findingCard(finding, show, i === 0 && (!report.opening || finding.tone === "bad")),
	);
	const unlisted = report.findingCount - cards.length;
	const folded = html(
		"details",
		{},
		html("summary", {}, counted(report.findingCount - LISTED_FINDINGS, "more findings")),
		html("div", { class: "column" }, cards.slice(LISTED_FINDINGS)),
		unlisted > 0 && hint(`gpumemtrace report --all lists the other ${unlisted}.`),
	);
	return [cards.slice(0, LISTED_FINDINGS), cards.length > LISTED_FINDINGS && folded];
}

function remarksCard(view) {
	const describe = (mark) =>
		`${mark.name}, ${counted(mark.count, "times")}: ${size(mark.first)} live at the first, ${size(mark.last)} at the last`;
	const list = definitions([
		...report.remarks,
		...(view.notes ?? []).map((note) => ["note", note]),
		...(view.marks ?? []).map((mark) => ["mark", describe(mark)]),
	]);
	return list && html("article", { class: "card" }, list);
}

export function jobVerdict(view, device, show) {
	const { gaps } = report;
	const others = gaps.length > LISTED_GAPS && `and ${gaps.length - LISTED_GAPS} more`;
	const reasons = [...gaps.slice(1, LISTED_GAPS), others].map((gap) => gap && html("p", {}, gap));
	return [
		report.opening && openingCard(view, device),
		findingCards(show),
		gaps.length > 0 && verdictCard("warning", "INCOMPLETE", gaps[0], reasons),
		remarksCard(view),
	];
}

// A job's processes side by side. Of many, those with findings and then the largest.
export function processList(current, showView) {
	const { views } = report;
	if (views.length < 2) return false;
	const listed = [...views.keys()]
		.sort((a, b) => !views[a].tag - !views[b].tag || views[b].total - views[a].total)
		.slice(0, LISTED_PROCESSES)
		.sort((a, b) => a - b);
	const largest = Math.max(...listed.map((index) => views[index].total));
	const choose = async (index) => {
		await showView(index);
		document.querySelector('.process[aria-current="true"]')?.focus();
	};
	const row = (index) => {
		const view = views[index];
		const part = (tint) =>
			html("span", { class: tint, style: `width:${percent(view[tint], largest)}` });
		return html(
			"button",
			{ class: "process link", "aria-current": index === current, click: () => choose(index) },
			html("span", {}, view.name, " ", view.tag && html("span", { class: "tag bad" }, view.tag)),
			html("span", { class: "bar" }, ["context", "live", "reserve"].map(part)),
			html("span", { class: "number" }, size(view.total)),
		);
	};
	const others = views.length - listed.length;
	return html(
		"nav",
		{ class: "card", "aria-label": "Processes" },
		html("div", {}, listed.map(row)),
		others > 0 && hint(`The menu at the top has ${others} more.`),
	);
}

export function diffVerdict(view) {
	const change = view.after.total - view.before.total;
	const changeOf = (site) => site.bytes - site.otherBytes;
	// The largest come first. A reserve only follows what some line did.
	const largest = view.sites.find((site) => site.category.tint !== "reserve") ?? view.sites[0];
	const tone = ["good", "quiet", "bad"][Math.sign(change) + 1];
	const sentence = `The total went from ${size(view.before.total)} to ${size(view.after.total)}`;
	if (!largest)
		return verdictCard(tone, signedSize(change), sentence, html("p", {}, "No site changed."));
	const what = contentsByRole([largest], (site) => site.count);
	return verdictCard(
		tone,
		signedSize(change),
		sentence,
		html(
			"p",
			{},
			`The largest change is ${signedSize(changeOf(largest))}, at `,
			html("b", {}, largest.place?.label ?? "no known line"),
			`: ${what}${largest.isCounted ? `, from ${largest.otherCount}` : ""}.`,
		),
		sourceLines(largest.place, changeOf(largest) > 0 ? "grew" : "shrank", 2),
		definitions(
			report.findings
				.filter((finding) => finding.tone === "bad")
				.slice(0, LISTED_FINDINGS)
				.map((finding) => [`${finding.tag}, after`, finding.sentence]),
		),
	);
}
