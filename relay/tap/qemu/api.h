/* The part of QEMU's plugin interface, at version 4, that the tap uses. Debian
 * ships no header for it. The running QEMU provides all of these, and GLib. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* ---- What a plugin defines ---- */

#define QEMU_INTERFACE 4
extern int qemu_plugin_version;

/* What QEMU says of itself. */
struct qemu_facts {
    const char *architecture;
    int oldest_interface, newest_interface;
    bool emulates_a_machine;
    int processors, most_processors;
};

/* Each option is "key=value". Anything but 0 makes QEMU end. */
int qemu_plugin_install(uint64_t plugin, const struct qemu_facts *facts,
                        int count, char **options);

/* ---- GLib's arrays, of bytes or of anything ---- */

struct glib_array {
    void *items;
    unsigned count;
};

struct glib_array *g_byte_array_sized_new(unsigned room);
struct glib_array *g_byte_array_set_size(struct glib_array *bytes,
                                         unsigned count);
void g_array_unref(struct glib_array *array);

/* ---- Being called ---- */

struct qemu_block;       /* Of guest code, while it is being translated. */
struct qemu_instruction; /* Within that. */

void qemu_plugin_register_vcpu_init_cb(uint64_t plugin,
                                       void (*started)(uint64_t plugin,
                                                       unsigned processor));
/* NULL for the function ends these calls. */
void qemu_plugin_register_vcpu_tb_trans_cb(
    uint64_t plugin, void (*translating)(uint64_t plugin, struct qemu_block *));
void qemu_plugin_register_atexit_cb(uint64_t plugin,
                                    void (*ending)(uint64_t plugin, void *),
                                    void *context);

void qemu_plugin_register_vcpu_idle_cb(uint64_t plugin,
                                       void (*sleeping)(uint64_t plugin,
                                                        unsigned processor));
/* All translations have been thrown away. */
void qemu_plugin_register_flush_cb(uint64_t plugin,
                                   void (*flushed)(uint64_t plugin));
/* Soon throws away all translations and all callbacks, and then calls done. */
void qemu_plugin_reset(uint64_t plugin, void (*done)(uint64_t plugin));

#define QEMU_READS_REGISTERS 1
/* Has a function called each time before the instruction runs. */
void qemu_plugin_register_vcpu_insn_exec_cb(
    struct qemu_instruction *instruction,
    void (*reached)(unsigned processor, void *), int needs, void *context);

/* ---- Looking at code ---- */

uint64_t qemu_plugin_tb_vaddr(const struct qemu_block *block);
size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block,
                                                 size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);
size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
size_t qemu_plugin_insn_data(const struct qemu_instruction *instruction,
                             void *bytes, size_t room);

/* ---- Looking at the processor that has called ---- */

struct qemu_register {
    void *handle;
    const char *name, *group;
};

/* An array of struct qemu_register. */
struct glib_array *qemu_plugin_get_registers(void);
/* Appends the value. */
int qemu_plugin_read_register(void *handle, struct glib_array *bytes);
/* Replaces what the array holds. */
bool qemu_plugin_read_memory_vaddr(uint64_t address, struct glib_array *bytes,
                                   size_t length);

#pragma GCC visibility pop
