/* As in the real package, lantern is opened with RTLD_DEEPBIND, tensors are freed by finalizers,
 * and a backward pass is started by another thread while R's waits. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* The little that is needed of Rinternals.h, so that one build serves every R, and none is needed.
 */
typedef struct object *SEXP;
extern SEXP R_NilValue;
SEXP R_MakeExternalPtr(void *address, SEXP tag, SEXP protected);
void *R_ExternalPtrAddr(SEXP pointer);
void R_RegisterCFinalizerEx(SEXP object, void (*finalizer)(SEXP), int at_exit);
SEXP Rf_protect(SEXP object);
void Rf_unprotect(int count);
SEXP Rf_install(const char *name);
SEXP Rf_setAttrib(SEXP object, SEXP name, SEXP value);
SEXP Rf_mkString(const char *text);
SEXP Rf_asChar(SEXP object);
const char *R_CHAR(SEXP text);
double Rf_asReal(SEXP object);
int Rf_asLogical(SEXP object);
SEXP Rf_ScalarReal(double value);
SEXP Rf_cons(SEXP head, SEXP tail);
SEXP CDR(SEXP pair);
SEXP SETCAR(SEXP pair, SEXP head);
SEXP SETCDR(SEXP pair, SEXP tail);
void SET_TAG(SEXP pair, SEXP tag);
void R_PreserveObject(SEXP object);
_Noreturn void Rf_error(const char *format, ...);

static struct {
	void *(*empty)(size_t bytes);
	void (*delete_tensor)(void *address);
	void *(*backward)(size_t bytes);
	void (*add_gradient)(void *tensor, size_t bytes);
	void *(*gradient)(void *tensor);
	void *(*square)(void *tensor, size_t bytes);
	void (*set_object)(void *tensor, SEXP object);
	void (*defer_deletes)(void);
	void (*empty_cache)(void);
	size_t (*memory)(bool reserved);
} lantern;

SEXP open_lantern(SEXP path)
{
	void *library = dlopen(R_CHAR(Rf_asChar(path)), RTLD_NOW | RTLD_DEEPBIND);
	if (!library)
		Rf_error("%s", dlerror());
	lantern.empty = dlsym(library, "lantern_empty");
	lantern.delete_tensor = dlsym(library, "lantern_delete");
	lantern.backward = dlsym(library, "lantern_backward");
	lantern.add_gradient = dlsym(library, "lantern_add_gradient");
	lantern.gradient = dlsym(library, "lantern_gradient");
	lantern.square = dlsym(library, "lantern_square");
	lantern.set_object = dlsym(library, "lantern_set_object");
	lantern.defer_deletes = dlsym(library, "lantern_defer_deletes");
	lantern.empty_cache = dlsym(library, "lantern_empty_cache");
	lantern.memory = dlsym(library, "lantern_memory");
	return R_NilValue;
}

static void delete_tensor(SEXP pointer)
{
	void **wrapper = R_ExternalPtrAddr(pointer);
	lantern.set_object(*wrapper, NULL);
	lantern.delete_tensor(*wrapper);
	free(wrapper);
}

static SEXP wrap(void *address, SEXP bytes, bool at_exit)
{
	void **wrapper = address ? calloc(2, sizeof(void *)) : NULL; /* a shared_ptr */
	if (!wrapper)
		Rf_error("CUDA out of memory");
	*wrapper = address;
	SEXP pointer = Rf_protect(R_MakeExternalPtr(wrapper, R_NilValue, R_NilValue));
	SEXP class_symbol = Rf_install("class");
	Rf_setAttrib(pointer, class_symbol, Rf_mkString("torch_tensor"));
	R_RegisterCFinalizerEx(pointer, delete_tensor, at_exit);
	lantern.set_object(address, pointer);
	Rf_setAttrib(pointer, Rf_install("bytes"), bytes);
	Rf_unprotect(1);
	return pointer;
}

SEXP make_tensor(SEXP bytes, SEXP at_exit)
{
	return wrap(lantern.empty((size_t)Rf_asReal(bytes)), bytes, Rf_asLogical(at_exit));
}

static void *backward_task(void *bytes)
{
	/* The loss's own gradient is made before the engine is called. */
	void *first = lantern.empty(512);
	void *gradient = lantern.backward(*(size_t *)bytes);
	lantern.delete_tensor(first);
	return gradient;
}

SEXP run_backward(SEXP bytes)
{
	pthread_t worker;
	size_t size = (size_t)Rf_asReal(bytes);
	void *gradient = NULL;
	if (pthread_create(&worker, NULL, backward_task, &size) == 0)
		pthread_join(worker, &gradient);
	return wrap(gradient, bytes, false);
}

SEXP add_gradient(SEXP pointer, SEXP bytes)
{
	lantern.add_gradient(*(void **)R_ExternalPtrAddr(pointer), (size_t)Rf_asReal(bytes));
	return R_NilValue;
}

SEXP read_gradient(SEXP pointer)
{
	return wrap(lantern.gradient(*(void **)R_ExternalPtrAddr(pointer)), R_NilValue, false);
}

SEXP square(SEXP pointer, SEXP bytes)
{
	void *input = *(void **)R_ExternalPtrAddr(pointer);
	return wrap(lantern.square(input, (size_t)Rf_asReal(bytes)), bytes, false);
}

/* Rcpp's list of what C++ keeps alive, which is in a library of its own there. */
static SEXP preserved;

void start_preserving(void) __asm__("_ZN4Rcpp18Rcpp_precious_initEv");
void start_preserving(void)
{
	preserved = Rf_cons(R_NilValue, R_NilValue);
	R_PreserveObject(preserved);
}

SEXP register_hook(SEXP function)
{
	if (!preserved)
		start_preserving();
	SEXP pair = Rf_cons(preserved, CDR(preserved));
	SET_TAG(pair, function);
	SETCDR(preserved, pair);
	if (CDR(pair) != R_NilValue)
		SETCAR(CDR(pair), pair);
	return R_NilValue;
}

SEXP defer_deletes(void)
{
	lantern.defer_deletes();
	return R_NilValue;
}

SEXP empty_cache(void)
{
	lantern.empty_cache();
	return R_NilValue;
}

SEXP read_memory(SEXP reserved)
{
	return Rf_ScalarReal((double)lantern.memory(Rf_asLogical(reserved)));
}

/* Native memory with a word left over that points where one of R's pages of pairs now starts. Such
 * a page is just under 8000 bytes from malloc: a link to the next, and then the objects. */
SEXP make_stale_word(void)
{
	for (int tries = 0; tries < 1 << 24; tries++) {
		size_t *page = (size_t *)R_MakeExternalPtr(NULL, R_NilValue, R_NilValue) - 1;
		if ((size_t)page % 16 == 0 && page[-1] > 7900 && page[-1] < 8100) {
			void **words = calloc(4, sizeof(*words));
			words[1] = page;
			return R_MakeExternalPtr(words, R_NilValue, R_NilValue);
		}
	}
	return R_NilValue;
}
