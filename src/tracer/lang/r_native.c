/* Libtorch leaves much of each object uninitialised, and malloc reuses addresses at once. So a word
 * that points at a tensor is often left over from an older object, and following every one would
 * make most garbage look held. Tensors and autograd's own nodes are read by their members instead.
 */
#include "tracer/lang/r_native.h"

#include "tracer/lang/r_tensors.h"
#include "tracer/lang/r_words.h"

/* Words of an AutogradMeta after its name. */
enum { GRADIENT, MAKER };

/* Words of std::string in libstdc++'s two ABIs, and bytes that make_shared() puts first. */
enum { STRING_WORDS = 4, OLD_STRING_WORDS = 1, COUNTS_BYTES = 16 };

static void add(struct gmt_walk *walk, uintptr_t object, uint32_t from, uint8_t type,
		enum gmt_r_round round)
{
	gmt_walk_add(walk, (struct gmt_step_to){ object, 0, from, (uint8_t)round, type });
}

/* If its object in R is its only owner, a word that points at it is stale. */
static void follow_tensor(struct gmt_walk *walk, uintptr_t tensor, uint32_t from,
			  enum gmt_r_round round)
{
	if (gmt_r_tensor_is_shared(walk, tensor))
		add(walk, tensor, from, GMT_R_NATIVE_TENSOR, round);
}

/* Most have NULL for attributes, which is its own. R's collector links each to the next and back,
 * but may be moving it. */
static bool is_r_object(struct gmt_walk *walk, uintptr_t object)
{
	enum { NEXT = 2, PREVIOUS };
	uintptr_t attributes = gmt_walk_word(walk, object, GMT_R_AT_ATTRIBUTES);
	return (attributes && gmt_walk_word(walk, attributes, GMT_R_AT_ATTRIBUTES) == attributes &&
		gmt_walk_word(walk, attributes, GMT_R_AT_HEAD) == attributes) ||
	       gmt_walk_word(walk, gmt_walk_word(walk, object, NEXT), PREVIOUS) == object;
}

/* R's pages come from malloc too. Each starts with a link to the next, so one stale word would lead
 * through all of R's objects, garbage included. */
static bool is_native_chunk(struct gmt_walk *walk, uintptr_t object)
{
	return gmt_r_chunk_bytes(walk, object) && !is_r_object(walk, object) &&
	       !is_r_object(walk, object + sizeof(void *));
}

static void follow(struct gmt_walk *walk, uintptr_t object, uint32_t from, enum gmt_r_round round)
{
	char class[GMT_R_CLASS_BYTES];
	if (!gmt_walk_is_new(walk, object))
		return;
	gmt_r_class_name(walk, object, class);
	if (gmt_ends_with(class, "TensorImplE"))
		follow_tensor(walk, object, from, round);
	else if (GMT_ANY_OF(gmt_starts_with, class, "N5torch8autograd9generated",
			    "N5torch8autograd14AccumulateGradE"))
		add(walk, object, from, GMT_R_NATIVE_NODE, round);
	else if (round == GMT_R_ROUND_UNKNOWN ? is_native_chunk(walk, object)
					      : gmt_starts_with(class, "N5torch"))
		add(walk, object, from, GMT_R_NATIVE_UNKNOWN, GMT_R_ROUND_UNKNOWN);
}

static size_t words_of(struct gmt_walk *walk, uintptr_t object)
{
	size_t bytes = gmt_r_chunk_bytes(walk, object);
	if (!bytes)
		bytes = gmt_excess(gmt_r_chunk_bytes(walk, object - COUNTS_BYTES), COUNTS_BYTES);
	return bytes / sizeof(void *);
}

/* Does nothing unless the three words from this one are a std::vector's. */
static void follow_items(struct gmt_walk *walk, uintptr_t object, size_t word, uint32_t from)
{
	enum { MALLOC_SLACK_BYTES = 32 };
	uintptr_t begin = gmt_walk_word(walk, object, word);
	uintptr_t end = gmt_walk_word(walk, object, word + 1);
	uintptr_t limit = gmt_walk_word(walk, object, word + 2);
	size_t bytes = begin < end && end <= limit ? gmt_r_chunk_bytes(walk, begin) : 0;
	if (!bytes || bytes < limit - begin || bytes >= limit - begin + MALLOC_SLACK_BYTES)
		return;
	for (size_t i = 0; i < (end - begin) / sizeof(void *) && !walk->is_over; i++)
		follow(walk, gmt_walk_word(walk, begin, i), from, GMT_R_ROUND_AUTOGRAD);
}

/* Its edges and hooks are in vectors. A tensor that it saved is followed by an empty shared_ptr,
 * for forward-mode gradients. */
static void look_at_node(struct gmt_walk *walk, uint32_t step, uintptr_t node)
{
	size_t words = words_of(walk, node);
	for (size_t i = 1; i < words && !walk->is_over; i++) {
		uintptr_t word = gmt_walk_word(walk, node, i);
		bool is_saved =
			!gmt_walk_word(walk, node, i + 1) && !gmt_walk_word(walk, node, i + 2);
		if (gmt_walk_is_new(walk, word) && gmt_r_is_tensor(walk, word))
			follow_tensor(walk, word, step,
				      is_saved ? GMT_R_ROUND_AUTOGRAD : GMT_R_ROUND_UNKNOWN);
		else
			follow_items(walk, node, i, step);
	}
}

