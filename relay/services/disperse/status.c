#include "status.h"

/* With the rest of a status, a page of members must fit an answer. */
#define PAGE_BYTES (32 * KIB)
#define BYTES_OF_FIELDS 200

static const char *const state_names[] = {
    [MEMBER_FAILED] = "failed",
    [MEMBER_REBUILDING] = "rebuilding",
    [MEMBER_IN_SYNC] = "in-sync",
    [MEMBER_RETIRED] = "retired",
};

/* ---- Events ---- */

void disperse_member_changed(void *self, const struct member_status *status)
{
    struct disperse *disperse = self;

    if (steward_is_watched(&disperse->steward))
        storm_stage_event(disperse->stage,
                          status->state == MEMBER_FAILED ? STORM_ERROR
                                                         : STORM_INFO,
                          state_names[status->state],
                          STORM_FIELDS(STORM_TEXT("member", status->name),
                                       STORM_TEXT("url", status->url),
                                       STORM_TEXT("reason", status->reason)));
}

/* ---- Status ---- */

static void list_members(const struct disperse *disperse, size_t first,
                         struct storm_report *report)
{
    struct member_status member;
    size_t index = first, bytes = 0;
    bool has_more;

    storm_report_append(report, "members", NULL);
    while ((has_more = pool_member(store_pool(disperse->steward.store), index,
                                   &member)) &&
           bytes < PAGE_BYTES) {
        storm_report_append(
            report, "members",
            STORM_FIELDS(
                STORM_TEXT("name", member.name), STORM_TEXT("url", member.url),
                STORM_TEXT("state", state_names[member.state]),
                STORM_TEXT("reason", member.reason),
                STORM_NUMBER("slot", member.slot),
                STORM_NUMBER("retiring", member.is_retiring),
                STORM_NUMBER("connected", member.is_connected),
                STORM_NUMBER("size", member.size),
                STORM_NUMBER("reads", member.reads),
                STORM_NUMBER("writes", member.writes),
                STORM_NUMBER("damaged_blocks", member.damaged_blocks)));
        bytes += BYTES_OF_FIELDS + strlen(member.name) + strlen(member.url) +
                 strlen(member.reason);
        index++;
    }
    storm_report_add(report, STORM_FIELDS(STORM_NUMBER("next_member",
                                                       has_more ? index : 0)));
}

static void describe_verify(const struct disperse *disperse,
                            const struct store_status *status,
                            struct storm_report *report)
{
    const struct store_findings *found = &status->verification;
    uint64_t block_size =
        pool_shape(store_pool(disperse->steward.store))->block_size;
    bool is_done = status->verified >= disperse->verify_ticket;

    if (!*disperse->verify_id)
        return;
    storm_report_add(
        report,
        STORM_FIELDS(
            STORM_TEXT("verify_id", disperse->verify_id),
            STORM_TEXT("verify_state", is_done ? "done" : "running"),
            STORM_NUMBER("verify_done", found->checked_blocks * block_size),
            STORM_NUMBER("verify_total",
                         MAX(status->blocks_to_check, found->checked_blocks) *
                             block_size),
            STORM_NUMBER("damaged_blocks", found->damaged_blocks),
            STORM_NUMBER("lost_blocks", found->lost_blocks)));
}

void disperse_status(void *self, struct storm_report *report)
{
    struct disperse *disperse = self;
    const struct pool *pool = store_pool(disperse->steward.store);
    struct store_status status;

    store_status(disperse->steward.store, &status);
    steward_status(&disperse->steward, &status, report);
    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("parity", pool_shape(pool)->parity),
                     STORM_NUMBER("block_size", pool_shape(pool)->block_size),
                     STORM_NUMBER("bytes_to_move", status.bytes_to_move),
                     STORM_NUMBER("reconstructed_blocks",
                                  pool_counters(pool)->reconstructed_blocks)));
    describe_verify(disperse, &status, report);
    list_members(disperse, 0, report);
}

/* ---- Commands ---- */

static int page_members(struct disperse *disperse, const char *text,
                        struct storm_report *report, struct storm_error *error)
{
    size_t digits = strspn(text, "0123456789");

    if (text[digits] || digits > 9)
        return storm_fail(error, EINVAL,
                          "members takes a number, not \"%.50s\"", text);
    list_members(disperse, atoi(text), report);
    return 0;
}

static int verify(struct disperse *disperse, const char *id,
                  struct storm_error *error)
{
    if (!*id || strlen(id) >= sizeof disperse->verify_id)
        return storm_fail(error, EINVAL, "verify takes an id of 1 to %zu bytes",
                          sizeof disperse->verify_id - 1);
    if (!strcmp(id, disperse->verify_id))
        return 0;
    if (store_verify(disperse->steward.store, &disperse->verify_ticket, error) <
        0)
        return -error->code;
    strcpy(disperse->verify_id, id);
    return 0;
}

int disperse_command(void *self, const char *action, const char *argument,
                     struct storm_report *report, struct storm_error *error)
{
    struct disperse *disperse = self;

    argument = argument ?: "";
    if (!disperse->steward.volume)
        return storm_fail(error, EAGAIN, "the volume is not being served");
    if (!strcmp(action, "members"))
        return page_members(disperse, argument, report, error);
    if (!strcmp(action, "verify"))
        return verify(disperse, argument, error);
    if (!strcmp(action, "rebuild"))
        return pool_rebuild(store_pool(disperse->steward.store), argument,
                            error);
    if (!strcmp(action, "leakage"))
        return leakage_command(&disperse->leakage, &disperse->steward, argument,
                               report, error);
    return steward_command(&disperse->steward, action, argument,
                           "leakage, members, rebuild, verify, ", report,
                           error);
}
