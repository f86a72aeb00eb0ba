/* When to look for hooks in the code that QEMU translates.
 *
 * While any plugin looks, QEMU adds a store to each memory access of the code
 * that it makes, which costs 2% of the time. Hooks stay in their translations.
 * So the tap stops looking once it has them, and looks again if they are lost.
 */
#pragma once

#include "guest/code.h"
#include "qemu/api.h"

/* others registers the plugin's other callbacks, now and after each reset. */
void search_start(uint64_t plugin, const struct qemu_facts *facts,
                  void (*translating)(uint64_t, struct qemu_block *),
                  void (*others)(uint64_t));
/* A processor has come to a hook. */
void search_note(enum hook hook);
