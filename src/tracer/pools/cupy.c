/* CuPy 13 and 14. Its pools call memory hooks, but only those that the calling thread has
 * registered. cupy.cuda.memory asks for them through two functions that it imports from the
 * capsules of cupy.cuda.memory_hook. We replace those just before it does, so every thread has our
 * hook, and the program never sees it among its own. All of this runs with the GIL. */
#include <dlfcn.h>

#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/loader/dlsym.h"
#include "tracer/pools/record.h"

#define AT(field) offsetof(struct api, field)
#define HOOK_NAME "gpumemtrace"

enum { TAKES_KEYWORDS = 3 };

static struct api {
	void *(*import)(const char *name);
	void *(*attribute)(void *object, const char *name);
	int (*set_attribute)(void *object, const char *name, void *value);
	void *(*call_method)(void *object, const char *name, const char *format, ...);
	void *(*new_function)(void *method, void *self, void *module);
	void *(*build)(const char *format, ...);
	void *(*dict_item)(void *dict, const char *key);
	int (*set_item)(void *mapping, void *key, void *value);
	unsigned long long (*number)(void *object);
	int (*is_capsule)(void *object, const char *name);
	void *(*capsule_pointer)(void *capsule, const char *name);
	int (*set_capsule_pointer)(void *capsule, void *pointer);
	void (*keep)(void *object);
	void (*drop)(void *object);
	void (*clear_error)(void);
	void *none;
} api;

static const struct gmt_import imports[] = {
	{ "PyImport_ImportModule", AT(import) },
	{ "PyObject_GetAttrString", AT(attribute) },
	{ "PyObject_SetAttrString", AT(set_attribute) },
	{ "PyObject_CallMethod", AT(call_method) },
	{ "PyCFunction_NewEx", AT(new_function) },
	{ "Py_BuildValue", AT(build) },
	{ "PyDict_GetItemString", AT(dict_item) },
	{ "PyObject_SetItem", AT(set_item) },
	{ "PyLong_AsUnsignedLongLongMask", AT(number) },
	{ "PyCapsule_IsValid", AT(is_capsule) },
	{ "PyCapsule_GetPointer", AT(capsule_pointer) },
	{ "PyCapsule_SetPointer", AT(set_capsule_pointer) },
	{ "Py_IncRef", AT(keep) },
	{ "Py_DecRef", AT(drop) },
	{ "PyErr_Clear", AT(clear_error) },
	{ "_Py_NoneStruct", AT(none) },
};

/* A Cython capsule is named with its function's signature, which is our check of the version. */
static const char has_hooks_signature[] = "int (int __pyx_skip_dispatch)";
static const char get_hooks_signature[] = "PyObject *(int __pyx_skip_dispatch)";

static void *(*real_init)(void);
static int (*real_has_hooks)(int skip_dispatch);
static void *(*real_get_hooks)(int skip_dispatch);
static void *hook;
static void *only_our_hook;

static uint64_t argument(void *keywords, const char *name)
{
	void *value = keywords ? api.dict_item(keywords, name) : NULL;
	uint64_t number = value ? api.number(value) : 0;
	if (number == UINT64_MAX)
		api.clear_error();
	return number;
}

static void before_segment(void *keywords)
{
	(void)keywords;
	gmt_thread.filling = &gmt_cupy_adapter;
}

static void after_segment(void *keywords)
{
	(void)keywords;
	gmt_thread.filling = NULL;
}

static void after_block(void *keywords)
{
	uint64_t address = argument(keywords, "mem_ptr");
	uint64_t bytes = argument(keywords, "mem_size");
	if (address)
		gmt_adapter_carved(&gmt_cupy_adapter, address, bytes);
	else if (bytes)
		gmt_adapter_failed((uint32_t)argument(keywords, "device_id"), bytes);
}

static void before_free(void *keywords)
{
	gmt_adapter_freed(&gmt_cupy_adapter, argument(keywords, "mem_ptr"));
}

static void *call_handler(void *index, void *arguments, void *keywords);

