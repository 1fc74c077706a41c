#include "tracer/lang/python_callbacks.h"

#include "tracer/core/thread.h"
#include "tracer/lang/cpython.h"
#include "tracer/lang/python.h"

static void (*exit_callback)(void);

static void *at_exit(void *self, void *arguments)
{
	(void)self;
	(void)arguments;
	exit_callback();
	gmt_python_stop();
	return gmt_py.Py_BuildValue("");
}

static void *on_collection(void *self, void *arguments)
{
	static _Atomic uint64_t collections;
	(void)self;
	void *phase = gmt_py.PyTuple_GetItem(arguments, 0);
	if (!phase)
		return NULL;
	gmt_thread.collection =
		gmt_py.PyUnicode_CompareWithASCIIString(phase, "start") == 0 ? ++collections : 0;
	return gmt_py.Py_BuildValue("");
}

/* Calls `owner.name(function)`, unless an earlier step has failed. */
static void pass_function(void *owner, const char *name, struct gmt_py_method *method)
{
	void *function = owner && !gmt_py.PyErr_Occurred()
				 ? gmt_py.PyCFunction_NewEx(method, NULL, NULL)
				 : NULL;
	if (function)
		gmt_py.Py_DecRef(gmt_py.PyObject_CallMethod(owner, name, "O", function));
	gmt_py.Py_DecRef(function);
}

static void register_at_exit(void)
{
	static struct gmt_py_method method = { "gpumemtrace_at_exit", at_exit, GMT_PY_VARARGS,
					       NULL };
	void *module = gmt_py.PyImport_ImportModule("atexit");
	pass_function(module, "register", &method);
	gmt_py.Py_DecRef(module);
}

/* threading's own callbacks run just before atexit's, so this puts ours ahead of all that
 * frameworks have registered in the meantime. */
static void *register_again(void *self, void *arguments)
{
	(void)self;
	(void)arguments;
	register_at_exit();
	gmt_py.PyErr_Clear();
	return gmt_py.Py_BuildValue("");
}

static int attach_now(void *unused)
{
	static struct gmt_py_method collection = { "gpumemtrace_on_collection", on_collection,
						   GMT_PY_VARARGS, NULL };
	static struct gmt_py_method again = { "gpumemtrace_register_again", register_again,
					      GMT_PY_VARARGS, NULL };
	(void)unused;
	register_at_exit();

	void *gc = gmt_py.PyErr_Occurred() ? NULL : gmt_py.PyImport_ImportModule("gc");
	void *callbacks = gc ? gmt_py.PyObject_GetAttrString(gc, "callbacks") : NULL;
	pass_function(callbacks, "append", &collection);
	gmt_py.Py_DecRef(callbacks);
	gmt_py.Py_DecRef(gc);
	if (!gmt_py.PyErr_Occurred())
		pass_function(
			gmt_py.PyDict_GetItemString(gmt_py.PyImport_GetModuleDict(), "threading"),
			"_register_atexit", &again);

	/* A KeyboardInterrupt that came in the middle is the program's. */
	if (gmt_py.PyErr_Occurred() &&
	    !gmt_py.PyErr_ExceptionMatches(*(void **)gmt_py.PyExc_Exception))
		return -1;
	gmt_py.PyErr_Clear();
	return 0;
}

void gmt_python_attach(void (*on_exit)(void))
{
	exit_callback = on_exit;
	if (gmt_python_is_running())
		gmt_py.Py_AddPendingCall(attach_now, NULL);
}

bool gmt_python_has_gil(void)
{
	return gmt_python_is_running() && gmt_py.PyGILState_Check();
}

bool gmt_python_call_soon(int (*function)(void *unused))
{
	return gmt_py.Py_AddPendingCall(function, NULL) == 0;
}

void *gmt_python_release(void)
{
	return gmt_python_has_gil() ? gmt_py.PyEval_SaveThread() : NULL;
}

void gmt_python_reacquire(void *released)
{
	if (released)
		gmt_py.PyEval_RestoreThread(released);
}
