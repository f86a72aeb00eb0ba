/* The tap as a plugin of QEMU's emulator. Of all the guest's instructions, only
 * the hooks are instrumented. */
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "guest/code.h"
#include "machine.h"
#include "qemu/api.h"
#include "qemu/search.h"
#include "tap.h"
#include "util.h"

int qemu_plugin_version = QEMU_INTERFACE;

static const char *const register_names[MACHINE_REGISTERS] = {
    [MACHINE_RAX] = "rax",         [MACHINE_RSP] = "rsp", [MACHINE_R8] = "r8",
    [MACHINE_GS_BASE] = "gs_base", [MACHINE_CR3] = "cr3",
};

/* Each processor has a thread, and the lock lets one at a time into the tap.
 * Its holder may read a device's memory, and so wait for QEMU's own locks.
 * Nothing that QEMU calls under those may therefore wait for this one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tap *tap; /* NULL once QEMU is ending. */
static atomic_bool has_new_entry;
static void *registers[MACHINE_REGISTERS];
static _Thread_local struct glib_array *bytes
    __attribute__((tls_model("initial-exec")));

uint64_t machine_register(enum machine_register name)
{
    uint64_t value = 0;

    g_byte_array_set_size(bytes, 0);
    qemu_plugin_read_register(registers[name], bytes);
    memcpy(&value, bytes->items, MIN(bytes->count, sizeof value));
    return value;
}

bool machine_read(uint64_t address, void *data, size_t length)
{
    /* In steps, since the array never shrinks. */
    for (size_t done = 0, step; done < length; done += step) {
        step = MIN(length - done, MACHINE_PAGE);
        if (!qemu_plugin_read_memory_vaddr(address + done, bytes, step))
            return false;
        memcpy((char *)data + done, bytes->items, step);
    }
    return true;
}

uint64_t machine_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

void machine_say(const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "storm-tap: %s\n", line);
}

static void entering(unsigned processor, void *code)
{
    search_note(HOOK_ENTER);
    pthread_mutex_lock(&lock);
    if (tap && has_new_entry && atomic_exchange(&has_new_entry, false))
        tap_doubt_kernel(tap);
    if (tap)
        tap_enter(tap, (uintptr_t)code);
    pthread_mutex_unlock(&lock);
}

static void leaving(unsigned processor, void *code)
{
    search_note(HOOK_LEAVE);
    pthread_mutex_lock(&lock);
    if (tap)
        tap_leave(tap);
    pthread_mutex_unlock(&lock);
}

static void switching(unsigned processor, void *code)
{
    search_note(HOOK_SWITCH);
    pthread_mutex_lock(&lock);
    if (tap)
        tap_switch(tap);
    pthread_mutex_unlock(&lock);
}

static void examine(struct qemu_instruction *instruction)
{
    static void (*const callbacks[])(unsigned, void *) = {
        [HOOK_ENTER] = entering,
        [HOOK_LEAVE] = leaving,
        [HOOK_SWITCH] = switching,
    };
    uint64_t address = qemu_plugin_insn_vaddr(instruction);
    uint8_t code[HOOK_SIZE];

    qemu_plugin_insn_data(instruction, code, sizeof code);
    enum hook hook = code_hook(address, code);
    if (hook == HOOK_ENTER)
        has_new_entry = true;
    if (hook != HOOK_NONE)
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, callbacks[hook],
                                               QEMU_READS_REGISTERS,
                                               (void *)(uintptr_t)address);
}

static void translating(uint64_t plugin, struct qemu_block *block)
{
    if (!is_kernel_address(qemu_plugin_tb_vaddr(block)))
        return;
    for (size_t i = 0, count = qemu_plugin_tb_n_insns(block); i < count; i++) {
        struct qemu_instruction *instruction =
            qemu_plugin_tb_get_insn(block, i);
        if (qemu_plugin_insn_size(instruction) == HOOK_SIZE)
            examine(instruction);
    }
}

static void find_registers(void)
{
    struct glib_array *list = qemu_plugin_get_registers();
    const struct qemu_register *all = list->items;

    for (size_t i = 0; i < list->count; i++)
        for (size_t name = 0; name < MACHINE_REGISTERS; name++)
            if (!strcmp(all[i].name, register_names[name]))
                registers[name] = all[i].handle;
    g_array_unref(list);
}

/* In its own thread, before it runs. */
static void processor_started(uint64_t plugin, unsigned processor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_registers);
    if (!bytes)
        bytes = g_byte_array_sized_new(MACHINE_PAGE);
}

static void ending(uint64_t plugin, void *context)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    tap_free(tap);
    tap = NULL;
    pthread_mutex_unlock(&lock);
}

static void subscribe(uint64_t plugin)
{
    qemu_plugin_register_vcpu_init_cb(plugin, processor_started);
    qemu_plugin_register_atexit_cb(plugin, ending, NULL);
}

int qemu_plugin_install(uint64_t plugin, const struct qemu_facts *facts,
                        int count, char **options)
{
    if (!facts->emulates_a_machine || strcmp(facts->architecture, "x86_64")) {
        machine_say("it works only in qemu-system-x86_64");
        return -1;
    }
    if (tap) {
        machine_say("a guest can have only one tap");
        return -1;
    }
    if (!(tap = tap_new(count, options)))
        return -1;
    search_start(plugin, facts, translating, subscribe);
    return 0;
}
