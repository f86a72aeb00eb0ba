/* The guest's memory, during one stop at a hook. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In one stop. A long read counts once for each page, and those past the limit
 * fail. Each walk has a bound, but a guest can nest them, so it takes this to
 * keep a stop short. It is enough for more chunks than a relay remembers. */
#define MAX_READS (1 << 20)

/* The guest has run, and has come to a hook. */
void memory_begin_stop(void);
/* Whether reads now fail for the limit, whatever the guest has. */
bool memory_is_spent(void);

/* Each fails for an address on the other side. */
bool kernel_read(uint64_t address, void *data, size_t length);
bool user_read(uint64_t address, void *data, size_t length);
bool user_text(uint64_t address, char *text, size_t room);
/* What cannot be read is 0. */
uint64_t kernel_word(uint64_t address);

/* A read costs much the same whatever its length. So this fetches a small
 * object whole, and the reads within it that follow cost nothing. */
void kernel_prefetch(uint64_t address, size_t length);
