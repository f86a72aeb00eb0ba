/* Looks after the header of a volume that is being served: the commands that
 * change its passphrases or back it up, one at a time, on a worker. */
#pragma once

#include "luks.h"

struct keeper {
    /* The owner fills in these. */
    struct storm_stage *stage;
    struct volume_key key;
    char digest[LUKS_DIGEST_SIZE]; /* Of the header, when it was last read. */

    bool is_busy;
    storm_callback_fn *quiet;
    void *quiet_context;
};

/* As in struct storm_service. */
int keeper_command(struct keeper *keeper, const char *action,
                   const char *argument, struct storm_report *report,
                   struct storm_error *error);
void keeper_quiesce(struct keeper *keeper, storm_callback_fn *done,
                    void *context);
