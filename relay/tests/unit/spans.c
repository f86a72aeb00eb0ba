/* The sets of ranges that partial copies keep, against a map of every byte. */
#include "partial/spans.h"
#include "check.h"

#define SIZE 512

static void check_equal(struct spans *spans, const bool *model)
{
    bool held[SIZE] = {0};
    uint64_t bytes = spans_bytes(spans), last = 0;

    EACH_SPAN(span, spans) {
        CHECK(span->offset < span->end && (!last || span->offset > last));
        last = span->end;
        memset(held + span->offset, true, span->end - span->offset);
        bytes -= span->end - span->offset;
    }
    CHECK(!bytes && !memcmp(held, model, SIZE));
}

static void test_against_a_model(unsigned seed)
{
    struct spans spans = {0};
    bool model[SIZE] = {0};

    for (int step = 0; step < 300; step++) {
        uint64_t offset = rand_r(&seed) % (SIZE - 8);
        uint64_t length = rand_r(&seed) % 8;

        if (rand_r(&seed) % 3 || spans_are_empty(&spans)) {
            spans_add(&spans, (struct span){offset, offset + length});
            memset(model + offset, true, length);
        } else {
            struct span first = spans_first(&spans);
            uint64_t end = MIN(first.offset + length, first.end);

            spans_take(&spans, end);
            memset(model, false, end);
        }
        if (rand_r(&seed) % 20 == 0)
            check_equal(&spans, model);
    }
    check_equal(&spans, model);
    spans_clear(&spans);
}

static void test_too_many_are_joined_and_none_is_lost(void)
{
    const uint64_t count = 3 * SPANS_MAX, stride = 64 * KIB;
    struct spans spans = {0};
    uint64_t found = 0;

    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = i * 7919 % count * stride;

        spans_add(&spans, (struct span){offset, offset + 1});
        CHECK(spans.room <= SPANS_MAX);
    }
    spans_tidy(&spans);
    EACH_SPAN(span, &spans)
        found += howmany(span->end - span->offset, stride);
    CHECK(found == count);
    spans_clear(&spans);
}

int main(void)
{
    for (unsigned seed = 0; seed < 200; seed++)
        test_against_a_model(seed);
    test_too_many_are_joined_and_none_is_lost();
}
