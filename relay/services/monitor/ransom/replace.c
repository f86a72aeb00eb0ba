#include "replace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "suffix.h"

#define PAIRS_AT_ONCE 32
/* An initiator gives a commit 30 s. Each repetition would be reviewed anew. */
#define PATIENCE_MS 15000
/* A converter takes one kind of file. What gives this many kinds a foreign
 * suffix in place of their own takes whatever it finds. */
#define MANY_KINDS 3
/* Linux writes metadata out within this time, even with no journal. */
#define DELETION_LAG_MS 35000

/* ---- Verdicts ---- */

static bool is_swapped_for_foreign(const char *path, const char *new_path)
{
    return suffix_was_swapped(path, new_path) && suffix_is_foreign(new_path);
}

/* Whether a new name is reason enough to count a file. */
static bool is_alarming(const char *path, const char *new_path)
{
    return suffix_was_added(path, new_path) ||
           (suffix_is_telling(new_path) &&
            strcmp(suffix_of(path), suffix_of(new_path)));
}

static bool swaps_many_kinds(const struct replace *replace)
{
    uint64_t kinds = 0;

    for (size_t i = 0; i < replace->found_count; i++) {
        const struct pair *pair = &replace->found[i];
        const char *kind = suffix_of(pair->path);

        if (is_swapped_for_foreign(pair->path, pair->new_path))
            kinds |= UINT64_C(1) << path_hash(kind, strlen(kind)) % 64;
    }
    return __builtin_popcountll(kinds) >= MANY_KINDS;
}

/* What the original held, if that is worth anything as evidence. An archive may
 * well unpack to noise. */
static enum content original_of(const struct pair *pair)
{
    bool is_unpacked = pair->old.content == CONTENT_PACKED &&
                       suffix_was_removed(pair->path, pair->new_path);

    return is_unpacked ? CONTENT_UNCLEAR : pair->old.content;
}

/* With delayed allocation, the commit that deletes an original comes up to half
 * a minute before the content of its successor. The name must do until then. */
static void judge_pair(struct detector *detector, const struct pair *pair,
                       bool is_indiscriminate)
{
    enum content original = original_of(pair);
    bool is_noise = pair->new.content == CONTENT_NOISE;
    bool alarms = is_alarming(pair->path, pair->new_path) ||
                  (is_indiscriminate &&
                   is_swapped_for_foreign(pair->path, pair->new_path));

    if (!alarms && (!original || (pair->new.start && !is_noise)))
        return;

    struct damage *damage =
        detector_note(detector, pair->successor, pair->path, pair->new_path);

    if (damage) {
        damage->signals |=
            pair->is_rewritten ? SIGNAL_OVERWRITE : SIGNAL_REPLACE;
        if (damage->new_path && suffix_is_foreign(damage->new_path))
            damage->signals |= SIGNAL_RENAME;
        if (is_noise)
            damage->signals |= signal_of_loss(original);
        damage->is_awaited =
            original && !pair->new.start && damage->proof != PROOF_FIRM;
        damage->original = original;
        damage->old_start = pair->is_rewritten ? pair->old.start : 0;
    }
    if (!is_noise && !alarms)
        return;
    if (content_has_meaning(original))
        evidence_prove(detector->evidence, damage,
                       is_noise ? PROOF_FIRM : PROOF_NAME);
    else
        evidence_doubt(detector->evidence, damage);
}

static bool is_modified(const struct storm_file_info *before,
                        const struct storm_file_info *after)
{
    return before->mtime != after->mtime || before->mtime_ns != after->mtime_ns;
}

/* A rename alone harms nothing. But the time of a file changes as it is written
 * in the guest's cache, long before the new content is sent. */
static void judge_rename(struct detector *detector,
                         const struct storm_change *change)
{
    const struct storm_file_info *before = change->before;
    const struct storm_file_info *after = change->after;
    bool alarms = is_alarming(change->old_path, change->path);

    if (!before || !after || !S_ISREG(after->mode) ||
        (!alarms && !evidence_find(detector->evidence, change->file)))
        return;

    struct damage *damage =
        detector_note(detector, change->file, change->old_path, change->path);
    if (damage && suffix_is_foreign(change->path))
        damage->signals |= SIGNAL_RENAME;
    if (!alarms || !is_modified(before, after) || !before->size ||
        after->size < before->size)
        return;
    if (damage)
        damage->signals |= SIGNAL_OVERWRITE;
    if (change->old_start && before->size >= CONTENT_LEAST)
        evidence_prove(detector->evidence, damage, PROOF_NAME);
    else
        evidence_doubt(detector->evidence, damage);
}

