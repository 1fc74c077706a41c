/* CuPy 13 and 14. Its pools call memory hooks, but only those that the calling thread has
 * registered. cupy.cuda.memory asks for them through two functions that it imports from the
 * capsules of cupy.cuda.memory_hook. We replace those just before it does, so every thread has our
 * hook, and the program never sees it among its own. Most arrays go past the hook, as cupy_direct.h
 * says. All of this runs with the GIL. */
#include <dlfcn.h>

#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/lang/cpython.h"
#include "tracer/ledger/holds.h"
#include "tracer/ledger/journal.h"
#include "tracer/pools/cupy_direct.h"
#include "tracer/pools/record.h"

#define HOOK_NAME "gpumemtrace"

/* In this form, Python makes no dict for a call. */
enum { TAKES_KEYWORDS = GMT_PY_FASTCALL | GMT_PY_KEYWORDS };

struct keywords {
	void *names; /* a tuple, or NULL */
	void *const *values;
};

/* A Cython capsule is named with its function's signature, which is our check of the version. */
static const char has_hooks_signature[] = "int (int __pyx_skip_dispatch)";
static const char get_hooks_signature[] = "PyObject *(int __pyx_skip_dispatch)";

static const struct gmt_adapter adapter;
static void *(*real_init)(void);
static int (*real_has_hooks)(int skip_dispatch);
static void *(*real_get_hooks)(int skip_dispatch);
static void *hook;
static void *only_our_hook;

enum argument { MEM_PTR, MEM_SIZE, DEVICE_ID, ARGUMENTS };
static const char *const argument_names[ARGUMENTS] = { "mem_ptr", "mem_size", "device_id" };
static void *argument_keys[ARGUMENTS];

/* Names are nearly always interned. */
static void *value_of(struct keywords keywords, enum argument which)
{
	ssize_t count = keywords.names ? gmt_py.PyTuple_Size(keywords.names) : 0;
	for (ssize_t i = 0; i < count; i++)
		if (gmt_py.PyTuple_GetItem(keywords.names, i) == argument_keys[which])
			return keywords.values[i];
	for (ssize_t i = 0; i < count; i++)
		if (gmt_py.PyUnicode_CompareWithASCIIString(
			    gmt_py.PyTuple_GetItem(keywords.names, i), argument_names[which]) == 0)
			return keywords.values[i];
	return NULL;
}

static uint64_t argument(struct keywords keywords, enum argument which)
{
	void *value = value_of(keywords, which);
	uint64_t number = value ? gmt_py.PyLong_AsUnsignedLongLongMask(value) : 0;
	if (number == UINT64_MAX)
		gmt_py.PyErr_Clear();
	return number;
}

static void before_segment(struct keywords keywords)
{
	(void)keywords;
	gmt_thread.filling = &adapter;
}

/* 0 for the default stream, and if CuPy will not say. */
static uint64_t current_stream(void)
{
	void *module =
		gmt_py.PyDict_GetItemString(gmt_py.PyImport_GetModuleDict(), "cupy.cuda.stream");
	void *stream =
		module ? gmt_py.PyObject_CallMethod(module, "get_current_stream", NULL) : NULL;
	void *handle = stream ? gmt_py.PyObject_GetAttrString(stream, "ptr") : NULL;
	uint64_t number = handle ? gmt_py.PyLong_AsUnsignedLongLongMask(handle) : 0;
	gmt_py.Py_DecRef(handle);
	gmt_py.Py_DecRef(stream);
	gmt_py.PyErr_Clear();
	return number;
}

/* Each stream has its own free lists. */
static void after_segment(struct keywords keywords)
{
	gmt_thread.filling = NULL;
	uint64_t address = argument(keywords, MEM_PTR);
	uint64_t stream = address ? current_stream() : 0;
	if (stream) {
		gmt_ledger_lock();
		gmt_holds_set_stream(address, stream);
		gmt_unlock();
	}
}

static void after_block(struct keywords keywords)
{
	uint64_t address = argument(keywords, MEM_PTR);
	uint64_t bytes = argument(keywords, MEM_SIZE);
	if (address)
		gmt_pool_carved(&adapter, address, bytes);
	else if (bytes)
		gmt_cupy_failed(&adapter, (uint32_t)argument(keywords, DEVICE_ID), bytes);
}

static void before_free(struct keywords keywords)
{
	gmt_pool_freed(&adapter, argument(keywords, MEM_PTR));
}

static void *call_handler(void *index, void *const *arguments, ssize_t positional, void *names);

