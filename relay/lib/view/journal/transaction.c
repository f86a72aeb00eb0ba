#include "transaction.h"

#include <endian.h>
#include <isa-l/crc.h>

/* In one commit. The largest journal would allow many times more. */
#define MAX_BLOCKS (1u << 20)
#define MAX_REVOKES (1u << 22)

#define TAIL_SIZE 4 /* The checksum of a descriptor or revoke block. */
#define REVOKE_LENGTH 12
#define REVOKE_RECORDS 16
#define COMMIT_CHECKSUM_TYPE 12
#define COMMIT_CHECKSUM 16

enum tag_flag {
    ESCAPED = 1 << 0,
    SAME_UUID = 1 << 1,
    LAST_TAG = 1 << 3,
};

struct walk {
    const struct jbd2_super *super;
    struct jbd2_log *log;
    struct journal_commit *commit;
    struct storm_error *error;
    size_t budget;
    uint32_t position;
    uint32_t left; /* Blocks until the walk has gone round the ring. */
    uint32_t seed; /* Of checksums 2 and 3. */
    uint32_t sum;  /* Checksum 1, inverted. */
    bool damaged;
    uint8_t *header, *content; /* A block each. */
};

void jbd2_unescape(uint8_t *block)
{
    memcpy(block, &(uint32_t){htobe32(JBD2_MAGIC)}, 4);
}

/* With no block, it only steps over one. */
static int take_block(struct walk *walk, uint8_t *block)
{
    uint32_t position = walk->position;

    if (walk->left == 0)
        return 0;
    walk->left--;
    if (++walk->position == walk->super->last)
        walk->position = walk->super->first;
    return block ? jbd2_log_get(walk->log, position, block, walk->error) : 1;
}

/* Checks a header block that holds its own checksum. */
static void check_header(struct walk *walk, size_t checksum_offset)
{
    uint8_t *field = walk->header + checksum_offset;
    uint32_t stored = be32(field);

    memset(field, 0, 4);
    walk->damaged |= stored != crc32_iscsi(walk->header,
                                           walk->super->block_size, walk->seed);
}

/* Returns how much of a descriptor or revoke block may hold entries. */
static size_t check_list(struct walk *walk)
{
    size_t size = walk->super->block_size;

    if (walk->super->checksum < 2)
        return size;
    check_header(walk, size - TAIL_SIZE);
    return size - TAIL_SIZE;
}

static void check_content(struct walk *walk, const uint8_t *tag,
                          const uint8_t *content)
{
    const struct jbd2_super *super = walk->super;
    uint32_t sequence = htobe32(walk->commit->sequence), sum;

    if (super->checksum == 1)
        walk->sum = crc32_ieee(walk->sum, content, super->block_size);
    if (super->checksum < 2)
        return;
    sum = crc32_iscsi((uint8_t *)&sequence, sizeof sequence, walk->seed);
    sum = crc32_iscsi((uint8_t *)content, super->block_size, sum);
    walk->damaged |= super->checksum == 3 ? sum != be32(tag + 12)
                                          : (uint16_t)sum != be16(tag + 4);
}

static void check_commit(struct walk *walk)
{
    if (walk->super->checksum >= 2)
        check_header(walk, COMMIT_CHECKSUM);
    else if (walk->super->checksum && walk->header[COMMIT_CHECKSUM_TYPE])
        walk->damaged |= be32(walk->header + COMMIT_CHECKSUM) != ~walk->sum;
}

static size_t tag_size(const struct jbd2_super *super)
{
    if (super->checksum == 3)
        return 16;
    return 8 + (super->wide ? 4 : 0) + (super->checksum == 2 ? 2 : 0);
}

static uint16_t tag_flags(const uint8_t *tag)
{
    return be16(tag + 6);
}

static int read_content(struct walk *walk, const uint8_t *tag)
{
    size_t size = walk->super->block_size;
    uint64_t high = walk->super->wide ? be32(tag + 8) : 0;
    struct journal_block block = {
        .number = high << 32 | be32(tag),
        .position = walk->position,
        .escaped = tag_flags(tag) & ESCAPED,
    };
    const uint8_t *held = jbd2_log_peek(walk->log, walk->position);
    int found = take_block(walk, held ? NULL : walk->content);

    if (found <= 0)
        return found;
    if (walk->commit->block_count == MAX_BLOCKS)
        return storm_fail(walk->error, E2BIG,
                          "a commit has more than %u blocks", MAX_BLOCKS);
    check_content(walk, tag, held ?: walk->content);
    if (!held && walk->budget >= size) {
        if (block.escaped)
            jbd2_unescape(walk->content);
        walk->budget -= size;
        block.data = duplicate(walk->content, size);
    }
    APPEND(walk->commit->blocks, walk->commit->block_count, block);
    return 1;
}

