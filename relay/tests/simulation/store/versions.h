/* The volumes and snapshots that the store should have, and orders to change
 * them. */
#pragma once

#include "history.h"

#define MAX_VERSIONS 6

struct version {
    char name[16];
    bool is_snapshot;
    struct history *history; /* NULL while it is being made. */
    uint64_t size;
    uint64_t size_ordered;  /* It may have grown to this. */
    bool is_doubtful;       /* It may not exist. */
    bool is_leaving;        /* It is being deleted. */
    bool is_listed;         /* The relay has it. */
    unsigned users, orders; /* Those that are open. */
};

/* The first is the volume that the relay exports. */
extern struct version *versions[MAX_VERSIONS];
extern unsigned version_count;

void versions_init(void);
/* Whether requests may be sent to it. */
bool version_is_usable(const struct version *version);

/* Each gives an order and returns, or does nothing if there is no occasion. */
void order_snapshot(void);
void order_clone(void);
void order_rollback(void);
void order_deletion(void);
void order_growth(void);
void order_collection(void);
bool orders_are_done(void);

/* Their relay is gone, or has been replaced. */
void orders_interrupt(void);
/* A new relay serves: holds its list against this one. */
void versions_restart(void);
