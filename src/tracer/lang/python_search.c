#include "tracer/lang/python_search.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tracer/core/thread.h"
#include "tracer/dump/triggers.h"
#include "tracer/lang/python.h"
#include "tracer/loader/dlsym.h"

#define AT(field) offsetof(struct api, field)

enum { METH_VARARGS = 1, FILE_INPUT = 257, GIL_WAIT_MS = 1500 };

struct method {
	const char *name;
	void *(*function)(void *self, void *arguments);
	int flags;
	const char *doc;
};

static struct api {
	int (*add_pending_call)(int (*function)(void *), void *argument);
	void *(*import)(const char *name);
	void *(*modules)(void);
	void *(*new_function)(struct method *method, void *self, void *module);
	void *(*call_method)(void *object, const char *name, const char *format, ...);
	void *(*call)(void *object, const char *format, ...);
	void *(*attribute)(void *object, const char *name);
	void *(*dict_item)(void *dict, const char *key);
	void *(*tuple_item)(void *tuple, ssize_t index);
	void *(*build)(const char *format, ...);
	void *(*new_bytes)(const char *bytes, ssize_t length);
	int (*compare_text)(void *text, const char *ascii);
	const char *(*utf8)(void *text);
	void *(*compile)(const char *source, const char *file, int start);
	void *(*evaluate)(void *code, void *globals, void *locals);
	int (*is_true)(void *object);
	void (*drop)(void *object);
	void *(*error_occurred)(void);
	int (*error_matches)(void *type);
	void (*clear_error)(void);
	void **exception_type;
	int (*holds_gil)(void);
	int (*take_gil)(void);
	void (*give_gil)(int state);
	void *(*save_thread)(void);
	void (*restore_thread)(void *thread);
} api;

static const struct gmt_import imports[] = {
	{ "Py_AddPendingCall", AT(add_pending_call) },
	{ "PyImport_ImportModule", AT(import) },
	{ "PyImport_GetModuleDict", AT(modules) },
	{ "PyCFunction_NewEx", AT(new_function) },
	{ "PyObject_CallMethod", AT(call_method) },
	{ "PyObject_CallFunction", AT(call) },
	{ "PyObject_GetAttrString", AT(attribute) },
	{ "PyDict_GetItemString", AT(dict_item) },
	{ "PyTuple_GetItem", AT(tuple_item) },
	{ "Py_BuildValue", AT(build) },
	{ "PyBytes_FromStringAndSize", AT(new_bytes) },
	{ "PyUnicode_CompareWithASCIIString", AT(compare_text) },
	{ "PyUnicode_AsUTF8", AT(utf8) },
	{ "Py_CompileString", AT(compile) },
	{ "PyEval_EvalCode", AT(evaluate) },
	{ "PyObject_IsTrue", AT(is_true) },
	{ "Py_DecRef", AT(drop) },
	{ "PyErr_Occurred", AT(error_occurred) },
	{ "PyErr_ExceptionMatches", AT(error_matches) },
	{ "PyErr_Clear", AT(clear_error) },
	{ "PyExc_Exception", AT(exception_type) },
	{ "PyGILState_Check", AT(holds_gil) },
	{ "PyGILState_Ensure", AT(take_gil) },
	{ "PyGILState_Release", AT(give_gil) },
	{ "PyEval_SaveThread", AT(save_thread) },
	{ "PyEval_RestoreThread", AT(restore_thread) },
};

static atomic_bool has_api;
static atomic_bool is_shutting_down;

static void *at_exit(void *self, void *arguments)
{
	(void)self;
	(void)arguments;
	gmt_trigger_exit(GMT_ENDING_EXIT, true);
	is_shutting_down = true;
	gmt_python_stop();
	return api.build("");
}

static void *on_collection(void *self, void *arguments)
{
	static _Atomic uint64_t collections;
	(void)self;
	void *phase = api.tuple_item(arguments, 0);
	if (!phase)
		return NULL;
	gmt_thread.collection = api.compare_text(phase, "start") == 0 ? ++collections : 0;
	return api.build("");
}

/* Calls `owner.name(function)`, unless an earlier step has failed. */
static void pass_function(void *owner, const char *name, struct method *method)
{
	void *function =
		owner && !api.error_occurred() ? api.new_function(method, NULL, NULL) : NULL;
	if (function)
		api.drop(api.call_method(owner, name, "O", function));
	api.drop(function);
}

static void register_at_exit(void)
{
	static struct method method = { "gpumemtrace_at_exit", at_exit, METH_VARARGS, NULL };
	void *module = api.import("atexit");
	pass_function(module, "register", &method);
	api.drop(module);
}

/* threading's own callbacks run just before atexit's, so this puts ours ahead of all that
 * frameworks have registered in the meantime. */
static void *register_again(void *self, void *arguments)
{
	(void)self;
	(void)arguments;
	register_at_exit();
	api.clear_error();
	return api.build("");
}

