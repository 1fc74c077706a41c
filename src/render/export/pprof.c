/* pprof's profile.proto, gzipped. Its few messages hold only numbers, text and each other, which
 * takes less code to write here than a protobuf library would take to bundle. */
#include "analysis/common/rows.h"
#include "render/common/calls.h"
#include "render/common/gzip.h"
#include "render/common/holdings.h"
#include "render/common/words.h"
#include "render/export/export.h"

enum profile_field {
	SAMPLE_TYPE = 1,
	SAMPLE = 2,
	MAPPING = 3,
	LOCATION = 4,
	FUNCTION = 5,
	STRING = 6,
	TIME_NANOS = 9,
	DEFAULT_SAMPLE_TYPE = 14,
};

enum wire_type { VARINT = 0, SIZED = 2 };

enum { MAX_VARINT_BYTES = 10, MAPPING_ID = 1 };

/* Room for the largest: a sample with the deepest stack. */
struct message {
	size_t length;
	char bytes[2 * GMT_MAX_DEPTH * MAX_VARINT_BYTES];
};

struct profile {
	struct gmt_out out;
	struct gmt_calls calls;
};

static void put_varint(struct message *message, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		message->bytes[message->length++] = (char)(number | 0x80);
	message->bytes[message->length++] = (char)number;
}

static void put_number(struct message *message, unsigned field, uint64_t number)
{
	put_varint(message, field << 3 | VARINT);
	put_varint(message, number);
}

/* A message of two numbers, in the fields 1 and 2. */
static void put_pair(struct message *message, unsigned field, uint64_t first, uint64_t second)
{
	put_varint(message, field << 3 | SIZED);
	size_t length_at = message->length++;
	put_number(message, 1, first);
	put_number(message, 2, second);
	message->bytes[length_at] = (char)(message->length - length_at - 1);
}

static void write_sized(struct profile *profile, unsigned field, const char *bytes, size_t length)
{
	struct message head;
	head.length = 0;
	put_varint(&head, field << 3 | SIZED);
	put_varint(&head, length);
	gmt_out_bytes(&profile->out, head.bytes, head.length);
	gmt_out_bytes(&profile->out, bytes, length);
}

static void write_message(struct profile *profile, unsigned field, struct message *message)
{
	write_sized(profile, field, message->bytes, message->length);
	message->length = 0;
}

static void put_label(struct profile *profile, struct message *sample, const char *key,
		      const char *text)
{
	enum { LABEL = 3 };
	if (text && *text)
		put_pair(sample, LABEL, gmt_calls_text(&profile->calls, key),
			 gmt_calls_text(&profile->calls, text));
}

static void write_sample(struct profile *profile, const struct gmt_member *member,
			 const struct gmt_holding *holding)
{
	enum { LOCATION_ID = 1, VALUE = 2 };
	static const struct gmt_location nowhere = { .function = "(no stack)" };
	struct gmt_calls *calls = &profile->calls;
	const struct gmt_snapshot *snapshot = member->snapshot;
	struct message sample;
	sample.length = 0;
	uint32_t call = gmt_calls_stack(calls, snapshot, holding->stack);
	if (call == GMT_NONE)
		put_number(&sample, LOCATION_ID, gmt_calls_blame(calls, snapshot, &nowhere) + 1);
	for (size_t depth = 0; call != GMT_NONE && depth < GMT_MAX_DEPTH; depth++) {
		put_number(&sample, LOCATION_ID, calls->calls.items[call].place + 1);
		call = calls->calls.items[call].caller;
	}
	put_number(&sample, VALUE, holding->peak_count);
	put_number(&sample, VALUE, holding->peak_bytes);
	put_number(&sample, VALUE, holding->count);
	put_number(&sample, VALUE, holding->bytes);
	put_label(profile, &sample, "category", gmt_holding_category(holding));
	put_label(profile, &sample, "what", holding->what);
	if (holding->category == GMT_CATEGORY_LIVE) {
		put_label(profile, &sample, "role", gmt_role_names[holding->role]);
		put_label(profile, &sample, "module", gmt_site_module(holding->site));
	}
	put_label(profile, &sample, "process", member->name);
	put_label(profile, &sample, "device",
		  gmt_device_label(calls->arena, &snapshot->devices.items[holding->device]));
	put_label(profile, &sample, "finding",
		  holding->finding ? holding->finding->kind->name : NULL);
	write_message(profile, SAMPLE, &sample);
}

