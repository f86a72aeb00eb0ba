#include "root.h"

#define FORMAT 1
#define HAS_SUSPECTS 1
#define FREE_WORD_SIZE 16

enum {
    AT_FORMAT = 0,
    AT_FLAGS = 2,
    AT_PAGE_COUNT = 4,
    AT_WORD_COUNT = 6,
    AT_JOURNAL = 8,
    AT_SEQUENCE = 16,
    AT_LAST_SERIAL = 24,
    AT_FRONTIER = 32,
    AT_USED = 40,
    AT_MAPPED = 48,
    AT_STORED = 56,
    AT_NODES = 64,
    AT_CHURN = 72,
    /* Then pointers to the further pages, free words, and the first page. */
    HEAD_SIZE = 80,
};

_Static_assert(HEAD_SIZE + MAX_PAGES * POINTER_SIZE +
                       SUMMARY_WORDS * FREE_WORD_SIZE + PAGE_BYTES <=
                   POOL_ROOT_SIZE,
               "the root must fit");

size_t root_encode(uint8_t bytes[POOL_ROOT_SIZE], const struct root *root,
                   const struct catalogue *catalogue)
{
    uint8_t *at = bytes + HEAD_SIZE;

    put_le16(bytes + AT_FORMAT, FORMAT);
    put_le16(bytes + AT_FLAGS, root->has_suspects ? HAS_SUSPECTS : 0);
    put_le16(bytes + AT_PAGE_COUNT, catalogue->page_count);
    put_le16(bytes + AT_WORD_COUNT, root->space.word_count);
    put_le64(bytes + AT_JOURNAL, root->journal);
    put_le64(bytes + AT_SEQUENCE, root->sequence);
    put_le64(bytes + AT_LAST_SERIAL, catalogue->last_serial);
    put_le64(bytes + AT_FRONTIER, root->space.frontier);
    put_le64(bytes + AT_USED, root->space.used);
    put_le64(bytes + AT_MAPPED, root->tally.mapped);
    put_le64(bytes + AT_STORED, root->tally.stored);
    put_le64(bytes + AT_NODES, root->tally.nodes);
    put_le64(bytes + AT_CHURN, root->tally.churn);
    for (unsigned i = 1; i < catalogue->page_count; i++, at += POINTER_SIZE)
        put_pointer(at, catalogue->pages[i]);
    for (size_t i = 0; i < root->space.word_count; i++, at += FREE_WORD_SIZE) {
        const struct free_word *word = &root->space.words[i];

        put_le64(at, word->index << 8 | word->lane);
        put_le64(at + 8, word->bits);
    }
    return at - bytes + catalogue_encode_page(catalogue, 0, at);
}

static bool decode(const uint8_t *bytes, size_t length, const struct pool *pool,
                   struct root *root, struct catalogue *catalogue)
{
    const struct pool_shape *shape = pool_shape(pool);
    const uint8_t *at = bytes + HEAD_SIZE;
    unsigned pages = le16(bytes + AT_PAGE_COUNT);

    *root = (struct root){
        .journal = le64(bytes + AT_JOURNAL),
        .sequence = le64(bytes + AT_SEQUENCE),
        .has_suspects = le16(bytes + AT_FLAGS) & HAS_SUSPECTS,
        .tally = {le64(bytes + AT_MAPPED), le64(bytes + AT_STORED),
                  le64(bytes + AT_NODES), le64(bytes + AT_CHURN)},
        .space.frontier = le64(bytes + AT_FRONTIER),
        .space.used = le64(bytes + AT_USED),
        .space.word_count = le16(bytes + AT_WORD_COUNT),
    };
    if (!pages || pages > MAX_PAGES || root->sequence > INT64_MAX ||
        root->space.frontier > shape->rows ||
        root->space.word_count > SUMMARY_WORDS ||
        length < HEAD_SIZE + (pages - 1) * POINTER_SIZE +
                     root->space.word_count * FREE_WORD_SIZE)
        return false;

    catalogue_extend(catalogue, pages);
    catalogue->last_serial = le64(bytes + AT_LAST_SERIAL);
    for (unsigned i = 1; i < pages; i++, at += POINTER_SIZE) {
        catalogue->pages[i] = get_pointer(at);
        if (!is_valid_pointer(pool, catalogue->pages[i]))
            return false;
        if (catalogue->pages[i].address)
            catalogue->unread_pages |= UINT64_C(1) << i;
    }
    for (size_t i = 0; i < root->space.word_count; i++, at += FREE_WORD_SIZE) {
        root->space.words[i] =
            (struct free_word){at[0], le64(at) >> 8, le64(at + 8)};
        if (at[0] >= lane_count(shape))
            return false;
    }
    return catalogue_decode_page(catalogue, 0, at, bytes + length - at, pool);
}

int root_decode(const struct pool *pool, struct root *root,
                struct catalogue *catalogue, struct storm_error *error)
{
    size_t length;
    const uint8_t *bytes = pool_root(pool, &length);

    if (length >= AT_FLAGS && le16(bytes + AT_FORMAT) != FORMAT)
        return storm_fail(error, ENOTSUP,
                          "the store's map has format %u, and this relay knows "
                          "only format %u",
                          le16(bytes + AT_FORMAT), FORMAT);
    if (length < HEAD_SIZE || !decode(bytes, length, pool, root, catalogue))
        return storm_fail(error, EBADMSG,
                          "the store's superblock passes its checksum, but its "
                          "list of versions makes no sense");
    return 0;
}
