// Building the page. Text only ever becomes text nodes and attribute values, never markup.

export function byId(id) {
	return document.getElementById(id);
}

// Replaces the node's children. Lists are flattened, and whatever is falsy is left out.
export function fill(node, ...children) {
	node.replaceChildren();
	for (const child of children.flat(Infinity)) if (child) node.append(child);
	return node;
}

function equip(node, attributes, children) {
	for (const [name, value] of Object.entries(attributes)) {
		if (typeof value === "function") node.addEventListener(name, value);
		else node.setAttribute(name, value);
	}
	return fill(node, children);
}

// An attribute whose value is a function is a listener for the event of that name.
export function html(tag, attributes = {}, ...children) {
	return equip(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
	return equip(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function hint(text) {
	return html("p", { class: "hint" }, text);
}

export function swatch(tint) {
	return html("span", { class: `swatch ${tint}` });
}

// Entries are [tint, name, figure], where the figure may be missing.
export function legend(entries) {
	const item = ([tint, name, figure]) =>
		html("span", {}, swatch(tint), `${name} `, figure && html("b", {}, figure));
	return html("p", { class: "legend" }, entries.filter(Boolean).map(item));
}

export function definitions(pairs) {
	const rows = pairs
		.filter((pair) => pair?.[1])
		.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]);
	return rows.length > 0 && html("dl", {}, rows);
}

export function showTooltip(text, x, y) {
	const tooltip = byId("tooltip");
	tooltip.textContent = text;
	tooltip.hidden = false;
	tooltip.style.left = "0";
	const { width, height } = tooltip.getBoundingClientRect();
	tooltip.style.left = `${Math.max(4, Math.min(x + 12, innerWidth - width - 20))}px`;
	tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : y - height - 30}px`;
}

export function hideTooltip() {
	byId("tooltip").hidden = true;
}

// Listeners that explain an element, to the pointer and to the keyboard. `describe` gets how far
// across the element the pointer is, from 0 to 1, or nothing for the keyboard.
export function explained(describe) {
	return {
		pointermove(event) {
			const box = event.currentTarget.getBoundingClientRect();
			showTooltip(describe((event.clientX - box.left) / box.width), event.clientX, event.clientY);
		},
		focus({ currentTarget }) {
			const box = currentTarget.getBoundingClientRect();
			if (currentTarget.matches(":focus-visible"))
				showTooltip(describe(), box.left, box.bottom - 12);
		},
		pointerleave: hideTooltip,
		blur: hideTooltip,
	};
}

// Makes a group of buttons one stop for Tab. `neighbour` gives the button that a key leads to.
export function moveWithKeys(group, neighbour) {
	group.onkeydown = (event) => {
		const next = neighbour(event.target, event.key);
		if (event.key.startsWith("Arrow")) event.preventDefault();
		if (!next) return;
		for (const stop of group.querySelectorAll('[tabindex="0"]')) stop.tabIndex = -1;
		next.tabIndex = 0;
		next.focus();
	};
	return group;
}
