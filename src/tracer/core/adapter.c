#include "tracer/core/adapter.h"

static bool is_directly_in(const char *path, const char *folder)
{
	size_t length = (size_t)(gmt_basename(path) - path);
	return length >= strlen(folder) && gmt_starts_with(path + length - strlen(folder), folder);
}

bool gmt_adapter_lives_in(const struct gmt_adapter *adapter, const char *module_path)
{
	const char *file = gmt_basename(module_path);
	return (adapter->module_file || adapter->module_folder) && gmt_contains(file, ".so") &&
	       (!adapter->module_file || gmt_starts_with(file, adapter->module_file)) &&
	       (!adapter->module_folder || is_directly_in(module_path, adapter->module_folder));
}

const struct gmt_adapter *gmt_adapter_for(const char *module_path)
{
	const struct gmt_adapter *found = NULL;
	GMT_EACH_ADAPTER(row) {
		if (!gmt_adapter_sees_blocks(found) && gmt_adapter_lives_in(*row, module_path))
			found = *row;
	}
	return found;
}

void gmt_adapters_refresh(void)
{
	GMT_EACH_ADAPTER(row) {
		if ((*row)->refresh)
			(*row)->refresh();
	}
}

void gmt_adapters_amend(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	GMT_EACH_ADAPTER(row) {
		if ((*row)->amend)
			(*row)->amend(arena, snapshot);
	}
}
