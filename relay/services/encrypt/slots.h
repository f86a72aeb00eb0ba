/* Passphrases, and the key slots that they open. Every call may block.
 *
 * cryptsetup takes every byte of a key file, but people type a passphrase
 * without the newline that their editor added. So when the two forms differ,
 * each gets a slot, and unlocking tries each.
 */
#pragma once

#include "luks.h"

/* Part of saved: without a byte order mark, or line ends at the end. */
struct passphrase as_typed(struct passphrase saved);
/* Whether it is like StorM's own: 256 random bits, in lower-case hex. */
bool looks_generated(struct passphrase passphrase);
/* Wipes and frees one that was allocated. */
void passphrase_forget(struct passphrase *passphrase);

/* How a new slot should stretch the passphrase, given the free memory. */
int choose_kdf(struct kdf *kdf, struct passphrase passphrase,
               unsigned luks_version, struct storm_error *error);

/* Each returns the number of the slot that opened, and fills in key unless it
 * is NULL. EKEYREJECTED means that none opens. Any other error leaves that in
 * doubt, as when a slot needs more memory than is free and is not tried. */

/* One slot, even one that is set to be ignored, with the passphrase exactly as
 * it is. */
int slot_try(const struct luks *luks, unsigned slot,
             struct passphrase passphrase, struct volume_key *key,
             struct storm_error *error);
/* Any slot, with the passphrase exactly as it is. */
int slots_search(const struct luks *luks, struct passphrase passphrase,
                 struct volume_key *key, struct storm_error *error);
/* Any slot, with either form. */
int slots_unlock(const struct luks *luks, struct passphrase passphrase,
                 struct volume_key *key, struct storm_error *error);
