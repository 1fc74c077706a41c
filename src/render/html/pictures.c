/* The HTML report's data on what live memory is: the step of a peak or failure, and the tensors. */
#include "analysis/advice/budget.h"
#include "render/common/holdings.h"
#include "render/common/timeline.h"
#include "render/html/parts.h"

enum { MAX_CHANGES = 1 << 20 };

void gmt_html_roles(struct gmt_page *page, const char *key, const struct gmt_roles *roles)
{
	gmt_html_numbers(page, key, roles->bytes, GMT_ROLE_COUNT);
}

void gmt_html_failure(struct gmt_page *page, const struct gmt_snapshot *snapshot, uint32_t device)
{
	struct gmt_json *json = &page->json;
	const struct gmt_failure *failure = gmt_shown_failure(snapshot, device);
	if (!failure)
		return;
	struct gmt_budget budget = gmt_budget_of(snapshot, failure);
	gmt_json_open(json, "failure", '{');
	gmt_html_text(page, "place", gmt_blame_stack_text(page->arena, snapshot, failure->stack));
	gmt_json_number(json, "request", failure->request_bytes);
	gmt_json_number(json, "live", failure->live_bytes);
	gmt_json_number(json, "reserve", failure->reserve_bytes);
	gmt_json_number(json, "limit", budget.limit_bytes);
	/* What the GPU had left for the program's data. */
	gmt_json_number(json, "room",
			failure->device_read && !budget.is_limited ? budget.room_bytes : 0);
	gmt_json_close(json, '}');
}

static bool is_at_climax(const struct gmt_episode *episode, const struct gmt_life *life)
{
	return life->born <= episode->climax && (!life->freed || life->freed > episode->climax);
}

/* One stack of a backward pass makes gradients, which outlast the pass, and temporaries. */
static enum gmt_role role_of_life(const struct gmt_snapshot *snapshot,
				  const struct gmt_episode *episode,
				  const struct gmt_failure *failure, const struct gmt_life *life)
{
	struct gmt_site site = snapshot->sites.items[life->site];
	bool is_passing = life->freed && life->born >= episode->backward_first &&
			  life->freed <= episode->backward_last;
	for (size_t i = 0; failure && !life->freed && i < failure->sites.count; i++) {
		if (failure->sites.items[i].site == life->site) {
			struct gmt_roles roles =
				gmt_roles_at_failure(snapshot, failure, &failure->sites.items[i]);
			return gmt_roles_largest(&roles);
		}
	}
	site.peak_bytes = life->bytes;
	site.peak_passing_bytes = is_passing ? life->bytes : 0;
	struct gmt_roles roles = gmt_roles_at_peak(&site);
	return gmt_roles_largest(&roles);
}

static bool has_optimizer_step(const struct gmt_snapshot *snapshot,
			       const struct gmt_episode *episode)
{
	const struct gmt_life *largest = NULL;
	GMT_EACH(life, episode->lives) {
		if (life->born > episode->backward_last &&
		    (!largest || life->bytes > largest->bytes))
			largest = life;
	}
	enum gmt_phase phase =
		largest ? gmt_phase_at(snapshot, snapshot->sites.items[largest->site].stack)
			: GMT_PHASE_NONE;
	return phase == GMT_PHASE_OPTIMIZER || phase == GMT_PHASE_STATE;
}

static void write_episode(struct gmt_page *page, const struct gmt_snapshot *snapshot,
			  const struct gmt_episode *episode, const struct gmt_failure *failure)
{
	struct gmt_json *json = &page->json;
	struct gmt_roles roles = failure ? gmt_roles_of_failure(snapshot, failure)
					 : gmt_roles_of_device(snapshot, episode->device, true);
	gmt_json_open(json, "episode", '{');
	gmt_json_bool(json, "isOfFailure", failure);
	gmt_json_number(json, "changes", episode->changes);
	gmt_json_number(json, "climax", gmt_min(episode->climax, episode->changes));
	gmt_json_number(json, "backwardFirst", episode->backward_first);
	gmt_json_number(json, "backwardLast", episode->backward_last);
	gmt_json_bool(json, "hasOptimizerStep", has_optimizer_step(snapshot, episode));
	gmt_html_numbers(page, "highs", episode->live_highs.items, episode->live_highs.count);
	gmt_html_roles(page, "roles", &roles);
	gmt_json_open(json, "lives", '[');
	GMT_EACH(life, episode->lives) {
		enum gmt_role role = role_of_life(snapshot, episode, failure, life);
		const uint64_t row[] = { life->site, role, life->bytes, life->born, life->freed };
		gmt_html_numbers(page, NULL, row, GMT_LENGTH(row));
		if (is_at_climax(episode, life))
			roles.bytes[role] = gmt_excess(roles.bytes[role], life->bytes);
	}
	gmt_json_close(json, ']');
	gmt_timeline_cap(&roles, episode->steady_bytes);
	gmt_html_roles(page, "steady", &roles);
	gmt_json_close(json, '}');
}

void gmt_html_episode(struct gmt_page *page, const struct gmt_snapshot *snapshot, uint32_t device)
{
	const struct gmt_failure *failure = gmt_shown_failure(snapshot, device);
	GMT_EACH(episode, snapshot->episodes) {
		bool is_of_failure = failure && episode->failure_event == failure->event;
		/* The page has an array of its changes. */
		if (episode->device == device && episode->changes &&
		    episode->changes <= MAX_CHANGES && episode->live_highs.count &&
		    (is_of_failure || !episode->failure_event)) {
			write_episode(page, snapshot, episode, is_of_failure ? failure : NULL);
			return;
		}
	}
}

void gmt_html_tensors(struct gmt_page *page, const struct gmt_snapshot *snapshot)
{
	struct gmt_json *json = &page->json;
	gmt_json_open(json, "tensors", '[');
	GMT_EACH(tensor, snapshot->tensors) {
		gmt_json_open(json, NULL, '[');
		gmt_json_number(json, NULL, tensor->site);
		gmt_json_number(json, NULL, gmt_role_of_tensor(snapshot, tensor));
		gmt_json_number(json, NULL, tensor->bytes);
		gmt_json_number(json, NULL, gmt_calls_text(&page->calls, tensor->name));
		gmt_json_number(json, NULL, gmt_calls_text(&page->calls, tensor->dtype));
		gmt_html_numbers(page, NULL, tensor->shape.items, tensor->shape.count);
		gmt_json_close(json, ']');
	}
	gmt_json_close(json, ']');
}