static int read_descriptor(struct walk *walk)
{
    const struct jbd2_super *super = walk->super;
    size_t end = check_list(walk), size = tag_size(super);

    if (super->checksum == 1)
        walk->sum = crc32_ieee(walk->sum, walk->header, super->block_size);
    for (size_t at = JBD2_HEADER_SIZE; at + size <= end;) {
        const uint8_t *tag = walk->header + at;
        int found = read_content(walk, tag);

        if (found <= 0 || tag_flags(tag) & LAST_TAG)
            return found;
        at += size + (tag_flags(tag) & SAME_UUID ? 0 : sizeof super->uuid);
    }
    return 1;
}

static int read_revokes(struct walk *walk)
{
    struct journal_commit *commit = walk->commit;
    size_t size = walk->super->wide ? 8 : 4;
    size_t end = be32(walk->header + REVOKE_LENGTH);

    if (end > check_list(walk)) {
        walk->damaged = true;
        return 1;
    }
    for (size_t at = REVOKE_RECORDS; at + size <= end; at += size) {
        const uint8_t *record = walk->header + at;

        if (commit->revoked_count == MAX_REVOKES)
            return storm_fail(walk->error, E2BIG,
                              "a commit revokes more than %u blocks",
                              MAX_REVOKES);
        APPEND(commit->revoked, commit->revoked_count,
               size == 8 ? be64(record) : be32(record));
    }
    return 1;
}

static int walk_to_commit(struct walk *walk)
{
    int found;

    while ((found = take_block(walk, walk->header)) > 0) {
        if (jbd2_sequence(walk->header) != walk->commit->sequence)
            return 0;
        switch (jbd2_type(walk->header)) {
        case JBD2_DESCRIPTOR:
            found = read_descriptor(walk);
            break;
        case JBD2_REVOKE:
            found = read_revokes(walk);
            break;
        case JBD2_COMMIT:
            check_commit(walk);
            return 1;
        default:
            return 0;
        }
        if (found <= 0)
            break;
    }
    return found;
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

/* By number, and then in the order of the log, which began at *start. */
static int compare_blocks(const void *a, const void *b, void *start)
{
    const struct journal_block *left = a, *right = b;
    uint32_t origin = *(uint32_t *)start;

    return compare_numbers(&left->number, &right->number)
               ?: left->position - origin < right->position - origin ? -1
                                                                     : 1;
}

static bool revokes(const struct journal_commit *commit, uint64_t number)
{
    return commit->revoked &&
           bsearch(&number, commit->revoked, commit->revoked_count,
                   sizeof number, compare_numbers);
}

/* Leaves what a replay would: the last copy of each block, unless revoked. */
static void settle(struct journal_commit *commit, uint32_t start)
{
    struct journal_block *blocks = commit->blocks;
    size_t count = commit->block_count;

    if (commit->revoked)
        qsort(commit->revoked, commit->revoked_count, sizeof *commit->revoked,
              compare_numbers);
    if (blocks)
        qsort_r(blocks, count, sizeof *blocks, compare_blocks, &start);
    commit->block_count = 0;
    for (size_t i = 0; i < count; i++) {
        if ((i + 1 < count && blocks[i + 1].number == blocks[i].number) ||
            revokes(commit, blocks[i].number))
            free((void *)blocks[i].data);
        else
            blocks[commit->block_count++] = blocks[i];
    }
}

/* The log has no more use for the blocks of a whole commit. */
static void take_content(struct walk *walk)
{
    size_t size = walk->super->block_size;

    for (size_t i = 0; i < walk->commit->block_count; i++) {
        struct journal_block *block = &walk->commit->blocks[i];
        uint8_t *data = walk->budget >= size
                            ? jbd2_log_take(walk->log, block->position)
                            : NULL;

        if (!data)
            continue;
        if (block->escaped)
            jbd2_unescape(data);
        block->data = data;
        walk->budget -= size;
    }
}

int jbd2_read_transaction(const struct jbd2_super *super, struct jbd2_log *log,
                          size_t budget, uint32_t *position,
                          struct journal_commit *commit,
                          struct storm_error *error)
{
    struct walk walk = {
        .super = super,
        .log = log,
        .commit = commit,
        .error = error,
        .budget = budget,
        .position = *position,
        .left = super->last - super->first,
        .seed = crc32_iscsi((uint8_t *)super->uuid, sizeof super->uuid, ~0u),
        .header = storm_allocate(super->block_size),
        .content = storm_allocate(super->block_size),
    };
    int found = walk_to_commit(&walk);

    free(walk.header);
    free(walk.content);
    if (found <= 0)
        return found;
    if (walk.damaged)
        return storm_fail(error, EBADMSG, "commit %u of the journal is damaged",
                          commit->sequence);
    take_content(&walk);
    settle(commit, *position);
    *position = walk.position;
    return 1;
}
