/* The HTML report: the page in page/, and then its data as gzipped JSON in base64, which no text
 * of the traced program can break out of. Each view has a block of its own, so that a browser
 * unpacks one process of a thousand. The last block has what they share. */
#include "render/html/html.h"
#include "render/common/gzip.h"
#include "render/common/words.h"
#include "render/html/parts.h"

extern const char gmt_page_source[];

struct page_writer {
	struct gmt_page page;
	struct gmt_out *out;
	struct gmt_out spool;
	size_t view_count;
};

static void open_block(struct page_writer *writer)
{
	gmt_gzip_open(&writer->spool);
	writer->page.json = (struct gmt_json){ .out = &writer->spool };
	gmt_json_open(&writer->page.json, NULL, '{');
}

static void close_block(struct page_writer *writer, const char *id)
{
	gmt_json_close(&writer->page.json, '}');
	gmt_out_raw(writer->out, "<script type=\"application/octet-stream\" id=\"");
	gmt_out_raw(writer->out, id);
	gmt_out_raw(writer->out, "\">");
	gmt_gzip_close(&writer->spool, writer->out, GMT_GZIP_BASE64);
	gmt_out_raw(writer->out, "</script>\n");
}

static void close_view(struct page_writer *writer)
{
	close_block(writer, gmt_arena_printf(writer->page.arena, "data-%zu", writer->view_count++));
}

static void write_processes(struct page_writer *writer, const struct gmt_job *job)
{
	GMT_EACH(member, job->members) {
		open_block(writer);
		gmt_html_process(&writer->page, member);
		close_view(writer);
	}
}

static void list_processes(struct gmt_page *page, const struct gmt_job *job, const char *side)
{
	GMT_EACH(member, job->members) {
		const struct gmt_finding *first = member->verdict.findings.items;
		bool is_bad = member->verdict.findings.count && gmt_finding_is_bad(first);
		gmt_json_open(&page->json, NULL, '{');
		gmt_html_text(page, "name", member->name);
		gmt_json_text(&page->json, "side", side);
		gmt_json_text(&page->json, "tag", is_bad ? gmt_words_tag(first) : NULL);
		gmt_html_sum(page, &member->sum);
		gmt_json_close(&page->json, '}');
	}
}

static void write_places(struct gmt_page *page)
{
	struct gmt_json *json = &page->json;
	struct gmt_calls *calls = &page->calls;
	gmt_json_open(json, "places", '[');
	GMT_EACH(place, calls->places) {
		const struct gmt_location *location = place->location;
		gmt_json_open(json, NULL, '[');
		gmt_html_text(page, NULL, gmt_blame_text(page->arena, place->snapshot, location));
		gmt_json_number(json, NULL, gmt_calls_text(calls, location->function));
		gmt_json_number(json, NULL, gmt_calls_text(calls, location->file));
		gmt_json_number(json, NULL, location->line);
		gmt_json_number(json, NULL, gmt_calls_text(calls, location->module));
		gmt_json_number(json, NULL, gmt_html_is_own(place));
		gmt_json_close(json, ']');
	}
	gmt_json_close(json, ']');
}

/* A caller is given by how far back it is, which is mostly 1 and so packs well. */
static void write_calls(struct gmt_page *page)
{
	struct gmt_json *json = &page->json;
	const struct gmt_calls *calls = &page->calls;
	gmt_json_open(json, "callPlaces", '[');
	GMT_EACH(call, calls->calls)
		gmt_json_number(json, NULL, call->place);
	gmt_json_close(json, ']');
	gmt_json_open(json, "callerDistances", '[');
	for (size_t i = 0; i < calls->calls.count; i++) {
		uint32_t caller = calls->calls.items[i].caller;
		gmt_json_number(json, NULL, caller == GMT_NONE ? i + 1 : i - caller);
	}
	gmt_json_close(json, ']');
}

static void write_shared(struct page_writer *writer, const struct gmt_rendering *rendering)
{
	struct gmt_page *page = &writer->page;
	struct gmt_json *json = &page->json;
	const struct gmt_job *job = rendering->job;
	open_block(writer);
	gmt_json_open(json, "views", '[');
	if (rendering->earlier_job) {
		gmt_json_open(json, NULL, '{');
		gmt_json_text(json, "name", "what changed");
		gmt_json_close(json, '}');
		list_processes(page, rendering->earlier_job, "before");
	}
	list_processes(page, job, rendering->earlier_job ? "after" : NULL);
	gmt_json_close(json, ']');
	gmt_html_verdict(page, job, writer->view_count - job->members.count);

	write_places(page);
	write_calls(page);
	gmt_html_sources(page);
	gmt_json_open(json, "texts", '[');
	GMT_EACH(text, page->calls.texts)
		gmt_json_text(json, NULL, *text);
	gmt_json_close(json, ']');
	close_block(writer, "data-shared");
}

static void write_page(const struct gmt_rendering *rendering, const struct gmt_diff *diff)
{
	struct page_writer writer = {
		.page = { .arena = rendering->arena, .calls.arena = rendering->arena },
		.out = rendering->out,
	};
	const char *end = strstr(gmt_page_source, "</body>");
	gmt_out_bytes(writer.out, gmt_page_source, (size_t)(end - gmt_page_source));
	if (diff) {
		open_block(&writer);
		gmt_html_changes(&writer.page, diff);
		close_view(&writer);
		write_processes(&writer, rendering->earlier_job);
	}
	write_processes(&writer, rendering->job);
	write_shared(&writer, rendering);
	gmt_out_raw(writer.out, end);
}

void gmt_render_html(const struct gmt_rendering *rendering)
{
	write_page(rendering, NULL);
}

void gmt_render_diff_html(const struct gmt_rendering *rendering, const struct gmt_diff *diff)
{
	write_page(rendering, diff);
}
