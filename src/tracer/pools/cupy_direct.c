/* The pool's own classes are final, so Cython calls their methods past any table. But an array
 * comes from MemoryPool.malloc as a Python method, and goes when its PooledMemory does. Each of
 * those asks for hooks once, just before it changes the pool, and again if the pool has to grow. */
#include "tracer/pools/cupy_direct.h"

#include "tracer/core/thread.h"
#include "tracer/lang/cpython.h"
#include "tracer/lang/python_callbacks.h"
#include "tracer/pools/record.h"

/* Words from the start of an object. Each is checked before it is relied on. */
enum { TYPE = 1, MEMORY_ADDRESS = 2, POINTER_ADDRESS = 3, TYPE_DEALLOC = 6, MODULE_SLOTS = 9 };
/* Numbers of the stable ABI. */
enum { MOD_EXEC = 2, TP_DEALLOC = 52, TP_METHODS = 64, TP_FINALIZE = 80 };

typedef void *method_fn(void *self, void *const *arguments, ssize_t positional, void *names);

/* The thread's innermost wrapped call. A finalizer or an allocator may make another inside it. */
static __thread struct call {
	enum { HOOKED, ALLOCATING, FREEING, UNHOOKED } stage;
	uint64_t freed_address;
} call __attribute__((tls_model("initial-exec")));

static const struct gmt_adapter *cupy;
static uint64_t unit_bytes;
static int (*real_exec)(void *module);
/* tests/benchmarks/switch.py finds these, and their wrappers, by name. */
static method_fn *real_pool_malloc;
static void (*real_pooled_dealloc)(void *memory);
static method_fn *real_pooled_free;

static uintptr_t word_of(const void *object, size_t index)
{
	return ((const uintptr_t *)object)[index];
}

/* Uses up the reference. */
static uint64_t take_number(void *object)
{
	uint64_t number = object ? gmt_py.PyLong_AsUnsignedLongLongMask(object) : 0;
	gmt_py.Py_DecRef(object);
	return gmt_py.PyErr_Occurred() ? 0 : number;
}

static void *loaded(const char *name)
{
	return gmt_py.PyDict_GetItemString(gmt_py.PyImport_GetModuleDict(), name);
}

/* The census needs the GIL. */
void gmt_cupy_failed(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes)
{
	void *released = gmt_python_release();
	gmt_pool_failed(adapter, ordinal, bytes);
	gmt_python_reacquire(released);
}

GMT_NOINLINE static uint32_t current_ordinal(void)
{
	void *module = loaded("cupy.cuda.device");
	uint64_t ordinal = take_number(
		module ? gmt_py.PyObject_CallMethod(module, "get_device_id", NULL) : NULL);
	gmt_py.PyErr_Clear();
	return (uint32_t)ordinal;
}

GMT_NOINLINE static void report_refusal(uint64_t bytes)
{
	void *type, *error, *traceback;
	gmt_py.PyErr_Fetch(&type, &error, &traceback);
	gmt_cupy_failed(cupy, current_ordinal(), bytes);
	gmt_py.PyErr_Restore(type, error, traceback);
}

static void *pool_malloc(void *pool, void *const *arguments, ssize_t positional, void *names)
{
	/* Reading any other size could run the program's code a second time. */
	bool is_plain = positional == 1 && !names &&
			word_of(arguments[0], TYPE) == (uintptr_t)gmt_py.PyLong_Type;
	struct call outer = call;
	call.stage = is_plain ? ALLOCATING : HOOKED;
	void *pointer = real_pool_malloc(pool, arguments, positional, names);
	bool is_ours = call.stage == UNHOOKED;
	call = outer;
	if (!is_ours)
		return pointer;

	uint64_t bytes = gmt_py.PyLong_AsUnsignedLongLongMask(arguments[0]);
	bytes = (bytes + unit_bytes - 1) & -unit_bytes;
	if (pointer && word_of(pointer, POINTER_ADDRESS))
		gmt_pool_carved(cupy, word_of(pointer, POINTER_ADDRESS), bytes);
	else if (bytes)
		report_refusal(bytes);
	return pointer;
}

static struct call begin_free(const void *memory)
{
	struct call outer = call;
	uint64_t address = word_of(memory, MEMORY_ADDRESS);
	call = (struct call){ address ? FREEING : HOOKED, address };
	return outer;
}

static void pooled_dealloc(void *memory)
{
	struct call outer = begin_free(memory);
	real_pooled_dealloc(memory);
	call = outer;
}

/* Unwrapped, its question could be taken for that of a call around it. */
static void *pooled_free(void *memory, void *const *arguments, ssize_t positional, void *names)
{
	struct call outer = begin_free(memory);
	void *result = real_pooled_free(memory, arguments, positional, names);
	call = outer;
	return result;
}

