#include "options.h"

#include <stdio.h>

#define LEAST_SIZE (64 * KIB)
#define MOST_SIZE (UINT64_C(1) << 40)
#define MOST_PREFETCH (8 * MIB)
/* No stream is read further ahead than this part of the cache. */
#define PREFETCH_PART 16

const struct storm_option cache_options[] = {
    {.name = "file",
     .flags = STORM_REQUIRED,
     .description = "A file on a local disk, which is made if it is missing."},
    {.name = "size",
     .fallback = "1G",
     .description = "The most that the file takes."},
    {.name = "keep-free",
     .fallback = "0",
     .description = "The file grows only while its disk has so much free."},
    {.name = "policy",
     .choices = "insight|lru",
     .fallback = "insight",
     .description = "Keep blocks by their class, or by their last use alone."},
    {.name = "shares",
     .fallback = "25:50:25",
     .description = "Percent for a store's map, base images and active data."},
    {.name = "prefetch",
     .fallback = "1M",
     .description = "How far to read ahead of sequential reads; 0 for never."},
    {.name = "write",
     .choices = "through|back",
     .fallback = "through",
     .description = "Whether a write ends on the volume, or in the log."},
    {.name = "log", .description = "With write=back: the URL of the log."},
    {.name = "volume",
     .description = "A name to tie the log to, in place of the LUN's own."},
    {.name = "adopt-log",
     .choices = "yes|no",
     .fallback = "no",
     .description = "Use the log although it is damaged or does not match."},
    {0},
};

static bool option_is(const struct storm_stage *stage, const char *name,
                      const char *value)
{
    return !strcmp(storm_stage_option(stage, name, 0), value);
}

bool cache_wants_classes(const struct storm_stage *stage)
{
    return option_is(stage, "policy", "insight");
}

static int read_shares(struct cache *cache, struct storm_error *error)
{
    const char *text = storm_stage_option(cache->stage, "shares", 0);
    unsigned *percent = cache->blocks.policy.percent;
    int length = 0;

    sscanf(text, "%3u:%3u:%3u%n", &percent[SHARE_MAP], &percent[SHARE_BASE],
           &percent[SHARE_ACTIVE], &length);
    if (!length || text[length] || text[strspn(text, "0123456789:")] ||
        percent[SHARE_MAP] + percent[SHARE_BASE] + percent[SHARE_ACTIVE] != 100)
        return storm_fail(error, EINVAL,
                          "shares must be three percentages that add up to "
                          "100, as in 25:50:25, not \"%s\"",
                          text);
    return 0;
}

static int read_log(struct cache *cache, struct storm_error *error)
{
    struct storm_stage *stage = cache->stage;
    const char *url = storm_stage_option(stage, "log", 0);
    struct log_config config = {
        .stage = stage,
        .volume = storm_stage_option(stage, "volume", 0),
        .is_adopted = option_is(stage, "adopt-log", "yes"),
    };

    if (option_is(stage, "write", "through"))
        return url || config.volume || config.is_adopted
                   ? storm_fail(error, EINVAL,
                                "log, volume and adopt-log are only for "
                                "write=back; drain a log before you leave it "
                                "out")
                   : 0;
    if (!url)
        return storm_fail(error, EINVAL,
                          "write=back needs log=URL, a volume of its own");
    if (storm_stage_add_leg(stage, url, &config.leg, error) < 0)
        return storm_fail(error, error->code, "log: %s", error->message);
    cache->log = log_new(&config);
    return 0;
}

int cache_read_options(struct cache *cache, struct storm_error *error)
{
    struct storm_stage *stage = cache->stage;
    uint64_t prefetch = 0;

    cache->path = storm_stage_option(stage, "file", 0);
    if (!*cache->path)
        return storm_fail(error, EINVAL, "file must name a path");
    if (storm_stage_number(stage, "size", LEAST_SIZE, MOST_SIZE, &cache->size,
                           error) < 0 ||
        storm_stage_number(stage, "prefetch", 0, MOST_PREFETCH, &prefetch,
                           error) < 0 ||
        storm_stage_number(stage, "keep-free", 0, INT64_MAX,
                           &cache->blocks.keep_free, error) < 0 ||
        read_shares(cache, error) < 0)
        return -error->code;
    cache->blocks.policy.is_lru = !cache_wants_classes(stage);
    cache->ahead.window =
        roundup(MIN(prefetch, cache->size / PREFETCH_PART), PAGE);
    return read_log(cache, error);
}
