#include "tracer/lang/python_search.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "tracer/core/spawn.h"
#include "tracer/lang/cpython.h"
#include "tracer/lang/python.h"
#include "tracer/lang/python_gc.h"

enum { FILE_INPUT = 257, MARSHAL_VERSION = 4 };
enum { GIL_WAIT_MS = 1500, GIVE_WAY_NS = 100000, POLITE_MS = 250, TURN_BYTES = 3000 };
enum search_stage { SEARCHING, FINISHED, ABANDONED };

/* Whichever of the two threads is the later to let go frees it. */
struct search {
	struct gmt_task task;
	_Atomic uint32_t stage;
	uint32_t seconds;
	const char *source;
	const char *function;
	char *answer;
	size_t bytes;
	char blocks[];
};

/* Compiling takes as long as most searches. It is kept as bytes, which outlast an interpreter. */
struct compiled {
	struct compiled *next;
	const char *piece;
	ssize_t length;
	char bytes[];
};
static struct compiled *_Atomic compiled_pieces;

/* PyObject and PyListObject, in a build that is known. */
struct object {
	ssize_t references;
	const void *type;
};
struct list {
	struct object head;
	ssize_t length;
	struct object **items;
};

static void give_way(void)
{
	void *thread = gmt_py.PyEval_SaveThread();
	nanosleep(&(struct timespec){ .tv_nsec = GIVE_WAY_NS }, NULL);
	gmt_py.PyEval_RestoreThread(thread);
}

static void keep(const char *piece, void *code)
{
	char *bytes;
	ssize_t length;
	void *marshalled = gmt_py.PyMarshal_WriteObjectToString(code, MARSHAL_VERSION);
	struct compiled *kept =
		marshalled && gmt_py.PyBytes_AsStringAndSize(marshalled, &bytes, &length) == 0
			? malloc(sizeof(*kept) + (size_t)length)
			: NULL;
	if (kept) {
		*kept = (struct compiled){ compiled_pieces, piece, length };
		memcpy(kept->bytes, bytes, (size_t)length);
		compiled_pieces = kept;
	}
	gmt_py.Py_DecRef(marshalled);
	gmt_py.PyErr_Clear();
}

static void *code_of(const char *head, const char *piece, size_t length)
{
	for (const struct compiled *kept = compiled_pieces; kept; kept = kept->next)
		if (kept->piece == piece)
			return gmt_py.PyMarshal_ReadObjectFromString(kept->bytes, kept->length);

	char *text = calloc(1, strlen(head) + length + 1);
	if (!text)
		return NULL;
	memcpy(stpcpy(text, head), piece, length);
	void *code = gmt_py.Py_CompileString(text, "<gpumemtrace>", FILE_INPUT);
	free(text);
	if (code)
		keep(piece, code);
	return code;
}

static bool run_piece(const char *head, const char *piece, size_t length, void *globals)
{
	void *code = code_of(head, piece, length);
	void *outcome = code ? gmt_py.PyEval_EvalCode(code, globals, globals) : NULL;
	gmt_py.Py_DecRef(outcome);
	gmt_py.Py_DecRef(code);
	return outcome != NULL;
}

/* A form feed comes before each module, and two blank lines before each definition. */
static size_t piece_length(const char *source)
{
	size_t length = strcspn(source, "\f");
	const char *gap = memmem(source, length, "\n\n\n", 3);
	return gap ? (size_t)(gap - source) + 1 : length;
}

/* Nothing can interrupt the compiler, so it is given pieces. A program that is slow to hand the
 * GIL back is not offered it for long. */
static bool run_source(const char *source, void *globals)
{
	const char *head = "";
	size_t turn_bytes = 0;
	for (uint64_t since_ms = gmt_clock_ms(); *source; source += strspn(source, "\f\n")) {
		size_t length = piece_length(source);
		turn_bytes += length;
		if (turn_bytes > TURN_BYTES && gmt_clock_ms() - since_ms < POLITE_MS) {
			give_way();
			turn_bytes = length;
		}
		if (!run_piece(head, source, length, globals))
			return false;
		head = "from __future__ import annotations\n";
		source += length;
	}
	return true;
}

