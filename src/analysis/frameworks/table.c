#include "analysis/frameworks/table.h"

const struct gmt_framework *const gmt_frameworks[] = {
#define GMT_FRAMEWORK(id) &gmt_framework_##id,
#include "analysis/frameworks/frameworks.def"
	NULL,
};

const struct gmt_framework *gmt_framework_of(const struct gmt_pool *pool)
{
	static const struct gmt_framework unknown;
	for (size_t i = 0; pool && gmt_frameworks[i]; i++)
		if (gmt_same_text(gmt_frameworks[i]->pool, pool->name))
			return gmt_frameworks[i];
	return &unknown;
}

bool gmt_framework_owns(const char *path)
{
	const char *inside = strstr(path, "-packages/");
	for (size_t i = 0; inside && gmt_frameworks[i]; i++)
		if ((gmt_frameworks[i]->python_folder &&
		     strstr(inside, gmt_frameworks[i]->python_folder)) ||
		    gmt_any_of(gmt_contains, inside, gmt_frameworks[i]->python_libraries))
			return true;
	return false;
}

bool gmt_framework_has_native_file(const char *path)
{
	for (size_t i = 0; gmt_frameworks[i]; i++)
		if (gmt_any_of(gmt_contains, path, gmt_frameworks[i]->native_folders) ||
		    gmt_any_of(gmt_starts_with, gmt_basename(path),
			       gmt_frameworks[i]->native_files))
			return true;
	return false;
}

bool gmt_framework_has_native_function(const char *name)
{
	for (size_t i = 0; gmt_frameworks[i]; i++)
		if (gmt_any_of(gmt_starts_with, name, gmt_frameworks[i]->native_functions))
			return true;
	return false;
}
