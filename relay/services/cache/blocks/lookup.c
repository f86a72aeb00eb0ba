#include "lookup.h"

/* How soon a read that waits for another's fetch is found to be aborted. */
#define WATCH_MS 100

enum progress {
    WANTED,
    IN_FILE,
    FOLLOWING,
    FETCHING,
    DONE,
};

/* One block of a read. */
struct want {
    struct lookup *lookup;
    struct shelf_block *block;
    enum progress progress;
    bool shuns_file, shuns_others; /* They have let it down. */
    uint32_t slot, serial;         /* IN_FILE */
    struct fill fill;              /* FETCHING */
    LIST_HEAD(, want) followers;
    LIST_ENTRY(want) link; /* FOLLOWING */
};

struct lookup {
    struct lookups *lookups;
    struct blocks *blocks;
    struct shelf_read *read;
    bool is_ahead, is_ready;
    size_t undone;
    TAILQ_ENTRY(lookup) link, ready_link;
    struct want wants[];
};

#define EACH_WANT(each, lookup)                                                \
    for (struct want *each = (lookup)->wants;                                  \
         each < (lookup)->wants + (lookup)->read->count; each++)

/* Some wants of one read. */
struct party {
    struct lookup *lookup;
    struct shelf_fetch fetch;
    struct shelf_block *blocks[];
};

static struct party *join_party(struct party *party, struct want *want)
{
    struct lookup *lookup = want->lookup;

    if (!party) {
        party = storm_allocate(sizeof *party +
                               lookup->undone * sizeof *party->blocks);
        party->lookup = lookup;
        party->fetch = (struct shelf_fetch){lookup->read, party->blocks, 0};
    }
    party->blocks[party->fetch.count++] = want->block;
    return party;
}

static struct want *member(const struct party *party, size_t index)
{
    return &party->lookup
                ->wants[party->blocks[index] - party->lookup->read->blocks];
}

/* ---- The end of a want ---- */

static struct label label_for(const struct want *want)
{
    struct label label = label_of(want->block->io_class, want->block->hints);

    label.is_ahead = want->lookup->is_ahead;
    return label;
}

/* The read is looked at again at the end of this turn. */
static void wake(struct lookup *lookup)
{
    if (lookup->is_ready)
        return;
    lookup->is_ready = true;
    TAILQ_INSERT_TAIL(&lookup->lookups->ready, lookup, ready_link);
    storm_timer_soon(lookup->lookups->soon);
}

static void try_again(struct want *want)
{
    want->progress = WANTED;
    wake(want->lookup);
}

static void count(struct tally *tally, bool is_hit)
{
    tally->hits += is_hit;
    tally->misses += !is_hit;
}

static void settle(struct want *want, bool is_hit)
{
    struct lookup *lookup = want->lookup;
    struct counters *counters = &lookup->blocks->counters;
    struct label label = label_for(want);

    if (lookup->is_ahead) {
        counters->prefetched += !is_hit;
    } else {
        count(&counters->by_class[label.io_class], is_hit);
        count(&counters->by_share[share_of(label)], is_hit);
    }
    want->progress = DONE;
    if (--lookup->undone == 0)
        wake(lookup);
}

static void hit(struct want *want, uint32_t slot)
{
    struct blocks *blocks = want->lookup->blocks;
    struct label label = label_for(want);

    if (!label.is_ahead) {
        blocks->counters.prefetch_hits +=
            blocks->table.entries[slot].share == SHARE_AHEAD;
        if (policy_wants(&blocks->policy, label))
            policy_use(&blocks->policy, slot, label);
        else
            blocks_drop(blocks, slot);
    }
    settle(want, true);
}

/* ---- From the file ---- */

/* data is what the want's slot held, or NULL if that is not known. */
static void examine(struct want *want, const void *data)
{
    struct blocks *blocks = want->lookup->blocks;
    const struct entry *entry = &blocks->table.entries[want->slot];

    if (data && entry->serial == want->serial) {
        if (blocks->checksum(data, blocks->block_size) == entry->checksum) {
            if (data != want->block->data)
                memcpy(want->block->data, data, blocks->block_size);
            hit(want, want->slot);
            return;
        }
        blocks_note_damage(blocks, want->slot);
    }
    want->shuns_file = true;
    try_again(want);
}

