#include "merges.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MERGE_MS 1000
#define LEAST_SLEEP_MS 100 /* Or each file would wake the relay by itself. */
#define MAX_SIZE (4 << 20) /* Past this, the oldest are reported early. */

struct key {
    struct storm_file file;
    uint32_t type;
};

/* One second of one file's reads, or of its writes. */
struct merge {
    struct key key;
    LIST_ENTRY(merge) in_bucket;
    TAILQ_ENTRY(merge) link;
    uint64_t ends_at;
    uint64_t naming; /* When the path was last known to be right. */
    uint64_t offset, bytes, count;
    size_t size;
    const char *filesystem; /* It follows the path. */
    char path[];
};

static struct merge_bucket *bucket_of(struct merges *merges,
                                      const struct key *key)
{
    uint32_t hash = key->file.inode * UINT32_C(0x9e3779b1);

    return &merges->buckets[hash >> (32 - MERGES_BUCKET_BITS)];
}

static struct merge *find(struct merges *merges, const struct key *key)
{
    struct merge *merge;

    LIST_FOREACH(merge, bucket_of(merges, key), in_bucket)
        if (!memcmp(&merge->key, key, sizeof *key))
            break;
    return merge;
}

static void report(struct merges *merges, struct merge *merge)
{
    struct event event = {.type = type_name(merge->key.type),
                          .filesystem = merge->filesystem,
                          .names[NAME_PATH] = merge->path};

    event_add(&event, STORM_FIELDS(STORM_NUMBER("inode", merge->key.file.inode),
                                   STORM_NUMBER("offset", merge->offset),
                                   STORM_NUMBER("bytes", merge->bytes),
                                   STORM_NUMBER("count", merge->count)));
    outlet_send(merges->outlet, &event);
    merge->count = merge->bytes = 0;
}

static void start_second(struct merges *merges, struct merge *merge)
{
    if (TAILQ_EMPTY(&merges->by_age))
        storm_timer_start(merges->timer, MERGE_MS);
    merge->ends_at = storm_now() + MERGE_MS;
    TAILQ_INSERT_TAIL(&merges->by_age, merge, link);
}

static void finish(struct merges *merges, struct merge *merge)
{
    if (merge->count)
        report(merges, merge);
    TAILQ_REMOVE(&merges->by_age, merge, link);
    LIST_REMOVE(merge, in_bucket);
    merges->size -= merge->size;
    free(merge);
}

/* A file that is still busy goes on to its next second. */
static void end_seconds(void *context)
{
    struct merges *merges = context;
    struct merge *merge;

    while ((merge = TAILQ_FIRST(&merges->by_age)) &&
           merge->ends_at <= storm_now()) {
        if (merge->count) {
            report(merges, merge);
            TAILQ_REMOVE(&merges->by_age, merge, link);
            start_second(merges, merge);
        } else {
            finish(merges, merge);
        }
    }
    if (merge)
        storm_timer_start(merges->timer,
                          MAX(merge->ends_at - storm_now(), LEAST_SLEEP_MS));
}

static struct merge *begin(struct merges *merges, const struct key *key,
                           const char *path)
{
    const char *filesystem =
        storm_view_filesystem(merges->view, key->file.filesystem);
    size_t size = sizeof(struct merge) + strlen(path) + strlen(filesystem) + 2;
    struct merge *merge = storm_allocate(size);

    while (merges->size + size > MAX_SIZE)
        finish(merges, TAILQ_FIRST(&merges->by_age));
    *merge = (struct merge){.key = *key, .size = size};
    merge->filesystem = strcpy(stpcpy(merge->path, path) + 1, filesystem);
    LIST_INSERT_HEAD(bucket_of(merges, key), merge, in_bucket);
    merges->size += size;
    start_second(merges, merge);
    return merge;
}

static void tally(struct merge *merge, const struct storm_access *access)
{
    merge->offset = merge->count ? MIN(merge->offset, access->file_offset)
                                 : access->file_offset;
    merge->bytes += access->length;
    merge->count++;
}

void merges_add(struct merges *merges, enum type type,
                const struct storm_access *access, size_t name)
{
    struct key key = {access->file, type};
    struct merge *merge = find(merges, &key);
    uint64_t naming = storm_view_naming(merges->view);
    char path[STORM_PATH_ROOM];

    if (merge && merge->naming == naming) {
        tally(merge, access);
        return;
    }
    if (storm_view_path(merges->view, key.file, name, path, sizeof path) < 0)
        return;

    bool is_first = !merge || strcmp(merge->path, path);
    if (merge && is_first)
        finish(merges, merge);
    if (is_first)
        merge = begin(merges, &key, path);
    merge->naming = naming;
    tally(merge, access);
    if (is_first)
        report(merges, merge);
}

void merges_flush_file(struct merges *merges, struct storm_file file)
{
    for (enum type type = TYPE_READ; type <= TYPE_WRITE; type++) {
        struct merge *merge = find(merges, &(struct key){file, type});

        if (merge)
            finish(merges, merge);
    }
}

void merges_flush(struct merges *merges)
{
    while (!TAILQ_EMPTY(&merges->by_age))
        finish(merges, TAILQ_FIRST(&merges->by_age));
}

void merges_init(struct merges *merges, struct storm_view *view,
                 struct outlet *outlet)
{
    *merges = (struct merges){.view = view,
                              .outlet = outlet,
                              .timer = storm_timer_new(end_seconds, merges)};
    TAILQ_INIT(&merges->by_age);
}

void merges_free(struct merges *merges)
{
    storm_timer_free(merges->timer);
}
