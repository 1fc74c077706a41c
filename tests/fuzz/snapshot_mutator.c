/* Random bytes seldom leave JSON valid, so most mutations change one value of the parsed file. */
#include "model/snapshot.h"
#include "own_json.h"
#include "target.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static unsigned state;

static size_t below(size_t count)
{
	return (size_t)rand_r(&state) % count;
}

static json_t *other_number(json_int_t number)
{
	const json_int_t edges[] = { 0, 1, 2, INT32_MAX, UINT32_MAX, INT64_MAX / 2 + 1, INT64_MAX };
	if (below(2))
		return json_integer(edges[below(GMT_LENGTH(edges))]);
	return json_integer(below(2) ? number ^ (json_int_t)1 << below(63) : number / 2);
}

/* A name is swapped for another of its kind. */
static json_t *other_text(const char *text)
{
	const char *const *const kinds[] = {
		gmt_trigger_names,   gmt_ending_names, gmt_kind_names,
		gmt_pool_kind_names, gmt_misuse_names, gmt_source_names
	};
	for (size_t i = 0; i < GMT_LENGTH(kinds); i++) {
		size_t count = 0;
		bool is_listed = false;
		for (; kinds[i][count]; count++)
			is_listed |= strcmp(kinds[i][count], text) == 0;
		if (is_listed && below(4))
			return json_string(kinds[i][below(count)]);
	}
	char changed[2000];
	size_t length = (size_t)snprintf(changed, sizeof(changed), "%.1000s", text);
	length = below(8) && length ? LLVMFuzzerMutate((uint8_t *)changed, length, sizeof(changed))
				    : 0;
	json_t *valid = json_stringn(changed, length);
	return valid ? valid : json_string("\x1b[2J\n</script>\"\\%s\xe2\x80\xa8");
}

static json_t *mutate(json_t *value);

static void mutate_array(json_t *array)
{
	size_t at = below(json_array_size(array));
	size_t choice = below(20);
	if (choice == 0)
		json_array_clear(array);
	else if (choice == 1)
		json_array_remove(array, at);
	else if (choice == 2)
		json_array_append_new(array, json_deep_copy(json_array_get(array, at)));
	else
		json_array_set_new(array, at, mutate(json_array_get(array, at)));
}

static void mutate_object(json_t *object)
{
	void *member = json_object_iter(object);
	for (size_t skip = below(json_object_size(object)); skip; skip--)
		member = json_object_iter_next(object, member);
	/* Sites have most of the fields that analysis reads. */
	if (json_object_get(object, "sites") && !below(3))
		member = json_object_iter_at(object, "sites");
	if (below(12))
		json_object_iter_set_new(object, member, mutate(json_object_iter_value(member)));
	else
		json_object_del(object, json_object_iter_key(member));
}

/* Returns a new reference. */
static json_t *mutate(json_t *value)
{
	if (json_is_integer(value))
		return other_number(json_integer_value(value));
	if (json_is_real(value))
		return json_real((const double[]){ 0, -1, 1e-300, 1e17, 1e300, -1e300 }[below(6)]);
	if (json_is_string(value))
		return other_text(json_string_value(value));
	if (json_array_size(value))
		mutate_array(value);
	else if (json_object_size(value))
		mutate_object(value);
	else
		return json_is_boolean(value) ? json_boolean(json_is_false(value))
					      : json_integer(0);
	return json_incref(value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	state = seed;
	struct json_memory readers = begin_own_json();
	json_t *root = below(5) ? json_loadb((const char *)data, size, 0, NULL) : NULL;
	for (size_t left = root ? 1 + below(4) : 0; left; left--)
		json_decref(mutate(root));
	size_t length = root ? json_dumpb(root, (char *)data, max_size, JSON_COMPACT)
			     : LLVMFuzzerMutate(data, size, max_size);
	json_decref(root);
	end_own_json(readers);
	return gmt_min(length, max_size);
}