/* tracked_objects() of python/holders/garbage.py, in about a third of its time. */
static void *tracked_objects(void *get_objects, void *arguments)
{
	struct list *list = gmt_py.PyObject_CallFunction(get_objects, "O", arguments);
	if (!list)
		return NULL;
	const void *tuple_type = ((const struct object *)arguments)->type;
	ssize_t kept = 0;
	for (ssize_t i = 0; i < list->length; i++) {
		if (list->items[i]->type == tuple_type)
			gmt_py.Py_DecRef(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->length = kept;
	return list;
}

static void replace_tracked_objects(void *globals)
{
	static struct gmt_py_method method = { "tracked_objects", tracked_objects, GMT_PY_VARARGS,
					       NULL };
	void *gc = gmt_python_is_known() ? gmt_py.PyDict_GetItemString(globals, "gc") : NULL;
	struct object *get_objects = gc ? gmt_py.PyObject_GetAttrString(gc, "get_objects") : NULL;
	struct object *ours =
		get_objects ? gmt_py.PyCFunction_NewEx(&method, get_objects, NULL) : NULL;
	/* A stand-in of the program's may return something other than a new list. */
	if (ours && ours->type == get_objects->type)
		gmt_py.Py_DecRef(gmt_py.PyObject_CallMethod(globals, "__setitem__", "sO",
							    method.name, ours));
	gmt_py.Py_DecRef(ours);
	gmt_py.Py_DecRef(get_objects);
	gmt_py.PyErr_Clear();
}

static void run_search(struct search *search)
{
	void *builtins = gmt_py.PyImport_ImportModule("builtins");
	void *globals =
		builtins ? gmt_py.Py_BuildValue("{s:s,s:O}", "__name__", "gpumemtrace.holders",
						"__builtins__", builtins)
			 : NULL;
	void *find = globals && run_source(search->source, globals)
			     ? gmt_py.PyDict_GetItemString(globals, search->function)
			     : NULL;
	if (find)
		replace_tracked_objects(globals);
	void *blocks =
		find ? gmt_py.PyBytes_FromStringAndSize(search->blocks, (ssize_t)search->bytes)
		     : NULL;
	void *answer =
		blocks ? gmt_py.PyObject_CallFunction(find, "Od", blocks, (double)search->seconds)
		       : NULL;
	const char *text = answer ? gmt_py.PyUnicode_AsUTF8(answer) : NULL;
	search->answer = text ? strdup(text) : NULL;
	gmt_py.PyErr_Clear();

	/* The functions and their globals are a cycle, which is not to be left for the collector.
	 */
	void *cleared = globals ? gmt_py.PyObject_CallMethod(globals, "clear", NULL) : NULL;
	void *owned[] = { cleared, answer, blocks, globals, builtins };
	for (size_t i = 0; i < GMT_LENGTH(owned); i++)
		gmt_py.Py_DecRef(owned[i]);
	gmt_py.PyErr_Clear();
}

/* Compiling the search could itself set off a collection, and free the garbage that it is to find.
 */
static void run_search_uncollected(struct search *search)
{
	bool is_deferred = gmt_python_gc_defer();
	run_search(search);
	if (is_deferred)
		gmt_python_gc_resume();
}

static void free_search(struct search *search)
{
	free(search->answer);
	free(search);
}

/* If the interpreter shuts down while this waits for the GIL, it ends as a daemon thread does. */
static void search_thread(struct gmt_task *task)
{
	struct search *search = (struct search *)task;
	if (gmt_python_can_be_entered()) {
		int state = gmt_py.PyGILState_Ensure();
		if (search->stage == SEARCHING)
			run_search_uncollected(search);
		gmt_py.PyGILState_Release(state);
	}
	if (atomic_exchange(&search->stage, FINISHED) == ABANDONED)
		free_search(search);
}

const char *gmt_python_search(struct gmt_arena *arena, const char *source, const char *function,
			      const void *blocks, size_t bytes, uint32_t seconds)
{
	struct search *search = gmt_python_is_present() ? calloc(1, sizeof(*search) + bytes) : NULL;
	if (!search)
		return NULL;
	search->task.run = search_thread;
	search->source = source;
	search->function = function;
	search->seconds = seconds;
	search->bytes = bytes;
	memcpy(search->blocks, blocks, bytes);
	if (!gmt_spawn(&search->task)) {
		free_search(search);
		return NULL;
	}

	uint64_t deadline = gmt_clock_ms() + (uint64_t)seconds * 1000 + GIL_WAIT_MS;
	while (search->stage == SEARCHING && gmt_clock_ms() < deadline)
		gmt_clock_sleep_ms(2);
	if (atomic_exchange(&search->stage, ABANDONED) == SEARCHING)
		return NULL;
	const char *answer = gmt_arena_copy(arena, search->answer);
	free_search(search);
	return answer;
}
