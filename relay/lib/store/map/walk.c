#include "walk.h"

#include "store/state.h"

#define NODES_PER_TURN 256

typedef VECTOR(struct spot) spot_vector;

/* The nodes at one position, whose children are being walked. */
struct family {
    struct spot *parents;
    size_t count;
    unsigned level; /* The children's. */
    uint64_t first;
};

static int by_pointer(const void *a, const void *b)
{
    const struct pointer *left = &((const struct spot *)a)->pointer;
    const struct pointer *right = &((const struct spot *)b)->pointer;

    return left->address != right->address
               ? ORDER(left->address, right->address)
               : ORDER(left->checksum, right->checksum);
}

/* A tree that is too short to have a node above joins in at block 0. */
static bool joins_here(const struct version *version, unsigned level,
                       uint64_t first)
{
    return first == 0 && version->tree.height == level;
}

static void add_spot(spot_vector *spots, struct pointer pointer, uint64_t first,
                     unsigned owner)
{
    const struct spot *last =
        spots->count ? &spots->at[spots->count - 1] : NULL;

    if (pointer.address &&
        !(last && last->first == first && same_pointer(last->pointer, pointer)))
        PUSH(*spots,
             (struct spot){.pointer = pointer, .first = first, .owner = owner});
}

/* Adds the distinct pointers at one position, in order. */
static void add_position(const struct walk *walk, const struct family *family,
                         uint64_t first, spot_vector *spots)
{
    unsigned index = child_index(family->level + 1, first);
    size_t start = spots->count, kept = start;

    for (size_t i = 0; i < family->count; i++)
        if (family->parents[i].node)
            add_spot(spots, family->parents[i].node->children[index], first,
                     family->parents[i].owner);
    for (unsigned i = 0; first == 0 && i < walk->version_count; i++)
        if (joins_here(&walk->versions[i], family->level, first))
            add_spot(spots, walk->versions[i].tree.root, first, i);
    if (spots->count - start < 2)
        return;

    qsort(spots->at + start, spots->count - start, sizeof *spots->at,
          by_pointer);
    for (size_t i = start + 1; i < spots->count; i++)
        if (by_pointer(&spots->at[kept], &spots->at[i]))
            spots->at[++kept] = spots->at[i];
    spots->count = kept + 1;
}

/* How many of the spots, from the first, are at this position. */
static size_t count_at(const struct spot *spots, size_t count, uint64_t first)
{
    size_t same = 0;

    while (same < count && spots[same].first == first)
        same++;
    return same;
}

static bool follow(struct pointer *pointer, const struct spot *spots,
                   size_t count)
{
    const struct spot *spot = bsearch(&(struct spot){.pointer = *pointer},
                                      spots, count, sizeof *spots, by_pointer);

    if (!spot || !spot->moved.address)
        return false;
    *pointer = spot->moved;
    return true;
}

/* For the spots of one position. */
static void follow_moves(struct walk *walk, const struct family *family,
                         const struct spot *spots, size_t count)
{
    unsigned index = child_index(family->level + 1, spots->first);
    bool has_moved = false;

    for (size_t i = 0; i < count; i++)
        has_moved |= spots[i].moved.address != 0;
    if (!has_moved)
        return;
    for (size_t i = 0; i < family->count; i++) {
        struct spot *parent = &family->parents[i];

        if (parent->node &&
            follow(&parent->node->children[index], spots, count))
            parent->is_altered = true;
    }
    for (unsigned i = 0; spots->first == 0 && i < walk->version_count; i++)
        if (joins_here(&walk->versions[i], family->level, spots->first))
            follow(&walk->versions[i].tree.root, spots, count);
}

/* Returns the nodes' memory. */
static void *read_nodes(struct walk *walk, const spot_vector *spots)
{
    if (!spots->count)
        return NULL;

    struct node *nodes = storm_allocate(spots->count * sizeof *nodes);
    struct pool_block *reads = storm_allocate(spots->count * sizeof *reads);
    for (size_t i = 0; i < spots->count; i++)
        reads[i] = (struct pool_block){.pointer = spots->at[i].pointer,
                                       .data = &nodes[i]};
    nodes_read(walk->store, reads, spots->count, 0);
    for (size_t i = 0; i < spots->count; i++) {
        spots->at[i].err = reads[i].err;
        spots->at[i].node = reads[i].err ? NULL : &nodes[i];
    }
    free(reads);
    return nodes;
}

/* Only a forged map has more nodes than the members have blocks. */
static bool is_endless(const struct walk *walk)
{
    return walk->nodes > walk->store->shape->rows * walk->store->shape->slots;
}

static void breathe(struct walk *walk)
{
    if (walk->nodes >= walk->pace_at + NODES_PER_TURN) {
        walk->pace_at = walk->nodes;
        fiber_sleep(1);
    }
    walk->is_paused |= walk->store->is_closing || is_endless(walk);
}

static void walk_family(struct walk *walk, const struct family *family);

/* Walks under the nodes from first to end. Leaves in spots those it got to. */
static void descend(struct walk *walk, unsigned level, uint64_t first,
                    uint64_t end, spot_vector *spots)
{
    size_t done = 0;

    for (; first < end && !walk->is_paused; first += span_of(level)) {
        struct family family = {.level = level - 1, .first = first};

        if (done < spots->count) {
            family.parents = spots->at + done;
            family.count = count_at(family.parents, spots->count - done, first);
        }
        if (family.count || first == 0) {
            walk->held += family.count;
            walk_family(walk, &family);
            for (size_t i = 0; i < family.count; i++)
                walk->held -= !family.parents[i].is_altered;
            walk->nodes += first >= walk->start ? family.count : 0;
            done += family.count;
        }
        if (!walk->is_paused)
            walk->next = first + span_of(level);
        breathe(walk);
    }
    spots->count = done;
}

static void walk_family(struct walk *walk, const struct family *family)
{
    uint64_t span = span_of(family->level);
    uint64_t first = MAX(family->first, walk->next - walk->next % span);
    uint64_t limit = MIN(family->first + FANOUT * span, walk->end);

    for (uint64_t end = first; first < limit && !walk->is_paused; first = end) {
        spot_vector spots = {0};
        void *nodes = NULL;

        for (; end < limit &&
               spots.count < walk->store->config.limits.batch_blocks;
             end += span)
            add_position(walk, family, end, &spots);
        if (family->level == 0) {
            walk->next = end;
        } else {
            nodes = read_nodes(walk, &spots);
            descend(walk, family->level, first, end, &spots);
        }
        if (spots.count)
            walk->visit(walk, family->level, spots.at, spots.count);
        for (size_t i = 0, count; i < spots.count; i += count) {
            count = count_at(spots.at + i, spots.count - i, spots.at[i].first);
            follow_moves(walk, family, spots.at + i, count);
        }
        EACH(spot, spots)
            walk->held -= spot->is_altered;
        free(nodes);
        CLEAR(spots);
    }
}

int walk_run(struct walk *walk, struct storm_error *error)
{
    walk->is_paused = false;
    walk->start = walk->next;
    walk_family(walk, &(struct family){.level = MAX_HEIGHT});
    if (is_endless(walk))
        return storm_fail(
            error, EBADMSG,
            "the store's map has more nodes than it has room for");
    return store_check_open(walk->store, error);
}
