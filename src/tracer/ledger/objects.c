#include "tracer/ledger/objects.h"

#include "tracer/core/fork.h"
#include "tracer/core/table.h"

enum { MAX_TREE_DEPTH = 8 };

struct object {
	uint64_t id;
	uint64_t parent;
	uint64_t bytes;
	struct gmt_gpu *gpu; /* for memory, set once it is counted */
	struct gmt_site_record *site;
	bool doomed;
};

static struct gmt_table objects;

static void remove_object(struct object *object)
{
	if (object->bytes && object->gpu)
		object->gpu->kernel_bytes -= object->bytes;
	if (object->site)
		gmt_site_free(object->site, object->bytes);
	gmt_table_remove(&objects, object, sizeof(*object));
}

static bool descends_from(const struct object *object, uint64_t id)
{
	for (size_t depth = 0; object && depth < MAX_TREE_DEPTH; depth++) {
		/* A client's handle is its own number. */
		if (object->id == id || object->parent == id ||
		    gmt_object_id((uint32_t)(object->id >> 32), (uint32_t)(object->id >> 32)) == id)
			return true;
		object = gmt_table_find(&objects, object->parent);
	}
	return false;
}

void gmt_objects_free(uint64_t id)
{
	struct object *freed = gmt_table_find(&objects, id);
	if (freed && freed->bytes)
		remove_object(freed);
	else if (freed) {
		for (struct object *object = NULL; (object = gmt_table_next(&objects, object));)
			object->doomed = descends_from(object, id);
		for (struct object *next = gmt_table_next(&objects, NULL); next;) {
			struct object *object = next;
			next = gmt_table_next(&objects, object);
			if (object->doomed)
				remove_object(object);
		}
	}
}

void gmt_objects_add(uint64_t id, uint64_t parent, uint64_t bytes)
{
	gmt_objects_free(id);
	struct object *object = gmt_table_add(&objects, id, sizeof(*object));
	if (object)
		*object = (struct object){ .id = id, .parent = parent, .bytes = bytes };
}

void gmt_objects_identify(uint64_t subdevice, struct gmt_gpu *gpu)
{
	struct object *object = gmt_table_find(&objects, subdevice);
	if (!object || object->bytes)
		return;
	object->gpu = gpu;
	struct object *device = gmt_table_find(&objects, object->parent);
	if (device && !device->bytes)
		device->gpu = gpu;
}

struct gmt_gpu *gmt_objects_gpu(uint64_t id, struct gmt_gpu *likely)
{
	const struct object *object = gmt_table_find(&objects, id);
	if (!object || !object->bytes || object->gpu)
		return NULL;
	struct object *parent = gmt_table_find(&objects, object->parent);
	if (!parent || parent->bytes)
		return likely;
	if (!parent->gpu)
		parent->gpu = likely;
	return parent->gpu;
}

void gmt_objects_assign(uint64_t id, struct gmt_gpu *gpu, struct gmt_site_record *site)
{
	struct object *object = gmt_table_find(&objects, id);
	object->gpu = gpu;
	object->site = site;
	gpu->facts.source = GMT_SOURCE_KERNEL;
	gpu->kernel_bytes += object->bytes;
	gpu->used = true;
	if (site)
		gmt_site_allocate(site, object->bytes);
}

bool gmt_objects_await_sites(void)
{
	for (struct object *object = NULL; (object = gmt_table_next(&objects, object));)
		if (object->bytes && !object->gpu)
			return true;
	return false;
}

GMT_AFTER_FORK(reset)
{
	objects = (struct gmt_table){ 0 };
}
