/* Finds the three places in an x86-64 Linux kernel where the tap stops it. They
 * are written in assembly, so their bytes do not depend on the compiler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* At each, the kernel's page tables are in use. */
enum hook {
    HOOK_NONE,
    /* A system call begins. RAX has its number, and its frame is whole but for
     * the first word, which is about to be pushed. */
    HOOK_ENTER,
    /* A system call, an interrupt or a fault ends. RSP points at its frame. */
    HOOK_LEAVE,
    /* Another thread is about to run. */
    HOOK_SWITCH,
};

/* Only an instruction of this size, in the kernel, can be a hook. */
#define HOOK_SIZE 2

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

enum hook code_hook(uint64_t address, const uint8_t instruction[HOOK_SIZE]);

/* The registers of a thread that has entered the kernel. */
struct frame {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    uint64_t number; /* Of the system call. */
    uint64_t ip, cs;
};

/* The code segment of a 64-bit program. */
#define FRAME_CS_64 0x33
