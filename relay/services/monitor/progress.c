#include "progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "paths/text.h"

#define EXAMPLE_ROOM 96

struct sighting {
    uint64_t path_hash, expires_at;
};

/* As many sightings as the step needs: those that expire last. */
struct tally {
    struct sighting *sightings;
    uint64_t met_until;
    enum type type; /* Of the latest. */
    char example[EXAMPLE_ROOM];
};

struct progress {
    size_t count;
    struct tally tallies[];
};

static void start_afresh(struct progress *progress, const struct rule *rule)
{
    for (size_t i = 0; i < progress->count; i++) {
        progress->tallies[i].met_until = 0;
        memset(progress->tallies[i].sightings, 0,
               rule->steps[i].count * sizeof(struct sighting));
    }
}

struct progress *progress_new(const struct rule *rule)
{
    struct progress *progress = storm_allocate(
        sizeof *progress + rule->step_count * sizeof(struct tally));

    progress->count = rule->step_count;
    for (size_t i = 0; i < progress->count; i++)
        progress->tallies[i].sightings =
            storm_allocate(rule->steps[i].count * sizeof(struct sighting));
    start_afresh(progress, rule);
    return progress;
}

void progress_free(struct progress *progress)
{
    for (size_t i = 0; progress && i < progress->count; i++)
        free(progress->tallies[i].sightings);
    free(progress);
}

/* FNV-1a. */
static uint64_t hash_path(uint32_t filesystem, const char *path)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325) + ((uint64_t)filesystem << 32);

    for (; *path; path++)
        hash = (hash ^ (uint8_t)*path) * UINT64_C(0x100000001b3);
    return hash;
}

static struct sighting *first_to_expire(struct tally *tally, size_t count)
{
    struct sighting *first = tally->sightings;

    for (size_t i = 1; i < count; i++)
        if (tally->sightings[i].expires_at < first->expires_at)
            first = &tally->sightings[i];
    return first;
}

static void add_sighting(struct tally *tally, size_t count,
                         struct sighting sighting)
{
    size_t same = 0;

    while (same < count &&
           tally->sightings[same].path_hash != sighting.path_hash)
        same++;
    *(same < count ? &tally->sightings[same] : first_to_expire(tally, count)) =
        sighting;
    tally->met_until = first_to_expire(tally, count)->expires_at;
}

/* One access is one path to a step, even if both ends of a rename suit it. */
static const char *path_taken(const struct step *step,
                              const struct subject *subject)
{
    if (step_takes(step, subject->type, subject->path))
        return subject->path;
    if (subject->old_path && step_takes(step, subject->type, subject->old_path))
        return subject->old_path;
    return NULL;
}

static void describe(const struct progress *progress, const struct rule *rule,
                     uint64_t now, char *evidence)
{
    char whole[RULE_MAX_STEPS * (EXAMPLE_ROOM + 32)], *end = whole;

    for (size_t i = 0; i < progress->count; i++) {
        const struct tally *tally = &progress->tallies[i];

        if (tally->met_until <= now)
            continue;
        end += sprintf(end, "%s%s %s", end == whole ? "" : "; ",
                       type_name(tally->type), tally->example);
        if (rule->steps[i].count > 1)
            end += sprintf(end, " and %u more", rule->steps[i].count - 1);
    }
    text_shorten(evidence, EVIDENCE_ROOM, whole);
}

bool progress_note(struct progress *progress, const struct rule *rule,
                   const struct subject *subject, uint32_t filesystem,
                   uint64_t now, char evidence[EVIDENCE_ROOM])
{
    uint64_t expires_at = now + UINT64_C(1000) * rule->within_seconds;
    size_t met = 0;

    for (size_t i = 0; i < progress->count; i++) {
        struct tally *tally = &progress->tallies[i];
        const char *path = path_taken(&rule->steps[i], subject);

        if (path) {
            add_sighting(
                tally, rule->steps[i].count,
                (struct sighting){hash_path(filesystem, path), expires_at});
            tally->type = subject->type;
            text_shorten(tally->example, EXAMPLE_ROOM, path);
        }
        met += tally->met_until > now;
    }
    if (met < rule->need)
        return false;
    describe(progress, rule, now, evidence);
    start_afresh(progress, rule);
    return true;
}
