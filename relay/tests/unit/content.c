/* Ciphertext is known at every length and stride, and nothing else is. */
#include "ransom/content.h"
#include "check.h"
#include "ransom/suffix.h"

#define ROUNDS 3000

static void fill_noise(uint8_t *data, size_t length)
{
    while (length--)
        *data++ = random();
}

static void fill_text(uint8_t *data, size_t length)
{
    static const char letters[] = "eeettaaooiinnsshrdlucmfwyp    ,.\n";

    while (length--)
        *data++ = letters[random_below(sizeof letters - 1)];
}

static size_t any_length(size_t least)
{
    return least + random_below((CONTENT_SAMPLE - least) >> random_below(7));
}

static void test_heads(void)
{
    uint8_t data[CONTENT_SAMPLE];
    size_t missed = 0;

    for (int round = 0; round < ROUNDS; round++) {
        size_t length = any_length(64);

        fill_text(data, length);
        CHECK(content_of_head(data, length) == CONTENT_PLAIN);
        CHECK(!content_may_hold_noise(data, length));
        fill_noise(data, length);
        missed += content_of_head(data, length) != CONTENT_NOISE ||
                  !content_may_hold_noise(data, length);
        CHECK(content_of_head(data, CONTENT_LEAST - 1) != CONTENT_NOISE);
        memcpy(data, "\x1f\x8b\x08", 3);
        CHECK(content_of_head(data, length) == CONTENT_PACKED);
    }
    CHECK(missed < ROUNDS / 500);
}

static void test_disguises(void)
{
    uint8_t data[CONTENT_SAMPLE] = "A note before the ciphertext";

    CHECK(content_of_head(data, sizeof data) == CONTENT_UNCLEAR);
    fill_noise(data + 400, sizeof data - 400);
    CHECK(content_of_head(data, sizeof data) == CONTENT_NOISE);
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                  "0123456789-_"[random_below(64)];
    CHECK(content_of_head(data, sizeof data) == CONTENT_NOISE);
    CHECK(content_may_hold_noise(data, sizeof data));
}

static void test_overwrites(void)
{
    uint8_t old[CONTENT_SAMPLE], new[CONTENT_SAMPLE];
    size_t missed = 0;

    for (int round = 0; round < ROUNDS; round++) {
        size_t length = any_length(1024), run = 16 << random_below(6);
        uint64_t offset = random_below(2) * 4096;

        fill_text(old, length);
        memcpy(new, old, length);
        CHECK(!content_lost(old, new, length, offset));
        fill_noise(new + 8, 32); /* A checksum. */
        CHECK(!content_lost(old, new, length, offset));
        for (size_t at = 0; at + run <= length; at += 2 * run)
            fill_noise(new + at, run);
        missed += content_lost(old, new, length, offset) != CONTENT_PLAIN &&
                  length >= 4 * run;

        fill_noise(new, length);
        CHECK(!content_lost(new, old, length, offset));
        fill_noise(old, length);
        CHECK(!content_has_meaning(content_lost(old, new, length, 4096)));
        memset(old, 0, length);
        CHECK(!content_lost(old, new, length, offset));
    }
    CHECK(missed < ROUNDS / 500);
}

static void test_doubts(void)
{
    static uint8_t old[32768], new[32768];

    fill_text(old, sizeof old);
    fill_noise(new, sizeof new);
    CHECK(content_lost(old, new, 12, 0) == CONTENT_NOISE);
    CHECK(content_lost(old, new, sizeof old, 1024) == CONTENT_PLAIN);
    for (size_t page = 4096; page <= 16384; page *= 2) {
        fill_noise(new, sizeof new);
        for (size_t at = page - 1024; at < sizeof new; at += page)
            memset(new + at, 0, 3);
        CHECK(content_lost(old, new, sizeof old, 1024) == CONTENT_NOISE);
        CHECK(content_lost(old, new, sizeof old, 0) == CONTENT_PLAIN);
    }
    fill_noise(old, sizeof old);
    CHECK(content_lost(old, new, sizeof old, 0) == CONTENT_NOISE);
}

static void test_suffixes(void)
{
    static const char *const everyday[] = {
        "/a.b/c",    "/.profile",       "/a.TXT",        "/a.log.12", "/a.",
        "/a.tar.gz", "/a.log-20260101", "/a.2026-01-01", "/a.c~",     "/a.lock",
    };

    for (size_t i = 0; i < sizeof everyday / sizeof *everyday; i++)
        CHECK(!suffix_is_foreign(everyday[i]));
    CHECK(suffix_is_foreign("/a.gz tgz") && suffix_is_foreign("/a.\xff"));
    CHECK(suffix_is_foreign("/a.dpkg-new-and-much-longer"));
    CHECK(suffix_was_added("/a.txt", "/a.txt.[me@example.org].qz"));
    CHECK(!suffix_was_added("/a.qz", "/a.qz") &&
          !suffix_was_added("/a", "/a/b.qz"));
    CHECK(suffix_was_removed("/a.b.gz", "/a.b") &&
          !suffix_was_removed("/a", "/a"));
    CHECK(suffix_was_swapped("/a.txt", "/a.qz"));
    CHECK(!suffix_was_swapped("/a.txt", "/b.qz"));
    CHECK(suffix_is_telling("/a.LOCKED") && !suffix_is_telling("/a.bench"));
}

int main(void)
{
    test_heads();
    test_disguises();
    test_overwrites();
    test_doubts();
    test_suffixes();
}
