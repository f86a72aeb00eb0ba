/* Telling whether the volume was written without its log. The header has the
 * checksums of some pages. Each of their sectors must hold that, or something
 * that is in the log. It is a sample: what is written elsewhere goes unseen. */
#pragma once

#include "state.h"

/* What the witnesses' pages hold now. */
struct hearing {
    struct witness found[WITNESSES];
    uint8_t
        doubts[WITNESSES]; /* A bit for each sector that is not explained. */
};

/* Fiber. */
int witnesses_hear(struct log *log, struct hearing *hearing,
                   struct storm_error *error);
/* Clears the doubts that a record in the log explains. */
void witnesses_explain(struct hearing *hearing, const struct record *record,
                       const uint8_t *bytes);
/* Whether a doubt is left, and where. */
bool witnesses_object(const struct hearing *hearing, uint64_t *offset);

/* Fiber. Starts afresh, with the places where volumes tend to have headers. */
int witnesses_renew(struct log *log, struct header *header,
                    struct storm_error *error);
/* The guest writes here, and so may do so without the log too. */
void witnesses_nominate(struct log *log, uint64_t offset);
bool witnesses_are_due(const struct log *log);
/* Fiber. Adds the nominees to the header, unless that fails. */
void witnesses_swear(struct log *log);
/* The disk below has taken this. data is only for a write. */
void witnesses_update(struct header *header, const struct extent *extent,
                      const uint8_t *data);
