/* The journal follower against a guest that writes every format, in pieces, out
 * of order and twice, while the guest crashes and the relay restarts. */
#include <errno.h>
#include <isa-l/crc.h>

#include "check.h"
#include "core/bytes.h"
#include "core/util.h"
#include "view/journal/journal.h"

#define BLOCK 1024
#define LENGTH 200
#define MAX_BLOCKS 40
#define MAGIC 0xc03b3998

struct piece {
    uint32_t offset, length;
};

static struct {
    unsigned checksum;
    bool wide, async;
    uint32_t sequence, head, seed, sum;
    uint8_t log[LENGTH * BLOCK];
    /* What it has yet to send. */
    struct piece pieces[8 * MAX_BLOCKS];
    size_t piece_count;
    /* The commit that it is writing. */
    uint64_t numbers[MAX_BLOCKS], revoked;
    uint8_t content[MAX_BLOCKS][BLOCK];
    size_t count;
} guest;

static uint8_t disk[LENGTH * BLOCK];
static struct journal_source source = {.block_size = BLOCK,
                                       .size = sizeof disk};
static struct journal *journal;
static struct storm_error error;
static bool may_read = true;
static unsigned commits; /* How often the guest's has been seen. */

static int read_disk(void *context, uint64_t offset, void *data, size_t length,
                     struct storm_error *failure)
{
    CHECK(offset + length <= sizeof disk && (offset | length) % BLOCK == 0);
    if (!may_read)
        return storm_fail(failure, EAGAIN, "not on this thread");
    memcpy(data, disk + offset, length);
    return 0;
}

/* ---- The relay ---- */

static void check_commit(const struct journal_commit *commit)
{
    uint8_t data[BLOCK];
    size_t kept = 0;

    CHECK(commit->sequence == guest.sequence && !commit->fast);
    CHECK(commit->revoked_count == 1 && *commit->revoked == guest.revoked);
    CHECK(commit->block_count == guest.count);
    for (size_t i = 0; i < guest.count; i++) {
        CHECK(commit->blocks[i].number == guest.numbers[i]);
        CHECK(journal_read(journal, &commit->blocks[i], data, &error) == 0);
        CHECK(!memcmp(data, guest.content[i], BLOCK));
        kept += commit->blocks[i].data ? BLOCK : 0;
    }
    CHECK(kept == MIN(guest.count * BLOCK, source.budget));
    commits++;
}

static int next_commit(struct journal_commit **commit)
{
    may_read = false;

    int err = journal_next(journal, commit, &error);

    may_read = true;
    return err == -EAGAIN ? journal_next(journal, commit, &error) : err;
}

static int take_commits(void)
{
    struct journal_commit *commit;
    int err;

    while ((err = next_commit(&commit)) == 0 && commit) {
        check_commit(commit);
        journal_commit_free(commit);
    }
    return err;
}

static void restart_relay(void)
{
    journal_close(journal);
    CHECK(journal_open(&source, &journal, &error) == 0);
    CHECK(take_commits() == 0);
}

static int send(struct piece piece)
{
    const uint8_t *data = guest.log + piece.offset;
    bool may_commit =
        journal_may_commit(journal, piece.offset, data, piece.length);
    unsigned before = commits;

    memcpy(disk + piece.offset, data, piece.length);
    journal_write(journal, piece.offset, data, piece.length);

    int err = take_commits();

    CHECK(may_commit || commits == before);
    return err;
}

/* ---- The guest ---- */

static void write_super(uint32_t start)
{
    uint8_t *super = memset(guest.log, 0, BLOCK);

    put32(super, MAGIC);
    put32(super + 4, 4);
    put32(super + 12, BLOCK);
    put32(super + 16, LENGTH);
    put32(super + 20, 1);
    put32(super + 24, guest.sequence);
    put32(super + 28, start);
    put32(super + 36, guest.checksum == 1);
    put32(super + 40, 1 | guest.wide << 1 | guest.async << 2 |
                          (guest.checksum == 2) << 3 |
                          (guest.checksum == 3) << 4);
    memcpy(super + 48, "sixteen byte id.", 16);
    guest.seed = crc32_iscsi(super + 48, 16, ~0u);
}

