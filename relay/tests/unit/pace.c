/* Replicate's limit on the rate of repairs, against a clock that is made up. */
#include "flow/pace.h"
#include "check.h"

#define SECONDS 100

static void test_rate(uint64_t rate, uint64_t piece)
{
    struct pace pace = {.rate = rate};
    /* The hour before, in which nothing was spent, must earn no burst. */
    uint64_t start = 3600000, spent = 0;

    for (uint64_t now = start; now < start + SECONDS * 1000;) {
        while (!pace_delay(&pace, now)) {
            pace_spend(&pace, now, piece);
            spent += piece;
        }
        now += pace_delay(&pace, now) + random_below(5); /* A late timer. */
    }
    CHECK(spent >= rate * SECONDS * 99 / 100);
    CHECK(spent <= rate * SECONDS * 101 / 100 + piece);
}

int main(void)
{
    for (uint64_t rate = 4096; rate <= 1u << 30; rate *= 8)
        for (uint64_t piece = 4096; piece <= 1 << 24; piece *= 16)
            test_rate(rate, piece);
}