static struct method {
	struct gmt_py_method definition;
	void (*handle)(struct keywords keywords);
} methods[] = {
	{ { "alloc_preprocess", call_handler, TAKES_KEYWORDS, NULL }, before_segment },
	{ { "alloc_postprocess", call_handler, TAKES_KEYWORDS, NULL }, after_segment },
	{ { "malloc_preprocess", call_handler, TAKES_KEYWORDS, NULL }, NULL },
	{ { "malloc_postprocess", call_handler, TAKES_KEYWORDS, NULL }, after_block },
	{ { "free_preprocess", call_handler, TAKES_KEYWORDS, NULL }, before_free },
	{ { "free_postprocess", call_handler, TAKES_KEYWORDS, NULL }, NULL },
};

static void *call_handler(void *index, void *const *arguments, ssize_t positional, void *names)
{
	const struct method *method = &methods[gmt_py.PyLong_AsUnsignedLongLongMask(index)];
	if (method->handle)
		method->handle((struct keywords){ names, names ? arguments + positional : NULL });
	gmt_py.Py_IncRef(gmt_py._Py_NoneStruct);
	return gmt_py._Py_NoneStruct;
}

static int has_hooks(int skip_dispatch)
{
	(void)skip_dispatch;
	return gmt_cupy_direct_has_hooks(real_has_hooks);
}

static void *get_hooks(int skip_dispatch)
{
	int has_own = real_has_hooks(skip_dispatch);
	if (!has_own) {
		gmt_py.Py_IncRef(only_our_hook);
		return only_our_hook;
	}
	void *own = has_own > 0 ? real_get_hooks(skip_dispatch) : NULL;
	void *all = own ? gmt_py.PyObject_CallMethod(own, "copy", NULL) : NULL;
	gmt_py.Py_DecRef(own);
	/* It is an OrderedDict, which does not show what PyDict_SetItem adds. */
	void *key = all ? gmt_py.Py_BuildValue("s", HOOK_NAME) : NULL;
	if (all && (!key || gmt_py.PyObject_SetItem(all, key, hook) != 0))
		gmt_py.PyErr_Clear();
	gmt_py.Py_DecRef(key);
	return all;
}

static bool make_hook(void *module)
{
	hook = gmt_py.PyObject_CallMethod(module, "MemoryHook", NULL);
	bool made = hook != NULL;
	for (size_t i = 0; made && i < ARGUMENTS; i++)
		made = (argument_keys[i] = gmt_py.PyUnicode_InternFromString(argument_names[i]));
	for (size_t i = 0; made && i < GMT_LENGTH(methods); i++) {
		void *index = gmt_py.Py_BuildValue("i", (int)i);
		void *function =
			index ? gmt_py.PyCFunction_NewEx(&methods[i].definition, index, NULL)
			      : NULL;
		made = function && gmt_py.PyObject_SetAttrString(hook, methods[i].definition.name,
								 function) == 0;
		gmt_py.Py_DecRef(function);
		gmt_py.Py_DecRef(index);
	}
	return made && (only_our_hook = gmt_py.Py_BuildValue("{s:O}", HOOK_NAME, hook));
}

static void replace_capsules(void)
{
	void *module = gmt_py.PyImport_ImportModule("cupy.cuda.memory_hook");
	void *capsules = module ? gmt_py.PyObject_GetAttrString(module, "__pyx_capi__") : NULL;
	void *has = capsules ? gmt_py.PyDict_GetItemString(capsules, "_has_memory_hooks") : NULL;
	void *get = capsules ? gmt_py.PyDict_GetItemString(capsules, "get_memory_hooks") : NULL;
	if (gmt_py.PyCapsule_IsValid(has, has_hooks_signature) &&
	    gmt_py.PyCapsule_IsValid(get, get_hooks_signature) && make_hook(module)) {
		real_has_hooks = gmt_py.PyCapsule_GetPointer(has, has_hooks_signature);
		real_get_hooks = gmt_py.PyCapsule_GetPointer(get, get_hooks_signature);
		gmt_py.PyCapsule_SetPointer(has, (void *)has_hooks);
		gmt_py.PyCapsule_SetPointer(get, (void *)get_hooks);
	}
	gmt_py.Py_DecRef(capsules);
	gmt_py.Py_DecRef(module);
	gmt_py.PyErr_Clear();
}

static void *init_module(void)
{
	if (!real_get_hooks && gmt_cpython_load())
		replace_capsules();
	if (!real_get_hooks)
		gmt_note("this version of CuPy is not supported, so its blocks are not traced");
	void *definition = real_init();
	if (definition && real_get_hooks)
		gmt_cupy_direct_start(definition, &adapter);
	return definition;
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

GMT_ADAPTER(adapter) = {
	.name = "cupy",
	.module_file = "memory.",
	.module_folder = "/cupy/cuda/",
	.kind = GMT_POOL_CACHE,
	.passes_async_through = true,
	.is_bypassed = is_bypassed,
	.entry_symbol = "PyInit_memory",
	.wrap_entry = wrap_entry,
};
