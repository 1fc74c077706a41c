#include "tracer/lang/r_calls.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_DEPTH = 4, MAX_CALL_BYTES = 40 };

struct writer {
	struct gmt_r_reader *reader;
	struct gmt_r_line *line;
	bool with_numbers;
};

void gmt_r_clear(struct gmt_r_line *line)
{
	line->length = 0;
	line->bytes[0] = '\0';
}

void gmt_r_put_text(struct gmt_r_line *line, struct gmt_r_text text)
{
	size_t length = gmt_min(text.length, sizeof(line->bytes) - 1 - line->length);
	memcpy(line->bytes + line->length, text.bytes, length);
	line->length += length;
	line->bytes[line->length] = '\0';
}

void gmt_r_put(struct gmt_r_line *line, const char *text)
{
	gmt_r_put_text(line, (struct gmt_r_text){ text, strlen(text) });
}

static const void *next_of(struct gmt_r_reader *reader, const void *pair)
{
	const void *next = gmt_r_part(reader, pair, GMT_R_PAIR, GMT_R_TAIL);
	return gmt_r_type(reader, next) == GMT_R_PAIR ? next : NULL;
}

static const void *arguments_of(struct gmt_r_reader *reader, const void *call)
{
	const void *first = gmt_r_part(reader, call, GMT_R_CALL, GMT_R_TAIL);
	return gmt_r_type(reader, first) == GMT_R_PAIR ? first : NULL;
}

static const void *value_of(struct gmt_r_reader *reader, const void *pair)
{
	return gmt_r_part(reader, pair, GMT_R_PAIR, GMT_R_HEAD);
}

/* Whole ones only: those are sizes. */
static bool put_number(const struct writer *writer, const void *object)
{
	size_t count;
	double value = 0;
	const void *real = gmt_r_items(writer->reader, object, GMT_R_REALS, &count);
	if (count == 1)
		gmt_r_copy(writer->reader, &value, real, sizeof(value));
	else if (gmt_r_items(writer->reader, object, GMT_R_INTEGERS, &count))
		value = gmt_r_integer(writer->reader, object, 0);
	if (count != 1 || !(value >= 0 && value < 1e15) || value != (double)(uint64_t)value)
		return false;
	char digits[24];
	snprintf(digits, sizeof(digits), "%" PRIu64, (uint64_t)value);
	gmt_r_put(writer->line, digits);
	return true;
}

static void put_expression(const struct writer *writer, const void *object, size_t depth);

static void put_arguments(const struct writer *writer, const void *first, size_t depth)
{
	for (const void *pair = first; pair; pair = next_of(writer->reader, pair)) {
		gmt_r_put(writer->line, pair == first ? "" : ", ");
		if (writer->line->length > MAX_CALL_BYTES) {
			gmt_r_put(writer->line, "...");
			return;
		}
		struct gmt_r_text name = gmt_r_text(
			writer->reader, gmt_r_part(writer->reader, pair, GMT_R_PAIR, GMT_R_TAG));
		gmt_r_put_text(writer->line, name);
		gmt_r_put(writer->line, name.length ? " = " : "");
		put_expression(writer, value_of(writer->reader, pair), depth);
	}
}

static const struct form {
	const char *name;
	const char *between;
	const char *after;
	bool selects; /* may be part of a function's name */
} forms[] = {
	{ "$", "$", "", true },	   { "::", "::", "", true },   { ":::", ":::", "", true },
	{ "@", "@", "", true },	   { "[[", "[[", "]]", true }, { "[", "[", "]", false },
	{ "+", " + ", "", false }, { "-", " - ", "", false },  { "*", " * ", "", false },
	{ "/", " / ", "", false }, { "^", "^", "", false },    { ":", ":", "", false },
};

static const struct form *form_of(struct gmt_r_reader *reader, const void *call)
{
	const void *function = gmt_r_part(reader, call, GMT_R_CALL, GMT_R_HEAD);
	if (!next_of(reader, arguments_of(reader, call)))
		return NULL;
	/* The call of an operator's method has the method's name, such as `+.torch_tensor`. */
	struct gmt_r_text name = gmt_r_text(reader, function);
	const char *dot = memchr(name.bytes, '.', name.length);
	size_t length = dot ? (size_t)(dot - name.bytes) : name.length;
	for (const struct form *form = forms; form < forms + GMT_LENGTH(forms); form++)
		if (length == strlen(form->name) && memcmp(name.bytes, form->name, length) == 0)
			return form;
	return NULL;
}

static void put_function(const struct writer *writer, const void *call, size_t depth)
{
	const void *function = gmt_r_part(writer->reader, call, GMT_R_CALL, GMT_R_HEAD);
	bool is_symbol = gmt_r_type(writer->reader, function) == GMT_R_SYMBOL;
	const struct form *form = is_symbol ? NULL : form_of(writer->reader, function);
	if (is_symbol || (form && form->selects))
		put_expression(writer, function, depth);
	else
		gmt_r_put(writer->line, "<anonymous>");
}

static void put_call(const struct writer *writer, const void *call, size_t depth)
{
	const struct form *form = form_of(writer->reader, call);
	const void *arguments = arguments_of(writer->reader, call);
	const void *function = gmt_r_part(writer->reader, call, GMT_R_CALL, GMT_R_HEAD);
	if (form) {
		put_expression(writer, value_of(writer->reader, arguments), depth);
		gmt_r_put(writer->line, form->between);
		if (form->selects)
			put_expression(writer,
				       value_of(writer->reader, next_of(writer->reader, arguments)),
				       depth);
		else
			put_arguments(writer, next_of(writer->reader, arguments), depth);
		gmt_r_put(writer->line, form->after);
	} else if (gmt_r_is_named(writer->reader, function, "{") ||
		   gmt_r_is_named(writer->reader, function, "function")) {
		gmt_r_put(writer->line, "...");
	} else {
		if (!gmt_r_is_named(writer->reader, function, "("))
			put_function(writer, call, depth);
		gmt_r_put(writer->line, "(");
		put_arguments(writer, arguments, depth);
		gmt_r_put(writer->line, ")");
	}
}

static void put_expression(const struct writer *writer, const void *object, size_t depth)
{
	enum gmt_r_type type = gmt_r_type(writer->reader, object);
	if (type == GMT_R_SYMBOL)
		gmt_r_put_text(writer->line, gmt_r_text(writer->reader, object));
	else if (type == GMT_R_CALL && depth < MAX_DEPTH)
		put_call(writer, object, depth + 1);
	else if (!writer->with_numbers || !put_number(writer, object))
		gmt_r_put(writer->line, "...");
}

void gmt_r_put_function(struct gmt_r_reader *reader, struct gmt_r_line *line, const void *call)
{
	put_function(&(struct writer){ reader, line, false }, call, 0);
}

void gmt_r_put_call(struct gmt_r_reader *reader, struct gmt_r_line *line, const void *call,
		    bool with_numbers)
{
	put_expression(&(struct writer){ reader, line, with_numbers }, call, 0);
}