static void file_was_read(void *context, const uint8_t *data, int err)
{
    struct party *party = context;
    struct blocks *blocks = party->lookup->blocks;
    struct storm_error trouble;

    blocks_heed_losses(blocks);
    if (err < 0) {
        storm_fail(&trouble, EIO, "cannot read the cache's file: %s",
                   strerror(-err));
        blocks_note_trouble(blocks, &trouble);
    }
    for (size_t i = 0; i < party->fetch.count; i++)
        examine(member(party, i), data ? data + i * blocks->block_size : NULL);
    free(party);
}

/* How many lie side by side, both in the file and in the reader's memory. */
static size_t run_length(const struct party *party, size_t first)
{
    const struct want *start = member(party, first);
    size_t size = party->lookup->blocks->block_size, length = 1;

    while (first + length < party->fetch.count &&
           member(party, first + length)->slot == start->slot + length &&
           party->blocks[first + length]->data ==
               (uint8_t *)start->block->data + length * size)
        length++;
    return length;
}

static void read_file(struct party *party)
{
    struct file *file = party->lookup->blocks->file;
    size_t done = 0;

    while (done < party->fetch.count) {
        const struct want *start = member(party, done);
        size_t length = run_length(party, done);

        if (!file_read_now(file, start->slot, length, start->block->data))
            break;
        for (; length; length--, done++)
            examine(member(party, done), party->blocks[done]->data);
    }
    party->fetch.count -= done;
    if (!party->fetch.count) {
        free(party);
        return;
    }
    memmove(party->blocks, party->blocks + done,
            party->fetch.count * sizeof *party->blocks);
    if (file_is_slow(file)) {
        file_was_read(party, NULL, 0);
        return;
    }

    uint32_t *slots = storm_allocate(party->fetch.count * sizeof *slots);
    for (size_t i = 0; i < party->fetch.count; i++)
        slots[i] = member(party, i)->slot;
    file_read(file, slots, party->fetch.count, file_was_read, party);
    free(slots);
}

/* ---- From below ---- */

static void follow(struct want *want, struct want *leader)
{
    struct lookups *lookups = want->lookup->lookups;

    if (leader->fill.label.is_ahead && !want->lookup->is_ahead) {
        leader->fill.label = label_for(want);
        lookups->blocks->counters.prefetch_hits++;
    }
    want->progress = FOLLOWING;
    LIST_INSERT_HEAD(&leader->followers, want, link);
    if (!lookups->is_watching)
        storm_timer_start(lookups->watch, WATCH_MS);
    lookups->is_watching = true;
}

static void go_alone(struct want *follower)
{
    LIST_REMOVE(follower, link);
    follower->shuns_others = true;
    try_again(follower);
}

/* The leader may wait long for absent storage. A fetch of its own will not. */
static void release_aborted(void *context)
{
    struct lookups *lookups = context;
    struct lookup *lookup;

    TAILQ_FOREACH(lookup, &lookups->open, link)
        if (lookup->read->io && storm_io_is_aborted(lookup->read->io))
            EACH_WANT(want, lookup)
                if (want->progress == FOLLOWING)
                    go_alone(want);
    lookups->is_watching = !TAILQ_EMPTY(&lookups->open);
    if (lookups->is_watching)
        storm_timer_start(lookups->watch, WATCH_MS);
}

/* Followers came before any change that has unlisted the fill since. */
static void share_with_followers(struct want *leader)
{
    struct blocks *blocks = leader->lookup->blocks;
    struct want *follower;

    while ((follower = LIST_FIRST(&leader->followers))) {
        if (leader->block->err) {
            go_alone(follower);
            continue;
        }
        LIST_REMOVE(follower, link);
        memcpy(follower->block->data, leader->block->data, blocks->block_size);
        blocks->counters.joined += !follower->lookup->is_ahead;
        settle(follower, true);
    }
}

void lookup_fetched(struct shelf_fetch *fetch)
{
    struct party *party = CONTAINER(fetch, struct party, fetch);
    struct blocks *blocks = party->lookup->blocks;

    blocks_heed_losses(blocks);
    for (size_t i = 0; i < fetch->count; i++) {
        struct want *want = member(party, i);
        const struct shelf_block *block = want->block;

        if (want->fill.is_listed) {
            blocks_unlist_fill(blocks, &want->fill);
            if (!block->err)
                blocks_keep(blocks, block->place, block->data, block->checksum,
                            want->fill.label);
        }
        share_with_followers(want);
        settle(want, false);
    }
    free(party);
}

