// Numbers in words, rounded as in the text report.

export const KIB = 1024;
const MIB = KIB * KIB;
const GIB = KIB * MIB;

function inUnits(value, unit, wholeFrom) {
	const tenths = Math.round(value * 10);
	return `${tenths >= wholeFrom * 10 ? Math.round(value) : (tenths / 10).toFixed(1)} ${unit}`;
}

export function size(bytes) {
	if (bytes < 0) return `-${size(-bytes)}`;
	if (bytes < KIB) return inUnits(bytes, "B", 0);
	if (bytes < 1000 * KIB) return inUnits(bytes / KIB, "KiB", 10);
	if (bytes < 9999 * MIB) return inUnits(bytes / MIB, "MiB", 10);
	return inUnits(bytes / GIB, "GiB", 1000);
}

export function signedSize(bytes) {
	return bytes > 0 ? `+${size(bytes)}` : size(bytes);
}

export function elapsed(ms) {
	const seconds = ms / 1000;
	if (seconds < 10) return `${seconds.toFixed(2)} s`;
	if (seconds < 120) return `${seconds.toFixed(1)} s`;
	if (seconds < 2 * 3600) return inUnits(seconds / 60, "min", 100);
	if (seconds < 2 * 86400) return inUnits(seconds / 3600, "h", 100);
	return inUnits(seconds / 86400, "days", 100);
}

export function counted(count, plural) {
	return `${count.toLocaleString("en")} ${count === 1 ? plural.slice(0, -1) : plural}`;
}

export function percent(part, whole) {
	const value = whole ? (100 * part) / whole : 0;
	return `${value.toFixed(value < 10 ? 1 : 0)}%`;
}
