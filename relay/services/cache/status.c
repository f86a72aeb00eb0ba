#include "status.h"

static uint64_t in_bytes(const struct blocks *blocks, uint64_t count)
{
    return count * blocks->block_size;
}

static const char *disk_word(const struct blocks *blocks)
{
    static const char *const words[] = {"ok", "full", "failed"};

    return blocks->file && file_is_slow(blocks->file) ? "slow"
                                                      : words[blocks->state];
}

static void list_classes(const struct blocks *blocks,
                         struct storm_report *report)
{
    storm_report_append(report, "classes", NULL);
    for (unsigned io_class = 0; io_class < CLASSES; io_class++) {
        const struct tally *tally = &blocks->counters.by_class[io_class];
        uint32_t held = blocks->policy.by_class[io_class];

        if (tally->hits || tally->misses || held)
            storm_report_append(
                report, "classes",
                STORM_FIELDS(
                    STORM_NUMBER("class", io_class),
                    STORM_NUMBER("hits", tally->hits),
                    STORM_NUMBER("misses", tally->misses),
                    STORM_NUMBER("held_bytes", in_bytes(blocks, held))));
    }
}

static void list_shares(const struct blocks *blocks,
                        struct storm_report *report)
{
    static const char *const names[SHARES] = {"map", "base", "active"};
    const struct policy *policy = &blocks->policy;

    for (enum share share = 0; share < SHARES; share++)
        storm_report_append(
            report, "shares",
            STORM_FIELDS(
                STORM_TEXT("share", names[share]),
                STORM_NUMBER("percent", policy->percent[share]),
                STORM_NUMBER("hits", blocks->counters.by_share[share].hits),
                STORM_NUMBER("misses", blocks->counters.by_share[share].misses),
                STORM_NUMBER("held_bytes",
                             in_bytes(blocks, policy->by_share[share]))));
}

void cache_status(void *self, struct storm_report *report)
{
    const struct cache *cache = self;
    const struct blocks *blocks = &cache->blocks;
    const struct counters *counters = &blocks->counters;
    struct tally all = {0};

    for (enum share share = 0; share < SHARES; share++) {
        all.hits += counters->by_share[share].hits;
        all.misses += counters->by_share[share].misses;
    }
    storm_report_add(
        report,
        STORM_FIELDS(
            STORM_TEXT("policy", blocks->policy.is_lru ? "lru" : "insight"),
            STORM_TEXT("write", cache->log ? "back" : "through"),
            STORM_TEXT("keyed_by", blocks->is_by_place ? "place" : "offset"),
            STORM_NUMBER("size", cache->size),
            STORM_NUMBER("block_size", blocks->block_size),
            STORM_NUMBER("memory",
                         blocks_memory(blocks) +
                             (cache->log ? log_most_memory(cache->log) : 0)),
            STORM_TEXT("disk", disk_word(blocks)),
            STORM_TEXT("disk_reason", blocks->trouble.message),
            STORM_NUMBER("held_bytes", in_bytes(blocks, blocks->table.count)),
            STORM_NUMBER(
                "ahead_bytes",
                in_bytes(blocks, blocks->policy.by_share[SHARE_AHEAD])),
            STORM_NUMBER("hits", all.hits), STORM_NUMBER("misses", all.misses),
            STORM_NUMBER("joined", counters->joined),
            STORM_NUMBER("prefetched", counters->prefetched),
            STORM_NUMBER("prefetch_hits", counters->prefetch_hits),
            STORM_NUMBER("evicted", counters->evicted),
            STORM_NUMBER("skipped", counters->skipped),
            STORM_NUMBER("damaged", counters->damaged),
            STORM_NUMBER("purges", counters->purges)));
    list_classes(blocks, report);
    list_shares(blocks, report);
    log_status(cache->log, report);
}

int cache_command(void *self, const char *action, const char *argument,
                  struct storm_report *report, struct storm_error *error)
{
    struct cache *cache = self;

    if (!strcmp(action, "drain") || !strcmp(action, "pause") ||
        !strcmp(action, "resume"))
        return log_command(cache->log, action, argument, report, error);
    if (!strcmp(action, "empty"))
        blocks_forget(&cache->blocks, 0, UINT64_MAX);
    else if (!strcmp(action, "reset"))
        cache->blocks.counters = (struct counters){0};
    else
        return storm_fail(error, EINVAL,
                          "the actions are drain, empty, pause, reset and "
                          "resume");
    return 0;
}