/* ---- Choosing among them ---- */

static bool matches(const struct want *want, uint64_t checksum)
{
    return !want->lookup->blocks->is_by_place ||
           want->block->checksum == checksum;
}

static void seek(struct want *want)
{
    struct blocks *blocks = want->lookup->blocks;
    uint64_t key = want->block->place;
    uint32_t slot = table_find(&blocks->table, key);
    struct fill *fill = blocks_find_fill(blocks, key);
    const struct entry *entry = &blocks->table.entries[slot];

    if ((slot || fill) && want->lookup->is_ahead && !blocks->is_by_place) {
        settle(want, true);
    } else if (slot && matches(want, entry->checksum) && entry->staged) {
        memcpy(want->block->data, file_staged(blocks->file, entry->staged),
               blocks->block_size);
        hit(want, slot);
    } else if (slot && matches(want, entry->checksum) && !want->shuns_file) {
        want->progress = IN_FILE;
        want->slot = slot;
        want->serial = entry->serial;
    } else if (!fill) {
        want->progress = FETCHING;
        want->fill = (struct fill){.key = key, .label = label_for(want)};
        blocks_list_fill(blocks, &want->fill);
    } else {
        struct want *leader = CONTAINER(fill, struct want, fill);

        if (matches(want, leader->block->checksum) && !want->shuns_others)
            follow(want, leader);
        else
            want->progress = FETCHING;
    }
}

static void advance(struct lookup *lookup)
{
    struct blocks *blocks = lookup->blocks;
    struct shelf_read *read = lookup->read;
    struct party *in_file = NULL, *missing = NULL;
    bool meets_change = blocks_are_changing(
        blocks, read->blocks[0].place, read->blocks[read->count - 1].place + 1);

    blocks_heed_losses(blocks);
    EACH_WANT(want, lookup) {
        uint64_t key = want->block->place;

        if (want->progress != WANTED)
            continue;
        if (!blocks->is_on ||
            (meets_change && blocks_are_changing(blocks, key, key + 1)))
            want->progress = FETCHING;
        else
            seek(want);
        if (want->progress == IN_FILE)
            in_file = join_party(in_file, want);
        else if (want->progress == FETCHING)
            missing = join_party(missing, want);
    }
    if (missing)
        read->fetch(&missing->fetch);
    if (in_file)
        read_file(in_file);
}

static void run_ready(void *context)
{
    struct lookups *lookups = context;
    struct lookup *lookup;

    while ((lookup = TAILQ_FIRST(&lookups->ready))) {
        struct shelf_read *read = lookup->read;

        TAILQ_REMOVE(&lookups->ready, lookup, ready_link);
        lookup->is_ready = false;
        if (lookup->undone) {
            advance(lookup);
        } else {
            TAILQ_REMOVE(&lookups->open, lookup, link);
            free(lookup);
            read->done(read);
        }
    }
}

void lookup_start(struct lookups *lookups, struct shelf_read *read,
                  bool is_ahead)
{
    struct lookup *lookup =
        storm_allocate(sizeof *lookup + read->count * sizeof *lookup->wants);

    *lookup = (struct lookup){.lookups = lookups,
                              .blocks = lookups->blocks,
                              .read = read,
                              .is_ahead = is_ahead,
                              .undone = read->count};
    for (size_t i = 0; i < read->count; i++) {
        read->blocks[i].err = 0;
        lookup->wants[i] =
            (struct want){.lookup = lookup, .block = &read->blocks[i]};
    }
    TAILQ_INSERT_TAIL(&lookups->open, lookup, link);
    advance(lookup);
}

void lookups_init(struct lookups *lookups, struct blocks *blocks)
{
    lookups->blocks = blocks;
    TAILQ_INIT(&lookups->open);
    TAILQ_INIT(&lookups->ready);
    lookups->soon = storm_timer_new(run_ready, lookups);
    lookups->watch = storm_timer_new(release_aborted, lookups);
}

void lookups_free(struct lookups *lookups)
{
    storm_timer_free(lookups->soon);
    storm_timer_free(lookups->watch);
}
