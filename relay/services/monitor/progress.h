/* How far the accesses of late go towards one rule. */
#pragma once

#include "rules.h"

#define EVIDENCE_ROOM 1024

struct progress;

/* Its size is fixed by the counts in the rule. */
struct progress *progress_new(const struct rule *rule);
void progress_free(struct progress *progress);

/* Returns true if the access completes the pattern. It then describes the steps
 * that were met in evidence, and starts afresh. now is in milliseconds. */
bool progress_note(struct progress *progress, const struct rule *rule,
                   const struct subject *subject, uint32_t filesystem,
                   uint64_t now, char evidence[EVIDENCE_ROOM]);
