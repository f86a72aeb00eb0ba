/* Finding out what a member holds. All of this runs on a fiber. */
#pragma once

#include "state.h"

/* Fills in member->survey. On success, the member is surveyed. */
int survey_member(struct member *member);
void survey_forget(struct survey *survey);
/* Fails as pool_label_decode does, or as the read, or with -ENODATA for zeroes.
 */
int survey_label(struct member *member, struct label *label);
int survey_write_label(struct member *member, const struct label *label);
/* Returns 1 if its first and last 16 MiB are zeroes, 0 if not, or an error. */
int survey_is_blank(struct member *member);

/* As for --format of any service. */
#define BLANK_END_SIZE (16 * MIB)
