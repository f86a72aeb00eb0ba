/* The view's journal follower.
 *
 * The input is a byte that sets the budget, and steps (see steps.h).
 */
#include "view/journal/journal.h"

#include <isa-l/crc.h>

#include "steps.h"

#define BLOCK 1024

enum hint {
    UNSEEN = 1 << 0,
    REOPEN = 1 << 1,
    DISCARD = 1 << 2,
};

static uint8_t image[32 * BLOCK];

/* In place of the library's, so that a changed commit stays valid. */
unsigned crc32_iscsi(unsigned char *data, int length, unsigned start)
{
    return 0;
}

static int read_image(void *context, uint64_t offset, void *data, size_t length,
                      struct storm_error *error)
{
    REQUIRE((offset | length) % BLOCK == 0 && offset + length <= sizeof image);
    memcpy(data, image + offset, length);
    return 0;
}

static void check_commit(struct journal *journal,
                         const struct journal_commit *commit, size_t budget)
{
    uint8_t data[BLOCK];
    struct storm_error error;
    size_t kept = 0;

    REQUIRE(commit->fast ? !commit->block_count : !commit->record_count);
    for (size_t i = 0; i < commit->block_count; i++) {
        const struct journal_block *block = &commit->blocks[i];

        REQUIRE(i == 0 || block[-1].number < block->number);
        for (size_t j = 0; j < commit->revoked_count; j++)
            REQUIRE(commit->revoked[j] != block->number);
        REQUIRE(journal_read(journal, block, data, &error) == 0);
        kept += block->data ? BLOCK : 0;
    }
    REQUIRE(kept <= budget);
    for (size_t i = 0; i < commit->record_count; i++)
        if (commit->records[i].size)
            memcpy(data, commit->records[i].data, commit->records[i].size);
}

/* Returns the journal, or NULL if it has failed. */
static struct journal *take_commits(struct journal *journal, size_t budget)
{
    struct journal_commit *commit;
    struct storm_error error;

    for (size_t count = 0; journal_next(journal, &commit, &error) == 0;) {
        if (!commit)
            return journal;
        REQUIRE(++count < sizeof image / BLOCK);
        check_commit(journal, commit, budget);
        journal_commit_free(commit);
    }
    REQUIRE(!commit);
    journal_close(journal);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    struct journal_source source = {
        BLOCK, sizeof image, take_byte(&input) * BLOCK, read_image, NULL};
    struct journal *journal = NULL;
    struct storm_error error;

    memset(image, 0, sizeof image);
    while (input.size) {
        struct step step = take_step(&input, image, sizeof image);
        const void *data = step.hints & DISCARD ? NULL : image + step.offset;

        if (step.hints & UNSEEN)
            continue;
        if (journal && !(step.hints & REOPEN)) {
            journal_may_commit(journal, step.offset, data, step.length);
            journal_write(journal, step.offset, data, step.length);
        } else {
            journal_close(journal);
            journal = NULL;
            if (journal_open(&source, &journal, &error) < 0)
                continue;
        }
        journal = take_commits(journal, source.budget);
    }
    journal_close(journal);
    return 0;
}
