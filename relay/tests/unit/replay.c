/* replay JOURNAL BLOCK_SIZE IMAGE COPY_OF_IMAGE
 *
 * Replays a journal's full commits into an image, for test_journal.py, and
 * prints a line for each commit and each record of a fast one.
 */
#include <inttypes.h>

#include "image.h"
#include "view/journal/journal.h"

static void print_record(const struct journal_record *record)
{
    static const char *const kinds[] = {NULL,   "add",    "delete", "create",
                                        "link", "unlink", "inode"};

    printf("%s %u", kinds[record->kind], record->inode);
    if (record->parent)
        printf(" %u %.*s", record->parent, (int)record->size, record->data);
    if (record->length)
        printf(" %u+%u %" PRIu64 "%s", record->logical, record->length,
               record->physical, record->unwritten ? " unwritten" : "");
    printf("\n");
}

int main(int argc, char **argv)
{
    struct image log = open_image(argv[1]), image = open_image(argv[3]);
    struct image before = open_image(argv[4]);
    uint32_t size = atoi(argv[2]);
    struct journal_source source = {size, log.size, 16 * size, read_image,
                                    &log};
    struct journal_commit *commit;
    struct storm_error error;
    struct journal *journal;
    static uint8_t data[65536];

    CHECK(journal_open(&source, &journal, &error) == 0);
    while (journal_next(journal, &commit, &error) == 0 && commit) {
        printf("%s %zu %zu\n", commit->fast ? "fast" : "full",
               commit->block_count, commit->revoked_count);
        for (size_t i = 0; i < commit->record_count; i++)
            print_record(&commit->records[i]);
        for (size_t i = 0; i < commit->revoked_count; i++) {
            uint64_t offset = commit->revoked[i] * size;

            read_image(&before, offset, data, size, NULL);
            CHECK(pwrite(image.file, data, size, offset) == size);
        }
        for (size_t i = 0; i < commit->block_count; i++) {
            const struct journal_block *block = &commit->blocks[i];

            CHECK(journal_read(journal, block, data, &error) == 0);
            CHECK(pwrite(image.file, data, size, block->number * size) == size);
        }
        journal_commit_free(commit);
    }
    CHECK(journal_next(journal, &commit, &error) == 0);
    journal_close(journal);
    return 0;
}
