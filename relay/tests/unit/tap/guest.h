/* A make-believe guest for the tap: the memory of a kernel whose structs have a
 * layout of their own, with BTF to say so. It implements machine.h. */
#pragma once

#include "../check.h"
#include "guest/kernel.h"
#include "guest/numbers.h"
#include "tap.h"
#include "util.h"

#define USER_START UINT64_C(0x400000)
#define USER_SIZE (1 << 20)
#define HOOK_ADDRESS UINT64_C(0xffffffff81000100)

extern uint64_t guest_clock;
extern uint64_t guest_reads; /* Of its memory, by the tap. */
extern char guest_said[512]; /* The tap's last line. */
extern bool user_page_is_absent[USER_SIZE / 4096];

/* Boots a kernel with no process, which lacks this field, or FIELD_COUNT. */
void guest_boot(enum field lacking);
/* NULL if the guest has nothing there. */
void *guest_memory(uint64_t address);
uint8_t *guest_btf(size_t *size);
/* Overwrites a word of the kernel's structs with what could be a pointer, and
 * mends the oldest such damage, so that some sense is left. */
void guest_damage(void);
uint64_t guest_any_value(void);

uint64_t new_object(void);
uint64_t new_text(const char *text);
uint64_t address_of(uint64_t object, enum field field);
uint64_t get(uint64_t object, enum field field);
void set(uint64_t object, enum field field, uint64_t value);
/* Copies bytes to a place of their own in the user's memory. */
uint64_t to_user(const void *data, size_t length);

/* ---- Files. One disk is mounted at /mnt, which is where processes are. ----
 */

#define FILE_PAGES 256

extern uint64_t mount_root;

uint64_t new_entry(uint64_t parent, const char *name);
/* Gives the open file. Its descriptor is the same in every process. */
uint64_t new_file(uint64_t entry, int descriptor, int flags);
uint64_t inode_of(uint64_t file);

enum presence {
    ABSENT,
    COMING,
    CLEAN,
    DIRTY,
};

/* The content of a page stays as it is while it is absent, as on a disk. */
uint8_t *page_content(uint64_t file, uint64_t index);
enum presence page_presence(uint64_t file, uint64_t index);
void set_page(uint64_t file, uint64_t index, enum presence presence);
/* Makes one clean folio of several pages. */
void set_folio(uint64_t file, uint64_t index, uint64_t count);

/* ---- Processes ---- */

/* Spaces divide the words of its command. */
uint64_t new_task(uint64_t parent, const char *command);
void run_task(uint64_t task);

/* The running task begins a call, ends it, or is interrupted some time later.
 */
void enter_call(struct tap *tap, uint32_t number, const uint64_t arguments[6]);
#define ENTER(tap, number, ...)                                                \
    enter_call(tap, number, (uint64_t[6]){__VA_ARGS__})
void leave_call(struct tap *tap, int64_t result);
void leave_to_signal_handler(struct tap *tap);
void interrupt_after(struct tap *tap, uint64_t microseconds);
