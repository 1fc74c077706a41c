// Source lines and stacks.

import { fullName, placesOf } from "./data.js";
import { html } from "./dom.js";
import { counted } from "./words.js";

// The place's line and its neighbours, or false if the source was not to be had.
export function sourceLines(place, tint, around) {
	if (place?.source?.[place.line] === undefined) return false;
	const numbers = [];
	for (let number = place.line - around; number <= place.line + around; number++)
		if (number in place.source) numbers.push(number);
	const indents = numbers.map((number) => place.source[number].search(/\S/));
	const indent = Math.min(...indents.filter((column) => column >= 0));
	const row = (number) =>
		html(
			"div",
			{ class: number === place.line ? "here" : "" },
			html("span", {}, String(number)),
			place.source[number].slice(indent),
		);
	return html("div", { class: `code ${tint}` }, numbers.map(row));
}

function libraryFrames(places) {
	const row = (place) => html("li", { class: "library", title: fullName(place) }, place.label);
	if (places.length <= 2) return places.map(row);
	return html(
		"li",
		{},
		html(
			"details",
			places.some((place) => place.isMatch) ? { open: "" } : {},
			html("summary", {}, counted(places.length, "library frames")),
			html("ol", { class: "stack" }, places.map(row)),
		),
	);
}

// Innermost first, with the user's frames open and the runs between them folded.
export function stackList(call, blamed, tint) {
	const rows = [];
	let run = [];
	for (const place of placesOf(call)) {
		if (!place.isOwn) {
			run.push(place);
			continue;
		}
		const source = sourceLines(place, tint, place === blamed ? 3 : 0);
		rows.push(
			libraryFrames(run),
			html("li", {}, html("b", { title: fullName(place) }, place.label), source),
		);
		run = [];
	}
	return html("ol", { class: "stack" }, rows, libraryFrames(run));
}
