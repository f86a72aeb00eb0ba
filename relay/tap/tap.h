/* The tap, as a hypervisor sees it. The hypervisor stops a processor at each
 * hook of guest/code.h and calls in here, one call at a time. */
#pragma once

#include <stdint.h>

struct tap;

/* NULL if the options are wrong, and it has said why. They must outlive it. */
struct tap *tap_new(int count, char **options);
void tap_free(struct tap *tap);

/* HOOK_ENTER has been found anew, so the guest may have booted. */
void tap_doubt_kernel(struct tap *tap);

/* code is the address of the hook. */
void tap_enter(struct tap *tap, uint64_t code);
void tap_leave(struct tap *tap);
void tap_switch(struct tap *tap);
