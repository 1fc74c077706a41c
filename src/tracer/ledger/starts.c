/* A trie with 64 ways. A mask says which ways are taken, so the nearest is one instruction away. */
#include "tracer/ledger/starts.h"

#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/core/hot.h"

enum { WAY_BITS = 6, WAYS = 1 << WAY_BITS, LEVELS = 6 };

struct node {
	uint64_t mask;
	union {
		struct node *children[WAYS];
		uint64_t bits[WAYS]; /* at level 1 */
	};
};

static struct node root;
/* Temporaries empty and refill nodes all the time, and an emptied one needs no clearing. */
static struct node *spares;

/* A key in the latest node of level 1 to become empty, or 0. It is often filled again at once, so
 * it stays in the trie until that is searched. */
static uint64_t emptied_key;

/* Short cuts to nodes of level 1, each by the part of a key above that level, plus one. */
static struct shortcut {
	uint64_t prefix;
	struct node *node;
} shortcuts[256];

static uint64_t prefix_of(uint64_t key)
{
	return (key >> 2 * WAY_BITS) + 1;
}

static struct shortcut *shortcut_for(uint64_t key)
{
	return &shortcuts[prefix_of(key) % GMT_LENGTH(shortcuts)];
}

static struct node *known_leaf(uint64_t key)
{
	return shortcut_for(key)->prefix == prefix_of(key) ? shortcut_for(key)->node : NULL;
}

/* Level 0 is a word of bits, and level LEVELS is the root. */
static unsigned way_at(uint64_t key, unsigned level)
{
	return key >> (level * WAY_BITS) & (WAYS - 1);
}

static uint64_t bit(unsigned way)
{
	return UINT64_C(1) << way;
}

static unsigned highest(uint64_t mask)
{
	return WAYS - 1 - (unsigned)__builtin_clzll(mask);
}

static void keep_spare(struct node *node)
{
	node->children[0] = spares;
	spares = node;
}

/* Enough for a whole path, so that none is left half made. */
static bool stock_spares(void)
{
	size_t count = 0;
	for (const struct node *node = spares; node && count < LEVELS; node = node->children[0])
		count++;
	for (; count < LEVELS; count++) {
		struct node *node = gmt_heap_alloc(sizeof(*node));
		if (!node)
			return false;
		keep_spare(node);
	}
	return true;
}

GMT_NOINLINE static struct node *make_leaf(uint64_t key)
{
	struct node *node = &root;
	unsigned level = LEVELS;
	for (; level > 1 && node->children[way_at(key, level)]; level--)
		node = node->children[way_at(key, level)];
	if (level > 1 && !(level == 2 && spares) && !stock_spares())
		return NULL;
	for (; level > 1; level--) {
		node->mask |= bit(way_at(key, level));
		node = node->children[way_at(key, level)] = spares;
		spares = node->children[0];
		node->children[0] = NULL;
	}
	*shortcut_for(key) = (struct shortcut){ prefix_of(key), node };
	return node;
}

bool gmt_starts_add(uint64_t address)
{
	if (!address || address % GMT_START_ALIGNMENT || address > GMT_STARTS_LAST)
		return false;
	uint64_t key = address / GMT_START_ALIGNMENT;
	struct node *node = known_leaf(key);
	if (!node && !(node = make_leaf(key)))
		return false;
	uint64_t *bits = &node->bits[way_at(key, 1)];
	bool is_new = !(*bits & bit(way_at(key, 0)));
	*bits |= bit(way_at(key, 0));
	node->mask |= bit(way_at(key, 1));
	return is_new;
}

GMT_NOINLINE static void prune(void)
{
	uint64_t key = emptied_key;
	emptied_key = 0;
	struct node *path[LEVELS + 1];
	path[LEVELS] = &root;
	for (unsigned level = LEVELS; level > 1; level--)
		path[level - 1] = path[level]->children[way_at(key, level)];
	for (unsigned level = 1; level < LEVELS && !path[level]->mask; level++) {
		shortcut_for(key)->prefix = 0;
		keep_spare(path[level]);
		path[level + 1]->children[way_at(key, level + 1)] = NULL;
		path[level + 1]->mask &= ~bit(way_at(key, level + 1));
	}
}

void gmt_starts_remove(uint64_t address)
{
	uint64_t key = address / GMT_START_ALIGNMENT;
	struct node *leaf = known_leaf(key);
	if (!leaf)
		leaf = make_leaf(key); /* which is there, and so only found */
	if (!leaf || (leaf->bits[way_at(key, 1)] &= ~bit(way_at(key, 0))) ||
	    (leaf->mask &= ~bit(way_at(key, 1))))
		return;
	if (emptied_key && prefix_of(emptied_key) != prefix_of(key))
		prune();
	emptied_key = key;
}

/* The highest key under one of these ways of a node. `key` gives the node's place. */
static uint64_t last_under(const struct node *node, unsigned level, uint64_t ways, uint64_t key)
{
	key = key >> ((level + 1) * WAY_BITS) << WAY_BITS | highest(ways);
	for (; level > 1; level--) {
		node = node->children[key % WAYS];
		key = key << WAY_BITS | highest(node->mask);
	}
	return key << WAY_BITS | highest(node->bits[key % WAYS]);
}

uint64_t gmt_starts_floor(uint64_t address)
{
	if (address > GMT_STARTS_LAST)
		return 0;
	if (emptied_key)
		prune();
	uint64_t key = address / GMT_START_ALIGNMENT;
	const struct node *path[LEVELS + 1] = { [LEVELS] = &root };
	unsigned level = LEVELS;
	for (; level > 1 && path[level]->children[way_at(key, level)]; level--)
		path[level - 1] = path[level]->children[way_at(key, level)];

	uint64_t bits = level == 1 ? path[1]->bits[way_at(key, 1)] : 0;
	bits &= (bit(way_at(key, 0)) << 1) - 1;
	if (bits)
		return (key - key % WAYS + highest(bits)) * GMT_START_ALIGNMENT;
	for (; level <= LEVELS; level++) {
		uint64_t lower = path[level]->mask & (bit(way_at(key, level)) - 1);
		if (lower)
			return last_under(path[level], level, lower, key) * GMT_START_ALIGNMENT;
	}
	return 0;
}

GMT_AFTER_FORK(reset)
{
	memset(&root, 0, sizeof(root));
	memset(shortcuts, 0, sizeof(shortcuts));
	emptied_key = 0;
}
