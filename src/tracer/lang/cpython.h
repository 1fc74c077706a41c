/* The one table of CPython's functions, under their own names. Objects are plain pointers. */
#pragma once

#include <sys/types.h>

#include "tracer/core/hot.h"

/* PyMethodDef */
struct gmt_py_method {
	const char *name;
	void *function;
	int flags;
	const char *doc;
};
enum { GMT_PY_VARARGS = 1, GMT_PY_KEYWORDS = 2, GMT_PY_FASTCALL = 0x80 };

/* The first few run for every tensor. */
#define GMT_CPYTHON(FUNCTION, DATA) \
	FUNCTION(int, Py_IsInitialized, void) \
	FUNCTION(const void *, PyGILState_GetThisThreadState, void) \
	DATA(PyCode_Type) \
	DATA(PyLong_Type) \
	DATA(_PyEval_EvalFrameDefault) \
	DATA(_Py_NoneStruct) \
	DATA(PyExc_Exception) \
	DATA(PyCell_Type) \
	DATA(PyModuleDef_Type) \
	FUNCTION(void *, PyType_GetSlot, void *type, int slot) \
	FUNCTION(const char *, Py_GetVersion, void) \
	FUNCTION(int, PyCode_Addr2Line, const void *code, int offset) \
	FUNCTION(int, Py_AddPendingCall, int (*function)(void *), void *argument) \
	FUNCTION(void *, PyImport_ImportModule, const char *name) \
	FUNCTION(void *, PyImport_GetModuleDict, void) \
	FUNCTION(void *, PyCFunction_NewEx, struct gmt_py_method *method, void *self, \
		 void *module) \
	FUNCTION(void *, PyObject_CallMethod, void *object, const char *name, const char *format, \
		 ...) \
	FUNCTION(void *, PyObject_CallFunction, void *object, const char *format, ...) \
	FUNCTION(void *, PyObject_GetAttrString, void *object, const char *name) \
	FUNCTION(int, PyObject_SetAttrString, void *object, const char *name, void *value) \
	FUNCTION(int, PyObject_SetItem, void *mapping, void *key, void *value) \
	FUNCTION(int, PyObject_IsTrue, void *object) \
	FUNCTION(void *, PyDict_GetItemString, void *dict, const char *key) \
	FUNCTION(ssize_t, PyTuple_Size, void *tuple) \
	FUNCTION(void *, PyUnicode_InternFromString, const char *text) \
	FUNCTION(void *, PyList_New, ssize_t length) \
	FUNCTION(void *, PyTuple_GetItem, void *tuple, ssize_t index) \
	FUNCTION(void *, Py_BuildValue, const char *format, ...) \
	FUNCTION(void *, PyBytes_FromStringAndSize, const char *bytes, ssize_t length) \
	FUNCTION(unsigned long long, PyLong_AsUnsignedLongLongMask, void *object) \
	FUNCTION(int, PyUnicode_CompareWithASCIIString, void *text, const char *ascii) \
	FUNCTION(const char *, PyUnicode_AsUTF8, void *text) \
	FUNCTION(int, PyCapsule_IsValid, void *object, const char *name) \
	FUNCTION(void *, PyCapsule_GetPointer, void *capsule, const char *name) \
	FUNCTION(int, PyCapsule_SetPointer, void *capsule, void *pointer) \
	FUNCTION(void *, Py_CompileString, const char *source, const char *file, int start) \
	FUNCTION(void *, PyMarshal_WriteObjectToString, void *object, int version) \
	FUNCTION(void *, PyMarshal_ReadObjectFromString, const char *bytes, ssize_t length) \
	FUNCTION(int, PyBytes_AsStringAndSize, void *object, char **bytes, ssize_t *length) \
	FUNCTION(void *, PyEval_EvalCode, void *code, void *globals, void *locals) \
	FUNCTION(void, Py_IncRef, void *object) \
	FUNCTION(void, Py_DecRef, void *object) \
	FUNCTION(void *, PyErr_Occurred, void) \
	FUNCTION(int, PyErr_ExceptionMatches, void *type) \
	FUNCTION(void, PyErr_Clear, void) \
	FUNCTION(void, PyErr_Fetch, void **type, void **error, void **traceback) \
	FUNCTION(void, PyErr_Restore, void *type, void *error, void *traceback) \
	FUNCTION(int, PyGILState_Check, void) \
	FUNCTION(int, PyGILState_Ensure, void) \
	FUNCTION(void, PyGILState_Release, int state) \
	FUNCTION(void *, PyEval_SaveThread, void) \
	FUNCTION(void, PyEval_RestoreThread, void *thread)

#define GMT_PY_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);
#define GMT_PY_DATA(name) void *name;
struct gmt_cpython {
	GMT_CPYTHON(GMT_PY_FUNCTION, GMT_PY_DATA)
};
GMT_INTERNAL struct gmt_cpython gmt_py;

/* Fills the table. False unless the process has them all. Takes the loader's lock and ours. */
bool gmt_cpython_load(void);