static int send_super(uint32_t start)
{
    write_super(start);
    return send((struct piece){0, BLOCK});
}

static void queue(uint32_t offset, uint32_t length)
{
    guest.pieces[guest.piece_count++] = (struct piece){offset, length};
}

/* With a type of 0, it has no header. */
static uint8_t *next_block(uint32_t type)
{
    uint32_t offset = guest.head * BLOCK;
    uint8_t *block = memset(guest.log + offset, 0, BLOCK);

    guest.head = guest.head % (LENGTH - 1) + 1;
    if (type) {
        put32(block, MAGIC);
        put32(block + 4, type);
        put32(block + 8, guest.sequence);
    }
    if (random_below(4)) {
        queue(offset, BLOCK);
    } else {
        queue(offset, BLOCK / 2);
        queue(offset + BLOCK / 2, BLOCK / 2);
    }
    return block;
}

static void seal(uint8_t *block, size_t offset)
{
    if (guest.checksum >= 2)
        put32(block + offset, crc32_iscsi(block, BLOCK, guest.seed));
}

static uint8_t *log_content(uint8_t *tag, size_t index, uint16_t flags)
{
    uint8_t *block = memcpy(next_block(0), guest.content[index], BLOCK);
    uint8_t sequence[4];

    if (get32(block) == MAGIC) {
        put32(block, 0);
        flags |= 1;
    }
    put32(sequence, guest.sequence);

    uint32_t sum =
        crc32_iscsi(block, BLOCK, crc32_iscsi(sequence, 4, guest.seed));

    put32(tag, guest.numbers[index]);
    put16(tag + 6, flags);
    if (guest.wide)
        put32(tag + 8, guest.numbers[index] >> 32);
    if (guest.checksum == 2)
        put16(tag + 4, sum);
    if (guest.checksum == 3)
        put32(tag + 12, sum);
    return block;
}

static void log_descriptor(size_t first, size_t count)
{
    static const size_t tag_sizes[] = {8, 12, 8, 12, 10, 14, 16, 16};
    uint8_t *descriptor = next_block(1), *tag = descriptor + 12;
    uint8_t *blocks[MAX_BLOCKS];

    for (size_t i = 0; i < count; i++) {
        blocks[i] =
            log_content(tag, first + i, (i ? 2 : 0) | (i + 1 == count ? 8 : 0));
        tag += tag_sizes[2 * guest.checksum + guest.wide] + (i ? 0 : 16);
    }
    seal(descriptor, BLOCK - 4);
    guest.sum = crc32_ieee(guest.sum, descriptor, BLOCK);
    for (size_t i = 0; i < count; i++)
        guest.sum = crc32_ieee(guest.sum, blocks[i], BLOCK);
}

static void log_changes(void)
{
    uint64_t number = guest.wide ? UINT64_C(5) << 32 : 0;
    uint8_t *revoke = next_block(5);

    guest.revoked = number + random_below(9);
    put32(revoke + 12, guest.wide ? 24 : 20);
    if (guest.wide)
        put64(revoke + 16, guest.revoked);
    else
        put32(revoke + 16, guest.revoked);
    seal(revoke, BLOCK - 4);

    guest.count = random_below(MAX_BLOCKS);
    for (size_t i = 0; i < guest.count; i++) {
        guest.numbers[i] = number += 9 + random_below(100);
        for (size_t at = 0; at < BLOCK; at += 256)
            put32(guest.content[i] + at, random());
        if (!random_below(5)) { /* It looks like the commit block. */
            put32(guest.content[i], MAGIC);
            put32(guest.content[i] + 4, 2);
            put32(guest.content[i] + 8, guest.sequence);
        }
    }
    guest.sum = 0;
    for (size_t at = 0, count; at < guest.count; at += count)
        log_descriptor(at, count = 1 + random_below(guest.count - at));
}