/* Each starts as a PyMethodDef does. */
static struct method {
	const char *name;
	void *(*function)(void *self, void *arguments, void *keywords);
	int flags;
	const char *doc;
	void (*handle)(void *keywords);
} methods[] = {
	{ "alloc_preprocess", call_handler, TAKES_KEYWORDS, NULL, before_segment },
	{ "alloc_postprocess", call_handler, TAKES_KEYWORDS, NULL, after_segment },
	{ "malloc_preprocess", call_handler, TAKES_KEYWORDS, NULL, NULL },
	{ "malloc_postprocess", call_handler, TAKES_KEYWORDS, NULL, after_block },
	{ "free_preprocess", call_handler, TAKES_KEYWORDS, NULL, before_free },
	{ "free_postprocess", call_handler, TAKES_KEYWORDS, NULL, NULL },
};

static void *call_handler(void *index, void *arguments, void *keywords)
{
	const struct method *method = &methods[api.number(index)];
	(void)arguments;
	if (method->handle)
		method->handle(keywords);
	api.keep(api.none);
	return api.none;
}

static int has_hooks(int skip_dispatch)
{
	(void)skip_dispatch;
	return 1;
}

static void *get_hooks(int skip_dispatch)
{
	int has_own = real_has_hooks(skip_dispatch);
	if (!has_own) {
		api.keep(only_our_hook);
		return only_our_hook;
	}
	void *own = has_own > 0 ? real_get_hooks(skip_dispatch) : NULL;
	void *all = own ? api.call_method(own, "copy", NULL) : NULL;
	api.drop(own);
	/* It is an OrderedDict, which does not show what PyDict_SetItem adds. */
	void *key = all ? api.build("s", HOOK_NAME) : NULL;
	if (all && (!key || api.set_item(all, key, hook) != 0))
		api.clear_error();
	api.drop(key);
	return all;
}

static bool make_hook(void *module)
{
	hook = api.call_method(module, "MemoryHook", NULL);
	bool made = hook != NULL;
	for (size_t i = 0; made && i < GMT_LENGTH(methods); i++) {
		void *index = api.build("i", (int)i);
		void *function = index ? api.new_function(&methods[i], index, NULL) : NULL;
		made = function && api.set_attribute(hook, methods[i].name, function) == 0;
		api.drop(function);
		api.drop(index);
	}
	return made && (only_our_hook = api.build("{s:O}", HOOK_NAME, hook));
}

static void replace_capsules(void)
{
	void *module = api.import("cupy.cuda.memory_hook");
	void *capsules = module ? api.attribute(module, "__pyx_capi__") : NULL;
	void *has = capsules ? api.dict_item(capsules, "_has_memory_hooks") : NULL;
	void *get = capsules ? api.dict_item(capsules, "get_memory_hooks") : NULL;
	if (api.is_capsule(has, has_hooks_signature) && api.is_capsule(get, get_hooks_signature) &&
	    make_hook(module)) {
		real_has_hooks = api.capsule_pointer(has, has_hooks_signature);
		real_get_hooks = api.capsule_pointer(get, get_hooks_signature);
		api.set_capsule_pointer(has, (void *)has_hooks);
		api.set_capsule_pointer(get, (void *)get_hooks);
	}
	api.drop(capsules);
	api.drop(module);
	api.clear_error();
}

static void *init_module(void)
{
	if (!real_get_hooks &&
	    gmt_symbols_import(RTLD_DEFAULT, imports, GMT_LENGTH(imports), &api) == 0)
		replace_capsules();
	if (!real_get_hooks)
		gmt_note("this version of CuPy is not one whose pools can be seen into");
	return real_init();
}

static void *wrap_entry(void *found)
{
	if (!real_init)
		real_init = found;
	return real_init == found ? (void *)init_module : found;
}

/* The hook says when a pool grows. Whatever else the module asks for is an array with no pool. */
static bool is_bypassed(void)
{
	return real_get_hooks != NULL;
}

const struct gmt_adapter gmt_cupy_adapter = {
	.name = "cupy",
	.module_file = "memory.",
	.module_folder = "/cupy/cuda/",
	.kind = GMT_POOL_CACHE,
	.passes_async_through = true,
	.is_bypassed = is_bypassed,
	.entry_symbol = "PyInit_memory",
	.wrap_entry = wrap_entry,
};
