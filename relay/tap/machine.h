/* All that the tap needs of a hypervisor. qemu/plugin.c provides it, and so do
 * the unit tests. It refers to the processor that is stopped at a hook. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MACHINE_PAGE 4096

enum machine_register {
    MACHINE_RAX,
    MACHINE_RSP,
    MACHINE_R8,
    MACHINE_GS_BASE,
    MACHINE_CR3,
    MACHINE_REGISTERS,
};

uint64_t machine_register(enum machine_register name);
/* Reads virtual memory, and fails where a page is not present. */
bool machine_read(uint64_t address, void *data, size_t length);
/* The host's monotonic clock, in microseconds. */
uint64_t machine_now(void);
/* One line for the operator. */
void machine_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
