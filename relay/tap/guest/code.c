#include "guest/code.h"

#include <string.h>

#include "machine.h"

#define PUSH_R15 "\x41\x57"
#define POP_R15 "\x41\x5f"

/* push $-ENOSYS, r8 to r11, rbx, rbp, and r12 to r14. */
static const char before_enter[] = "\x6a\xda\x41\x50\x41\x51\x41\x52\x41\x53"
                                   "\x53\x55\x41\x54\x41\x55\x41\x56";
/* pop r14 to r12, then rbp and rbx in one order or the other. Compilers pop r15
 * last. Other assembly may look alike, which costs time and nothing else. */
static const char after_leave[] = "\x41\x5e\x41\x5d\x41\x5c\x5d\x5b";
static const char after_switch[] = "\x41\x5e\x41\x5d\x41\x5c\x5b\x5d";

enum hook code_hook(uint64_t address, const uint8_t instruction[HOOK_SIZE])
{
    char before[sizeof before_enter - 1], after[sizeof after_leave - 1];

    if (!memcmp(instruction, PUSH_R15, HOOK_SIZE) &&
        machine_read(address - sizeof before, before, sizeof before) &&
        !memcmp(before, before_enter, sizeof before))
        return HOOK_ENTER;
    if (!memcmp(instruction, POP_R15, HOOK_SIZE) &&
        machine_read(address + HOOK_SIZE, after, sizeof after)) {
        if (!memcmp(after, after_leave, sizeof after))
            return HOOK_LEAVE;
        if (!memcmp(after, after_switch, sizeof after))
            return HOOK_SWITCH;
    }
    return HOOK_NONE;
}