int gmt_cupy_direct_has_hooks(int (*has_own)(int skip_dispatch))
{
	struct call asking = call;
	if (asking.stage != ALLOCATING && asking.stage != FREEING)
		return 1;
	call.stage = HOOKED;
	int answer = has_own(0);
	if (answer)
		return answer;
	call.stage = UNHOOKED;
	if (asking.stage == FREEING)
		gmt_pool_freed(cupy, asking.freed_address);
	return 0;
}

/* The order of the questions is known only from these releases' source. */
static bool is_known_version(void)
{
	void *module = loaded("cupy._version");
	void *version = module ? gmt_py.PyObject_GetAttrString(module, "__version__") : NULL;
	const char *text = version ? gmt_py.PyUnicode_AsUTF8(version) : NULL;
	bool is_known = gmt_starts_with(text, "13.") || gmt_starts_with(text, "14.");
	gmt_py.Py_DecRef(version);
	return is_known;
}

/* Tries the layout on objects that own no memory. */
static bool has_known_layout(void *module)
{
	enum { ADDRESS = 0x7654000, OFFSET = 0x321 };
	void *memory = gmt_py.PyObject_CallMethod(module, "BaseMemory", NULL);
	void *address = memory ? gmt_py.Py_BuildValue("i", ADDRESS) : NULL;
	void *pointer =
		address && gmt_py.PyObject_SetAttrString(memory, "ptr", address) == 0
			? gmt_py.PyObject_CallMethod(module, "MemoryPointer", "Oi", memory, OFFSET)
			: NULL;
	bool is_known = pointer && word_of(memory, MEMORY_ADDRESS) == ADDRESS &&
			word_of(pointer, POINTER_ADDRESS) == ADDRESS + OFFSET;
	gmt_py.Py_DecRef(pointer);
	gmt_py.Py_DecRef(address);
	gmt_py.Py_DecRef(memory);
	return is_known;
}

static struct gmt_py_method *method_of(void *type, const char *name)
{
	/* Before Python 3.10 this fails for a static type. */
	struct gmt_py_method *method = gmt_py.PyType_GetSlot(type, TP_METHODS);
	for (; method && method->name; method++)
		if (gmt_same_text(method->name, name))
			return method->flags == (GMT_PY_FASTCALL | GMT_PY_KEYWORDS) ? method : NULL;
	return NULL;
}

static void wrap_methods(void *pool, void *pooled)
{
	struct gmt_py_method *allocates = method_of(pool, "malloc");
	struct gmt_py_method *frees = allocates ? method_of(pooled, "free") : NULL;
	void **dealloc = (void **)pooled + TYPE_DEALLOC;
	/* Cython calls a finalizer only if it finds its own function in that slot. */
	if (!frees || gmt_py.PyType_GetSlot(pooled, TP_DEALLOC) != *dealloc ||
	    gmt_py.PyType_GetSlot(pooled, TP_FINALIZE))
		return;
	real_pool_malloc = allocates->function;
	real_pooled_free = frees->function;
	real_pooled_dealloc = *dealloc;
	allocates->function = pool_malloc;
	frees->function = pooled_free;
	*dealloc = pooled_dealloc;
}

static void wrap_module(void *module)
{
	if (!is_known_version() || !has_known_layout(module))
		return;
	unit_bytes = take_number(gmt_py.PyObject_CallMethod(module, "_round_size", "i", 1));
	void *pool = __builtin_popcountll(unit_bytes) == 1
			     ? gmt_py.PyObject_GetAttrString(module, "MemoryPool")
			     : NULL;
	void *pooled = pool ? gmt_py.PyObject_GetAttrString(module, "PooledMemory") : NULL;
	if (pooled)
		wrap_methods(pool, pooled);
	gmt_py.Py_DecRef(pooled);
	gmt_py.Py_DecRef(pool);
}

/* No later, since a method's hash is that of its function, and the program could have kept one. */
static int exec_module(void *module)
{
	int result = real_exec(module);
	if (result == 0 && !real_pool_malloc) {
		wrap_module(module);
		gmt_py.PyErr_Clear();
	}
	return result;
}

void gmt_cupy_direct_start(void *definition, const struct gmt_adapter *adapter)
{
	/* A build without the GIL has the type elsewhere. */
	if (real_exec || word_of(definition, TYPE) != (uintptr_t)gmt_py.PyModuleDef_Type)
		return;
	cupy = adapter;
	struct module_slot {
		int number;
		void *function;
	} *slot = (struct module_slot *)word_of(definition, MODULE_SLOTS);
	while (slot && slot->number && slot->number != MOD_EXEC)
		slot++;
	if (slot && slot->number) {
		real_exec = slot->function;
		slot->function = exec_module;
	}
}