static int attach_now(void *unused)
{
	static struct method collection = { "gpumemtrace_on_collection", on_collection,
					    METH_VARARGS, NULL };
	static struct method again = { "gpumemtrace_register_again", register_again, METH_VARARGS,
				       NULL };
	(void)unused;
	register_at_exit();

	void *gc = api.error_occurred() ? NULL : api.import("gc");
	void *callbacks = gc ? api.attribute(gc, "callbacks") : NULL;
	pass_function(callbacks, "append", &collection);
	api.drop(callbacks);
	api.drop(gc);
	if (!api.error_occurred())
		pass_function(api.dict_item(api.modules(), "threading"), "_register_atexit",
			      &again);

	/* A KeyboardInterrupt that came in the middle is the program's. */
	if (api.error_occurred() && !api.error_matches(*api.exception_type))
		return -1;
	api.clear_error();
	return 0;
}

void gmt_interpreter_attach(void)
{
	if (!has_api && gmt_python_is_running())
		has_api = gmt_symbols_import(RTLD_DEFAULT, imports, GMT_LENGTH(imports), &api) == 0;
	if (has_api && gmt_python_is_running())
		api.add_pending_call(attach_now, NULL);
}

void *gmt_interpreter_release(void)
{
	return has_api && gmt_python_is_running() && api.holds_gil() ? api.save_thread() : NULL;
}

void gmt_interpreter_reacquire(void *released)
{
	if (released)
		api.restore_thread(released);
}

enum search_stage { SEARCHING, FINISHED, ABANDONED };

/* Whichever of the two threads is the later to let go frees it. */
struct search {
	_Atomic uint32_t stage;
	uint32_t seconds;
	const char *source;
	char *answer;
	size_t bytes;
	char blocks[];
};

static void run_search(struct search *search)
{
	void *builtins = api.import("builtins");
	void *globals = builtins ? api.build("{s:s,s:O}", "__name__", "gpumemtrace.holders",
					     "__builtins__", builtins)
				 : NULL;
	void *code = globals ? api.compile(search->source, "<gpumemtrace>", FILE_INPUT) : NULL;
	void *outcome = code ? api.evaluate(code, globals, globals) : NULL;
	void *find = outcome ? api.dict_item(globals, "find") : NULL;
	void *blocks = find ? api.new_bytes(search->blocks, (ssize_t)search->bytes) : NULL;
	void *answer = blocks ? api.call(find, "Od", blocks, (double)search->seconds) : NULL;
	const char *text = answer ? api.utf8(answer) : NULL;
	search->answer = text ? strdup(text) : NULL;
	api.clear_error();

	/* The functions and their globals are a cycle, which is not to be left for the collector.
	 */
	void *cleared = globals ? api.call_method(globals, "clear", NULL) : NULL;
	void *owned[] = { cleared, answer, blocks, outcome, code, globals, builtins };
	for (size_t i = 0; i < GMT_LENGTH(owned); i++)
		api.drop(owned[i]);
	api.clear_error();
}

/* Compiling the search could itself set off a collection, and free the garbage that it is to find.
 */
static void run_search_uncollected(struct search *search)
{
	void *gc = api.import("gc");
	void *enabled = gc ? api.call_method(gc, "isenabled", NULL) : NULL;
	if (enabled) {
		api.drop(api.call_method(gc, "disable", NULL));
		run_search(search);
		if (api.is_true(enabled))
			api.drop(api.call_method(gc, "enable", NULL));
	}
	api.drop(enabled);
	api.drop(gc);
	api.clear_error();
}

static void free_search(struct search *search)
{
	free(search->answer);
	free(search);
}

/* If the interpreter shuts down while this waits for the GIL, it ends as a daemon thread does. */
static void *search_thread(void *data)
{
	struct search *search = data;
	gmt_thread.is_ours = true;
	if (!is_shutting_down && gmt_python_is_running()) {
		int state = api.take_gil();
		if (search->stage == SEARCHING)
			run_search_uncollected(search);
		api.give_gil(state);
	}
	if (atomic_exchange(&search->stage, FINISHED) == ABANDONED)
		free_search(search);
	return NULL;
}

const char *gmt_interpreter_find(struct gmt_arena *arena, const char *source, const void *blocks,
				 size_t bytes, uint32_t seconds)
{
	pthread_t thread;
	struct search *search = has_api ? calloc(1, sizeof(*search) + bytes) : NULL;
	if (!search)
		return NULL;
	search->source = source;
	search->seconds = seconds;
	search->bytes = bytes;
	memcpy(search->blocks, blocks, bytes);
	if (pthread_create(&thread, NULL, search_thread, search) != 0) {
		free_search(search);
		return NULL;
	}
	pthread_detach(thread);

	uint64_t deadline = gmt_clock_ms() + (uint64_t)seconds * 1000 + GIL_WAIT_MS;
	while (search->stage == SEARCHING && gmt_clock_ms() < deadline)
		gmt_clock_sleep_ms(2);
	if (atomic_exchange(&search->stage, ABANDONED) == SEARCHING)
		return NULL;
	const char *answer = gmt_arena_copy(arena, search->answer);
	free_search(search);
	return answer;
}