/* With data=writeback, or no journal, a deleted file's blocks may go to another
 * before the deletion is committed. That is no overwriting. */
static void judge_deletion(const struct replace *replace,
                           const struct storm_change *change)
{
    struct evidence *evidence = replace->detector->evidence;
    struct damage *damage = evidence_find(evidence, change->file);

    if (!damage || !damage->proof || evidence->is_final || damage->new_path ||
        damage->signals & SIGNAL_REPLACE ||
        (change->after && change->after->links) ||
        wall_ms() - damage->time_ms > DELETION_LAG_MS)
        return;
    for (size_t i = 0; i < replace->found_count; i++)
        if (replace->found[i].path == change->path &&
            suffix_is_foreign(replace->found[i].new_path))
            return;
    evidence_retract(evidence, damage);
}

static void conclude(struct replace *replace)
{
    struct detector *detector = replace->detector;
    bool is_indiscriminate = swaps_many_kinds(replace);

    for (size_t i = 0; i < replace->change_count; i++) {
        const struct storm_change *change = replace->changes[i];

        if (change->kind == STORM_DELETE)
            judge_deletion(replace, change);
        if (change->kind == STORM_RENAME)
            judge_rename(detector, change);
    }
    for (size_t i = 0; i < replace->found_count; i++) {
        judge_pair(detector, &replace->found[i], is_indiscriminate);
        free(replace->found[i].new_path);
    }
    free(replace->found);
    detector->judged(detector->context, true);
    replace->reviewed(replace->context);
}

/* ---- Reading: the successor, and the original unless that clears it ---- */

struct reading {
    struct replace *replace;
    struct pair *pair;
};

static void read_pairs(struct replace *replace);

static void end_reading(struct reading *reading)
{
    struct replace *replace = reading->replace;

    free(reading);
    replace->open--;
    read_pairs(replace);
}

static void original_read(void *context, const uint8_t *data)
{
    struct reading *reading = context;
    struct pair *pair = reading->pair;

    if (data)
        pair->old.content = content_of_head(data, pair->old.size);
    if (content_has_meaning(pair->old.content) &&
        (pair->new.content == CONTENT_NOISE ||
         suffix_is_foreign(pair->new_path)))
        detector_encourage(reading->replace->detector);
    end_reading(reading);
}

static void successor_read(void *context, const uint8_t *data)
{
    struct reading *reading = context;
    struct pair *pair = reading->pair;

    if (data)
        pair->new.content = content_of_head(data, pair->new.size);
    /* With data=writeback, blocks are still blank after their commit. */
    if (content_has_meaning(pair->new.content))
        end_reading(reading);
    else
        detector_sample_head(reading->replace->detector, &pair->old,
                             original_read, reading);
}

static void read_pair(struct replace *replace, struct pair *pair)
{
    struct detector *detector = replace->detector;

    if (!pair->old.start || pair->old.size < CONTENT_LEAST ||
        suffix_explains_noise(pair->new_path) || !detector_may_sample(detector))
        return;

    struct reading *reading = storm_allocate(sizeof *reading);
    *reading = (struct reading){replace, pair};
    replace->open++;
    detector_charge(detector);
    if (pair->new.start)
        detector_sample_head(detector, &pair->new, successor_read, reading);
    else
        detector_sample_head(detector, &pair->old, original_read, reading);
}

/* When the ration is used up, the reads that are open may yet renew it. */
static void read_pairs(struct replace *replace)
{
    while (replace->open < PAIRS_AT_ONCE && storm_now() < replace->deadline &&
           replace->next < replace->found_count &&
           (!replace->open || detector_may_sample(replace->detector)))
        read_pair(replace, &replace->found[replace->next++]);
    if (!replace->open)
        conclude(replace);
}

void replace_review(struct replace *replace,
                    const struct storm_change *const *changes, size_t count,
                    storm_callback_fn *reviewed, void *context)
{
    replace->changes = changes;
    replace->change_count = count;
    replace->reviewed = reviewed;
    replace->context = context;
    replace->next = 0;
    replace->deadline = storm_now() + PATIENCE_MS;
    replace->found_count =
        pairs_find(replace->pairs, changes, count, &replace->found);
    read_pairs(replace);
}
