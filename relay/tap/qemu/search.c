#include "qemu/search.h"

/* After these, a switch and a sleep, each of the kernel's ways in and out has
 * been taken. */
#define CALLS_TO_SEARCH 256
/* A processor that wakes has had an interrupt, which ends at a hook. It may
 * well wake many times with no system call. */
#define SLEEPS_WITHOUT_LEAVING 16
#define SLEEPS_WITHOUT_ENTERING 65536

static uint64_t self;
static void (*on_translation)(uint64_t, struct qemu_block *);
static void (*subscribe_others)(uint64_t);

/* QEMU frees a callback at once, while another processor may be in it. So only
 * a guest with one processor ever stops, and what follows needs no lock. */
static bool may_stop;
static bool is_searching;
static uint64_t reached[HOOK_SWITCH + 1];
static uint64_t sleeps, sleeps_at_start, sleeps_at[HOOK_SWITCH + 1];

/* For when all translations have been thrown away. */
static void search(uint64_t plugin)
{
    is_searching = true;
    sleeps_at_start = sleeps;
    reached[HOOK_ENTER] = reached[HOOK_LEAVE] = reached[HOOK_SWITCH] = 0;
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
}

static void subscribe(uint64_t plugin);

/* The guest has booted again, or has rewritten its code around a hook. */
static void sleeping(uint64_t plugin, unsigned processor)
{
    sleeps++;
    if (!is_searching &&
        (sleeps - sleeps_at[HOOK_LEAVE] > SLEEPS_WITHOUT_LEAVING ||
         sleeps - sleeps_at[HOOK_ENTER] > SLEEPS_WITHOUT_ENTERING))
        qemu_plugin_reset(plugin, subscribe);
}

static void subscribe(uint64_t plugin)
{
    subscribe_others(plugin);
    search(plugin);
    if (may_stop) {
        qemu_plugin_register_flush_cb(plugin, search);
        qemu_plugin_register_vcpu_idle_cb(plugin, sleeping);
    }
}

void search_start(uint64_t plugin, const struct qemu_facts *facts,
                  void (*translating)(uint64_t, struct qemu_block *),
                  void (*others)(uint64_t))
{
    self = plugin;
    on_translation = translating;
    subscribe_others = others;
    may_stop = facts->most_processors == 1;
    subscribe(plugin);
}

void search_note(enum hook hook)
{
    if (!may_stop)
        return;
    reached[hook]++;
    sleeps_at[hook] = sleeps;
    if (is_searching && reached[HOOK_ENTER] >= CALLS_TO_SEARCH &&
        reached[HOOK_SWITCH] > 0 && sleeps > sleeps_at_start) {
        is_searching = false;
        qemu_plugin_register_vcpu_tb_trans_cb(self, NULL);
    }
}
