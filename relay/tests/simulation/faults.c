#include "faults.h"

#include "network.h"

static void change(struct storage *store, enum ailment ailment)
{
    static const char *const names[AILMENTS] = {
        [WELL] = "well",       [POWERLESS] = "without power",
        [DOWN] = "down",       [PARTITIONED] = "partitioned",
        [HUNG] = "hung",       [MUTE] = "mute",
        [SLOW] = "slow",       [FULL] = "full",
        [FAILING] = "failing",
    };

    TRACE("%s is %s", store->name, names[ailment]);
    /* TCP loses no reply without ending the connection sooner or later. */
    if (store->ailment == MUTE || ailment == DOWN)
        network_break(store);
    if (ailment == POWERLESS) {
        network_forget(store);
        storage_lose_cache(store);
    }
    store->ailment = ailment;
    network_resume(store);
}

static void recover(struct alarm *alarm)
{
    change(CONTAINER(alarm, struct storage, recovery), WELL);
}

void afflict(struct storage *store, enum ailment ailment, uint64_t duration)
{
    change(store, ailment);
    store->recovery.ring = recover;
    if (duration == FOR_GOOD)
        prolong(store);
    else
        alarm_set(&store->recovery, duration);
}

void cure(struct storage *store)
{
    prolong(store);
    if (store->ailment != WELL)
        change(store, WELL);
}

void prolong(struct storage *store)
{
    alarm_clear(&store->recovery);
}

enum ailment any_ailment(void)
{
    return one_in(4) ? POWERLESS : between(WELL + 1, AILMENTS - 1);
}

enum ailment any_local_ailment(void)
{
    static const enum ailment local[] = {HUNG, SLOW, FULL, FAILING};

    return local[below(COUNT(local))];
}
