/* A note in a LUKS2 header that a passphrase has had its slots removed.
 *
 * When some slot cannot be tried, a passphrase that opens no other may be in
 * that one, or may be gone already. The note tells a repeated command which.
 */
#pragma once

#include "luks.h"

/* In memory only. A header that has no room goes without. */
void retired_note(struct luks *luks, const struct volume_key *key,
                  struct passphrase old);
bool retired_is_noted(const struct luks *luks, const struct volume_key *key,
                      struct passphrase old);
