#include "ages.h"

#include <search.h>

/* A write that follows another this soon shares its birth. */
#define TOGETHER_MS 100
/* More than any call writes. It keeps the sum of all runs in range. */
#define MAX_RUN (UINT64_C(1) << 40)

/* A run of bytes that were written at one time. No two overlap. */
struct age {
    uint64_t file, start, end;
    uint64_t born;
    TAILQ_ENTRY(age) link;
};

/* Runs that overlap are equal, so a search finds one of those in a range. */
static int compare(const void *left, const void *right)
{
    const struct age *a = left, *b = right;

    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->start >= b->end) - (a->end <= b->start);
}

static void **tree_of(struct ages *ages, uint64_t file)
{
    return &ages->trees[file % AGES_TREES];
}

static struct age *find(struct ages *ages, uint64_t file, uint64_t start,
                        uint64_t end)
{
    struct age key = {.file = file, .start = start, .end = end};
    struct age **found =
        start < end ? tfind(&key, tree_of(ages, file), compare) : NULL;

    return found ? *found : NULL;
}

static void drop(struct ages *ages, struct age *age)
{
    tdelete(age, tree_of(ages, age->file), compare);
    TAILQ_REMOVE(&ages->runs, age, link);
    ages->count--;
    free(age);
}

/* It is as old as twin, or the youngest if that is NULL. */
static void add(struct ages *ages, struct age run, struct age *twin)
{
    struct age *age = storm_allocate(sizeof *age);

    *age = run;
    if (!tsearch(age, tree_of(ages, age->file), compare))
        abort();
    if (twin)
        TAILQ_INSERT_AFTER(&ages->runs, twin, age, link);
    else
        TAILQ_INSERT_TAIL(&ages->runs, age, link);
    if (++ages->count <= AGES_MAX_RUNS)
        return;

    struct age *oldest = TAILQ_FIRST(&ages->runs);
    uint64_t length = oldest->end - oldest->start;

    ages->live -= length;
    ages->forgotten += MIN(length, INT64_MAX - ages->forgotten);
    drop(ages, oldest);
}

void ages_init(struct ages *ages, struct tally *tally)
{
    *ages = (struct ages){.tally = tally};
    TAILQ_INIT(&ages->runs);
}

void ages_end(struct ages *ages, uint64_t file, uint64_t start, uint64_t end,
              enum cause cause, uint64_t now)
{
    struct age *age;

    while ((age = find(ages, file, start, end))) {
        uint64_t dead = MIN(end, age->end) - MAX(start, age->start);
        struct age rest = *age;

        tally_death(ages->tally, cause, now - age->born, dead);
        ages->live -= dead;
        rest.start = end;
        if (age->start < start) {
            age->end = start;
            if (rest.start < rest.end)
                add(ages, rest, age);
        } else if (rest.start < rest.end) {
            age->start = end;
        } else {
            drop(ages, age);
        }
    }
}

void ages_write(struct ages *ages, uint64_t file, uint64_t start, uint64_t end,
                uint64_t now)
{
    if (start == end)
        return;
    end = start + MIN(end - start, MAX_RUN);

    /* Most writes meet no other run, and one search shows that. */
    struct age *before = find(ages, file, start - (start > 0), end);

    if (before) {
        ages_end(ages, file, start, end, OVERWRITTEN, now);
        before = find(ages, file, start - 1, start);
    }
    ages->live += end - start;
    if (before && now - before->born < TOGETHER_MS &&
        end - before->start <= MAX_RUN)
        before->end = end;
    else
        add(ages, (struct age){file, start, end, .born = now}, NULL);
}

void ages_free(struct ages *ages)
{
    for (size_t i = 0; i < AGES_TREES; i++)
        tdestroy(ages->trees[i], free);
}
