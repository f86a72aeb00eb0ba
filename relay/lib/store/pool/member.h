/* Commands to a member, and the changes of its standing. */
#pragma once

#include "state.h"

/* Takes io, and frees it before command->done runs. */
void member_send(struct member *member, struct command *command,
                 struct storm_io *io);
/* Whether its member may have lost it since, or be another disk by now. */
bool command_is_void(const struct command *command);
/* Fiber. Writes are FUA, and reads pass any cache. Fails with -ENOTCONN if the
 * command is void. */
int member_do(struct member *member, enum storm_op op, uint64_t offset,
              uint64_t length, void *data);

bool member_is_connected(const struct member *member);
const struct storm_geometry *member_geometry(const struct member *member);
void member_explain(struct member *member, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Why it does not serve. */
const char *member_trouble(const struct member *member);

/* Gives it a seat that has no holder, to be read. */
void member_seat(struct member *member, unsigned slot);
void member_go_live(struct member *member);
/* It has failed `to write`, or the like. It is still read. */
void member_demote(struct member *member, const char *what, int err);
/* Takes its seat, if it has one. It is surveyed again: when it is connected, if
 * it is now away, and after a while, if it is refused. */
void member_unseat(struct member *member, enum standing standing);
/* Likewise, after a failure, or a label that is not as it was left. */
void member_fail(struct member *member, const char *what, int err);
void member_resurvey(struct member *member, const char *why);
/* Whether it may be tried again. Each failure in a row keeps it out for longer,
 * unless nothing can be written without it. */
bool member_has_rested(const struct member *member);

/* For storm_leg_take. */
void member_leg_changed(void *member);
/* Ends the connections of those that hang. */
void members_watch(struct pool *pool);