static void log_commit(void)
{
    uint8_t *block = next_block(2);

    if (guest.checksum == 1) {
        put16(block + 12, 0x0104);
        put32(block + 16, ~guest.sum);
    }
    seal(block, 16);
}

/* Sends all but some of the pieces, in any order. */
static void send_pieces(size_t left, bool restarts)
{
    while (guest.piece_count > left) {
        size_t index = random_below(guest.piece_count);

        CHECK(send(guest.pieces[index]) == 0);
        if (random_below(8))
            guest.pieces[index] = guest.pieces[--guest.piece_count];
        if (restarts && !commits && !random_below(100))
            restart_relay();
    }
    guest.piece_count = 0;
}

static void commit_changes(void)
{
    commits = 0;
    CHECK(send_super(guest.head) == 0);
    CHECK(journal_retired(journal, guest.sequence - 1));
    log_changes();
    if (!guest.async) {
        send_pieces(0, true);
        CHECK(commits == 0);
    }
    log_commit();
    send_pieces(0, true);
    CHECK(commits == 1 && !journal_retired(journal, guest.sequence));
    if (!random_below(10)) { /* It has not been replayed, so it comes again. */
        restart_relay();
        CHECK(commits == 2);
    }
    guest.sequence++;
}

/* The next mount skips a sequence number, and may start the log anywhere. */
static void crash(void)
{
    commits = 0;
    CHECK(send_super(guest.head) == 0);
    log_changes();
    send_pieces(random_below(3), false);
    guest.sequence++;
    guest.head = 1 + random_below(LENGTH - 1);
    if (random_below(2))
        CHECK(send_super(0) == 0);
    CHECK(commits == 0);
}

static void make_journal(unsigned checksum, bool wide, bool async)
{
    memset(&guest, 0, sizeof guest);
    guest.checksum = checksum;
    guest.wide = wide;
    guest.async = async;
    guest.head = 1;
    guest.sequence = -20; /* It will wrap. */
    write_super(0);
    memcpy(disk, guest.log, sizeof disk);
    restart_relay();
}

/* ---- Tests ---- */

static void test_every_commit_is_seen_once(void)
{
    for (unsigned kind = 0; kind < 32; kind++) {
        unsigned checksum = kind % 4;

        source.budget = (kind & 4 ? LENGTH : 7) * BLOCK;
        make_journal(checksum, kind & 8, checksum && kind & 16);
        for (int i = 0; i < 60; i++)
            random_below(10) ? commit_changes() : crash();
    }
}

static void test_damage_is_an_error(unsigned checksum)
{
    make_journal(checksum, false, false);
    CHECK(send_super(guest.head) == 0);
    do {
        guest.piece_count = 0;
        guest.head = 1;
        log_changes();
    } while (guest.count == 0);
    guest.log[guest.head * BLOCK - 1] ^= 1;
    send_pieces(0, false);
    log_commit();
    CHECK(send(guest.pieces[0]) == -EBADMSG);
    CHECK(strstr(error.message, "is damaged"));
}

static void test_a_missed_commit_is_an_error(void)
{
    make_journal(0, false, false);
    CHECK(send_super(guest.head) == 0);
    log_changes();
    log_commit();
    guest.piece_count = 0;
    guest.sequence++;
    log_commit();
    CHECK(send(guest.pieces[0]) == -EBADMSG);
    CHECK(strstr(error.message, "was missed"));
}

static void test_another_journal_is_an_error(void)
{
    make_journal(3, true, false);
    commit_changes();
    guest.sequence -= 5;
    CHECK(send_super(1) == -ESTALE);

    make_journal(3, true, false);
    journal_write(journal, 0, NULL, sizeof disk);
    CHECK(take_commits() == -EBADMSG);
}

int main(void)
{
    source.read = read_disk;
    test_every_commit_is_seen_once();
    for (unsigned checksum = 1; checksum <= 3; checksum++)
        test_damage_is_an_error(checksum);
    test_a_missed_commit_is_an_error();
    test_another_journal_is_an_error();
    journal_close(journal);
    return 0;
}