/* With no system name, pprof takes a name as it is, and does not strip <module> to nothing. */
static void write_place(struct profile *profile, const struct gmt_call_place *place, uint64_t id)
{
	enum { ID = 1, NAME = 2, FILE_NAME = 4, IN_MAPPING = 2, LINE = 4 };
	struct gmt_calls *calls = &profile->calls;
	const struct gmt_location *location = place->location;
	const char *name = location->function
				   ? location->function
				   : gmt_blame_text(calls->arena, place->snapshot, location);
	struct message message;
	message.length = 0;
	put_number(&message, ID, id);
	put_number(&message, NAME, gmt_calls_text(calls, name));
	put_number(&message, FILE_NAME,
		   gmt_calls_text(calls, location->file ? location->file : location->module));
	write_message(profile, FUNCTION, &message);
	put_number(&message, ID, id);
	put_number(&message, IN_MAPPING, MAPPING_ID);
	put_pair(&message, LINE, id, location->line);
	write_message(profile, LOCATION, &message);
}

/* The mapping tells pprof that names are complete, so that it looks for no binary. */
static void write_header(struct profile *profile, const struct gmt_job *job)
{
	enum { ID = 1, FILE_NAME = 5, HAS_FUNCTIONS = 7, HAS_INLINE_FRAMES = 10 };
	static const char *const types[] = { "peak_objects", "peak_space", "inuse_objects",
					     "inuse_space" };
	struct gmt_calls *calls = &profile->calls;
	double time = job->members.count ? job->members.items[0].snapshot->time : 0;
	struct message message;
	message.length = 0;
	for (size_t i = 0; i < GMT_LENGTH(types); i++)
		put_pair(&message, SAMPLE_TYPE, gmt_calls_text(calls, types[i]),
			 gmt_calls_text(calls, i % 2 ? "bytes" : "count"));
	put_number(&message, DEFAULT_SAMPLE_TYPE, gmt_calls_text(calls, "inuse_space"));
	if (time > 0 && time < 0x1p63 / 1e9)
		put_number(&message, TIME_NANOS, (uint64_t)(time * 1e9));
	gmt_out_bytes(&profile->out, message.bytes, message.length);

	message.length = 0;
	put_number(&message, ID, MAPPING_ID);
	put_number(&message, FILE_NAME, gmt_calls_text(calls, "GPU memory"));
	for (unsigned field = HAS_FUNCTIONS; field <= HAS_INLINE_FRAMES; field++)
		put_number(&message, field, true);
	write_message(profile, MAPPING, &message);
}

void gmt_render_pprof(const struct gmt_rendering *rendering)
{
	struct profile profile = { .calls.arena = rendering->arena };
	gmt_gzip_open(&profile.out);
	write_header(&profile, rendering->job);
	GMT_EACH(member, rendering->job->members) {
		struct gmt_holdings holdings = gmt_holdings(rendering->arena, member);
		GMT_EACH(holding, holdings) {
			if (holding->category != GMT_CATEGORY_UNCHARGED &&
			    (holding->bytes || holding->peak_bytes))
				write_sample(&profile, member, holding);
		}
	}
	for (size_t i = 0; i < profile.calls.places.count; i++)
		write_place(&profile, &profile.calls.places.items[i], i + 1);
	GMT_EACH(text, profile.calls.texts)
		write_sized(&profile, STRING, *text, strlen(*text));
	gmt_gzip_close(&profile.out, rendering->out, GMT_GZIP_BYTES);
}