/* Whether it may be what an object of R's stands for, behind the package's wrappers. */
static bool is_near_pointer(const struct gmt_walk *walk, uint32_t step)
{
	enum { HOPS = 3 };
	for (size_t i = 0; i < HOPS && walk->steps.items[step].type >= GMT_R_NATIVE_UNKNOWN; i++)
		step = walk->steps.items[step].from;
	return walk->steps.items[step].type < GMT_R_NATIVE_UNKNOWN;
}

/* Apart from R's objects, only tensors hold storage, and only autograd holds nodes. */
static void look_at_unknown(struct gmt_walk *walk, uint32_t step, uintptr_t object)
{
	char class[GMT_R_CLASS_BYTES];
	gmt_r_class_name(walk, object, class);
	bool is_autograds = gmt_starts_with(class, "N5torch8autograd");
	bool is_near = is_near_pointer(walk, step);
	uint64_t data = gmt_r_storage_data(walk, object);
	size_t words = data ? 0 : words_of(walk, object);
	gmt_walk_claim(walk, is_near ? data : 0, step, 0, GMT_CLAIM_POSSIBLE);
	if (is_autograds)
		look_at_node(walk, step, object);
	for (size_t i = 0; i < words && !walk->is_over; i++) {
		uintptr_t word = gmt_walk_word(walk, object, i);
		if (!gmt_walk_is_new(walk, word))
			continue;
		gmt_r_class_name(walk, word, class);
		if (is_autograds || is_near || !gmt_starts_with(class, "N5torch8autograd"))
			follow(walk, word, step, GMT_R_ROUND_UNKNOWN);
	}
}

static void look_at_autograd(struct gmt_walk *walk, uint32_t step, uintptr_t meta)
{
	/* Its name is empty. In the newer ABI that points into the object itself. */
	bool is_newer = gmt_walk_word(walk, meta, 1) - meta < words_of(walk, meta) * sizeof(void *);
	size_t first = 1 + (is_newer ? STRING_WORDS : OLD_STRING_WORDS);
	uintptr_t gradient = gmt_walk_word(walk, meta, first + GRADIENT);
	if (!gmt_r_is_tensor(walk, gradient)) {
		add(walk, meta, step, GMT_R_NATIVE_UNKNOWN, GMT_R_ROUND_UNKNOWN);
		return;
	}
	add(walk, gradient, step, GMT_R_NATIVE_GRADIENT, GMT_R_ROUND_AUTOGRAD);
	follow(walk, gmt_walk_word(walk, meta, first + MAKER), step, GMT_R_ROUND_AUTOGRAD);
}

static void claim(struct gmt_walk *walk, uint32_t step, uintptr_t tensor)
{
	bool is_sure = walk->steps.items[step].round <= GMT_R_ROUND_AUTOGRAD;
	gmt_walk_claim(walk, gmt_r_tensor_data(walk, tensor), step, tensor,
		       is_sure ? GMT_CLAIM_CERTAIN : GMT_CLAIM_POSSIBLE);
}

static void look_at_tensor(struct gmt_walk *walk, uint32_t step, uintptr_t tensor)
{
	char class[GMT_R_CLASS_BYTES];
	uintptr_t meta = gmt_r_tensor_autograd(walk, tensor);
	claim(walk, step, tensor);
	if (meta)
		look_at_autograd(walk, step, meta);
	/* A sparse tensor has others inside it. */
	gmt_r_class_name(walk, tensor, class);
	if (!GMT_ANY_OF(gmt_same_text, class, "N3c1010TensorImplE", "N3c1019UndefinedTensorImplE"))
		look_at_unknown(walk, step, tensor);
}

void gmt_r_native_enter(struct gmt_walk *walk, uint32_t step, uintptr_t address, bool is_tensor)
{
	uintptr_t tensor = gmt_r_tensor_find(walk, address);
	/* With another layout, or another malloc, what is not found says nothing. */
	if (address && is_tensor && !(tensor && gmt_r_chunk_bytes(walk, address)))
		walk->lacks_roots = true;
	if (tensor) {
		claim(walk, step, tensor);
		add(walk, tensor, step, GMT_R_NATIVE_TENSOR, GMT_R_ROUND_AUTOGRAD);
	}
	if (!tensor || !is_tensor)
		follow(walk, address, step, GMT_R_ROUND_UNKNOWN);
}

void gmt_r_native_look_into(struct gmt_walk *walk, uint32_t step)
{
	uintptr_t object = walk->steps.items[step].object;
	uint8_t type = walk->steps.items[step].type;
	if (type == GMT_R_NATIVE_UNKNOWN)
		look_at_unknown(walk, step, object);
	else if (type == GMT_R_NATIVE_NODE)
		look_at_node(walk, step, object);
	else
		look_at_tensor(walk, step, object);
}
