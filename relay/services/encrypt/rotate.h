/* Adding and removing passphrases. Both calls block, can be repeated, and can
 * be cut short at any write, even within it: the slots that are to stay are
 * never written, and an intact copy of the header always names them.
 *
 * Both check the result by reading it back, and leave it in luks.
 */
#pragma once

#include "luks.h"

int rotate_add(struct luks *luks, const struct volume_key *key,
               struct passphrase added, struct storm_error *error);

/* Removes the slots that old opens and kept does not. doubt is filled in if a
 * slot that does not seem to be old's could not be tried. */
int rotate_remove(struct luks *luks, const struct volume_key *key,
                  struct passphrase old, struct passphrase kept,
                  struct storm_error *doubt, struct storm_error *error);
