/* store_locate: where a range of a volume lies. */
#include "store/upkeep/slices.h"
#include "walk.h"

struct place {
    uint64_t block;
    struct pointer pointer;
};

struct search {
    struct walk walk;
    VECTOR(struct place) places; /* Of the slice under way. */
    int err;
};

static void note_places(struct walk *walk, unsigned level, struct spot *spots,
                        size_t count)
{
    struct search *search = CONTAINER(walk, struct search, walk);

    for (const struct spot *spot = spots; spot < spots + count; spot++) {
        if (level == 0)
            PUSH(search->places, (struct place){spot->first, spot->pointer});
        else if (spot->err)
            search->err = spot->err;
    }
    walk->is_paused |=
        search->err || search->places.count >= slice_limit(walk->store);
}

/* Shows the slice's places, but the log's where it has something to say. */
static void show(const struct search *search, unsigned volume,
                 const entry_vector *changes, store_place_fn *visit,
                 void *context)
{
    const struct walk *walk = &search->walk;
    const struct place *places = search->places.at;
    size_t next = 0, count = search->places.count;

    EACH(change, *changes) {
        if (change->volume != volume ||
            change->block + change->count <= walk->start ||
            change->block >= MIN(walk->next, walk->end))
            continue;
        for (;
             next < count && places[next].block < change->block + change->count;
             next++)
            if (places[next].block < change->block)
                visit(context, places[next].block, places[next].pointer);
        if (!is_hole(change))
            visit(context, change->block, change->pointer);
    }
    for (; next < count; next++)
        visit(context, places[next].block, places[next].pointer);
}

int store_locate(struct store_volume *volume, uint64_t first, uint64_t count,
                 store_place_fn *visit, void *context,
                 struct storm_error *error)
{
    struct store *store = volume->store;
    unsigned number = volume->number;
    struct version version;
    struct search search = {
        .walk.store = store,
        .walk.versions = &version,
        .walk.version_count = 1,
        .walk.next = first,
        .walk.end = first + MIN(count, excess(MAX_BLOCKS, first)),
        .walk.visit = note_places,
    };
    int err = store_enter(store, error);

    if (err < 0)
        return err;
    while (!err && search.walk.next < search.walk.end) {
        entry_vector changes = log_changes(&store->log);
        unsigned pin = store_pin(store);

        version = store->catalogue.versions[number];
        err = walk_run(&search.walk, error);
        store_unpin(store, pin);
        if (!err && search.err)
            err = store_fail(store, search.err, "read the map", error);
        if (!err)
            show(&search, number, &changes, visit, context);
        CLEAR(changes);
        CLEAR(search.places);
    }
    store_leave(store);
    return err;
}
