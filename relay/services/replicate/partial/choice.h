/* Which bytes of the volume a partial copy is to have: the content of the files
 * that the globs cover, and all that is neither content nor free. */
#pragma once

#include <storm/view.h>

#include "spans.h"

#define CHOICE_MAX_GLOBS 256

struct choice;

/* In create. Reads the only= options. */
int choice_new(struct storm_stage *stage, struct storm_view *view,
               struct choice **choice, struct storm_error *error);
void choice_free(struct choice *choice);

/* Whether the bytes at the start of a range are wanted. Shortens the range to
 * those for which the answer is the same, in whole blocks of the disk. */
bool choice_wants(struct choice *choice, struct span *span);
/* Likewise, for bytes to be fetched from the original. It leaves out a file's
 * blocks that are still in the journal: their place holds a former owner's. */
bool choice_fetches(struct choice *choice, struct span *span);

/* Each takes what the view's observer is told. */
void choice_review(struct choice *choice,
                   const struct storm_change *const *changes, size_t count);
void choice_changed(struct choice *choice, const struct storm_change *change);
/* Adds the content of the files that a new name has just made chosen. */
void choice_updated(struct choice *choice, struct spans *entered);
