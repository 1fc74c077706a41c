#include "render/html/parts.h"

#include "render/common/plain.h"

void gmt_html_text(struct gmt_page *page, const char *key, const char *text)
{
	gmt_json_text(&page->json, key, text ? gmt_plain(page->arena, text) : NULL);
}

void gmt_html_numbers(struct gmt_page *page, const char *key, const uint64_t *numbers, size_t count)
{
	gmt_json_open(&page->json, key, '[');
	for (size_t i = 0; i < count; i++)
		gmt_json_number(&page->json, NULL, numbers[i]);
	gmt_json_close(&page->json, ']');
}

void gmt_html_sum(struct gmt_page *page, const struct gmt_breakdown *sum)
{
	gmt_json_number(&page->json, "total", sum->total_bytes);
	gmt_json_number(&page->json, "live", sum->live_bytes);
	gmt_json_number(&page->json, "reserve", sum->reserve_bytes);
	gmt_json_number(&page->json, "context", sum->context_bytes);
	gmt_json_signed(&page->json, "unexplained", sum->unexplained_bytes);
}
