/* Where a kernel's arguments may hold addresses. Not with the lock held. */
#pragma once

#include "tracer/ledger/namings.h"

/* One for each distinct list of parameters. It lasts for good. */
struct gmt_layout {
	uint16_t words;	 /* in all the parameters */
	uint16_t naming; /* GMT_NAMING_PARTIAL if the kernel may find addresses elsewhere */
	uint16_t count;
	/* Those that are large enough for an address. */
	struct gmt_parameter {
		uint16_t index;
		uint16_t words;
	} parameters[];
};

/* A launch's arguments, in either of the two forms that the driver takes. */
struct gmt_arguments {
	const struct gmt_layout *layout;
	void **pointers;
	const void *buffer;
	size_t words;
	enum gmt_naming naming;
};

/* Makes gmt_arguments_of() quicker, if it follows the launch. */
void gmt_layout_prefetch(const void *kernel);

/* For gmt_arguments_of(). */
const struct gmt_layout *gmt_layout_of(void *kernel);
const void *gmt_arguments_buffer(void **extra, size_t *words);

/* Only for what the driver has accepted: nothing else shows that it can be read. Keeps errno. */
GMT_INLINE struct gmt_arguments gmt_arguments_of(void *kernel, void **pointers, void **extra)
{
	const struct gmt_layout *layout = gmt_layout_of(kernel);
	if (pointers)
		return (struct gmt_arguments){ layout, pointers, NULL, layout->words,
					       layout->naming };
	size_t words = 0;
	const void *buffer = extra ? gmt_arguments_buffer(extra, &words) : NULL;
	return (struct gmt_arguments){ layout, NULL, buffer, words,
				       !buffer && layout->words ? GMT_NAMING_PARTIAL
								: layout->naming };
}

/* As gmt_namings_sift(), with room for `arguments->words`. */
GMT_INLINE uint64_t *gmt_arguments_sift(uint64_t *to, const struct gmt_arguments *arguments)
{
	if (!arguments->pointers)
		return gmt_namings_sift(to, arguments->buffer, arguments->words);
	const struct gmt_layout *layout = arguments->layout;
	for (size_t i = 0; i < layout->count; i++)
		to = gmt_namings_sift(to, arguments->pointers[layout->parameters[i].index],
				      layout->parameters[i].words);
	return to;
}

/* Before code is unloaded, since another kernel may then get the same handle. */
void gmt_layouts_forget(void);
