#include "tracer/core/throws.h"

#include <errno.h>
#include <unwind.h>

#include "tracer/core/thread.h"

static __thread struct gmt_watch *innermost __attribute__((tls_model("initial-exec")));

/* What the Itanium C++ ABI puts before the unwinder's part of an exception. */
struct header {
	const struct {
		const void *class_table;
		const char *name;
	} * type;
	void *rest[9];
};

static const char *type_of(uint64_t class, const struct _Unwind_Exception *exception)
{
	const uint64_t gnu_cpp = UINT64_C(0x474E5543432B2B00); /* "GNUCC++\0" */
	return class == gnu_cpp ? ((const struct header *)exception - 1)->type->name : NULL;
}

/* Link-time optimisation may rename a static function, or move it away from the assembly code. */
_Unwind_Reason_Code gmt_throws_personality(int version, _Unwind_Action actions, uint64_t class,
					   struct _Unwind_Exception *exception,
					   struct _Unwind_Context *context);

/* The unwinder asks each frame's personality routine whether it catches the exception. One that
 * has been asked is as good as left: it is unwound next, or the program ends. Cancellation skips
 * that search. */
__attribute__((used)) _Unwind_Reason_Code
gmt_throws_personality(int version, _Unwind_Action actions, uint64_t class,
		       struct _Unwind_Exception *exception, struct _Unwind_Context *context)
{
	struct gmt_watch *watch = innermost;
	(void)version;
	(void)context;
	if (watch && actions & (_UA_SEARCH_PHASE | _UA_FORCE_UNWIND)) {
		int saved_errno = errno;
		innermost = watch->outer;
		watch->on_throw(watch, type_of(class, exception));
		errno = saved_errno;
	}
	return _URC_CONTINUE_UNWIND;
}

/* A sanitizer would give it a personality routine of its own. 0x1b is a relative address. */
GMT_UNSANITIZED __attribute__((noinline)) void
gmt_throws_watch(struct gmt_watch *watch, void (*function)(struct gmt_watch *watch))
{
	__asm__ volatile(".cfi_personality 0x1b, gmt_throws_personality");
	watch->outer = innermost;
	innermost = watch;
	function(watch);
	innermost = watch->outer;
}
