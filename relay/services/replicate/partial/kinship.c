#include "kinship.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <storm/view.h>

#include "partial.h"

#define MAX_FILESYSTEMS 512 /* As many as the view finds. */
#define NAME_ROOM 64
/* A disk is blank if this much of its start is. */
#define BLANK_BYTES MIB
#define SECTOR 512
#define LARGEST_BLOCK 4096

struct found {
    struct storm_identity identity;
    char name[NAME_ROOM];
};

struct survey {
    struct found filesystems[MAX_FILESYSTEMS];
    size_t count;
    bool is_blank;
    uint8_t first_sector[SECTOR];
    struct storm_error error;
};

struct test {
    struct kinship_case given;
    struct survey theirs, ours; /* Of the copy, and of the original. */
    uint8_t at_mark[LARGEST_BLOCK];
};

/* ---- On a worker ---- */

static void add(void *context, const struct storm_identity *identity)
{
    struct survey *survey = context;

    if (survey->count == MAX_FILESYSTEMS)
        return;

    struct found *found = &survey->filesystems[survey->count++];

    found->identity = *identity;
    snprintf(found->name, sizeof found->name, "%s", identity->name);
}

static void take_survey(struct survey *survey, struct storm_disk *disk)
{
    size_t length = MIN(BLANK_BYTES, storm_disk_geometry(disk)->size);
    uint8_t *start = storm_allocate(length);
    struct storm_error error;

    if (storm_disk_read(disk, 0, start, length, &error) < 0 ||
        storm_view_identify(disk, add, survey, &error) < 0) {
        survey->error = error;
    } else {
        survey->is_blank = !survey->count && all_zero(start, length);
        memcpy(survey->first_sector, start, SECTOR);
    }
    free(start);
}

static void survey_copy(void *context)
{
    struct test *test = context;
    struct storm_disk *copy = test->given.copy;
    const struct mark *mark = &test->given.mark;

    if (!mark->length || !storm_disk_read(copy, mark->offset, test->at_mark,
                                          storm_disk_geometry(copy)->block_size,
                                          &test->theirs.error))
        take_survey(&test->theirs, copy);
}

static void survey_original(void *context)
{
    struct test *test = context;

    take_survey(&test->ours, test->given.original);
}

/* ---- The verdict ---- */

static bool is_older(const struct storm_identity *a,
                     const struct storm_identity *b)
{
    return a->has_journal && b->has_journal &&
           (int32_t)(a->next_commit - b->next_commit) < 0;
}

/* Of several with that UUID, the newest. */
static const struct storm_identity *find(const struct survey *survey,
                                         const struct storm_identity *wanted)
{
    const struct storm_identity *best = NULL;

    for (size_t i = 0; i < survey->count; i++) {
        const struct storm_identity *each = &survey->filesystems[i].identity;

        if (!memcmp(each->uuid, wanted->uuid, sizeof each->uuid) &&
            (!best || is_older(best, each)))
            best = each;
    }
    return best;
}

static void find_doubt(const struct test *test, struct storm_error *doubt)
{
    if (test->ours.is_blank && !test->theirs.is_blank)
        storm_fail(doubt, ESTALE, "the original is blank");
    else if (test->ours.count && !test->theirs.count &&
             !test->theirs.is_blank &&
             memcmp(test->ours.first_sector, test->theirs.first_sector, SECTOR))
        storm_fail(doubt, ESTALE,
                   "a partial copy holds other data than the original's");
    for (size_t i = 0; i < test->theirs.count && !doubt->code; i++) {
        const struct found *theirs = &test->theirs.filesystems[i];
        const struct storm_identity *ours =
            find(&test->ours, &theirs->identity);

        if (!ours)
            storm_fail(doubt, ESTALE,
                       "the original no longer has the file system (%s) that "
                       "a partial copy holds",
                       theirs->name);
        else if (is_older(ours, &theirs->identity))
            storm_fail(doubt, ESTALE,
                       "the original's file system (%s) is older than that of "
                       "a partial copy",
                       theirs->name);
    }
}

static void conclude(void *context)
{
    struct test *test = context;
    const struct mark *mark = &test->given.mark;
    const struct survey *ours = &test->ours, *theirs = &test->theirs;
    struct kinship kinship = {
        .original_is_blank = ours->is_blank,
        .copy_has_filesystem = theirs->count,
        .copy_lacks_filesystem = theirs->is_blank && !ours->is_blank,
        .copy_lacks_mark = memcmp(test->at_mark, mark->bytes, mark->length),
    };

    if (theirs->error.code)
        storm_fail(&kinship.failure, theirs->error.code,
                   "it cannot be read: %s", theirs->error.message);
    else if (ours->error.code)
        storm_fail(&kinship.failure, ours->error.code,
                   PARTIAL_KEPT "the original cannot be read: %s",
                   ours->error.message);
    else
        find_doubt(test, &kinship.doubt);
    for (size_t i = 0; i < ours->count; i++)
        kinship.copy_lacks_filesystem |=
            !find(theirs, &ours->filesystems[i].identity);
    test->given.done(test->given.context, &kinship);
    free(test);
}

/* The original comes second, since it may move on meanwhile. */
static void copy_is_surveyed(void *context)
{
    struct test *test = context;

    if (test->given.copy_was_read)
        test->given.copy_was_read(test->given.context);
    if (test->theirs.error.code)
        conclude(test);
    else
        storm_work(survey_original, conclude, test);
}

void kinship_test(const struct kinship_case *kinship_case)
{
    struct test *test = storm_allocate(sizeof *test);

    memset(test, 0, sizeof *test);
    test->given = *kinship_case;
    storm_work(survey_copy, copy_is_surveyed, test);
}

struct storm_error kinship_plea(const struct kinship *kinship)
{
    struct storm_error plea;

    storm_fail(&plea, ESTALE,
               PARTIAL_KEPT "%s; rebuild the copy to overwrite it",
               kinship->doubt.message);
    return plea;
}
