#include "network.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "initiator/initiator.h"
#include "lun.h"

#define TARGET_PREFIX "iqn.2026-01.test:"

/* As in initiator.c. */
#define DIAL_LIMIT (6 * SECONDS)
#define SILENCE_LIMIT (16 * SECONDS)

struct connection {
    struct initiator *initiator;
    struct process *process;
    struct storage *store;
    bool is_logged_in;
    bool is_broken;      /* The initiator has yet to learn of it. */
    uint64_t known_size; /* A change is told by a unit attention. */
    struct alarm login, end;
    LIST_ENTRY(connection) link;
};

struct command {
    struct storage *store;
    struct process *process;
    /* Both NULL once nobody waits for the answer. */
    struct connection *connection;
    struct scsi_task *task;
    struct storm_io io;
    bool is_io, is_done;
    void *kept_data;
    struct alarm progress; /* Not set while the command is held up. */
    TAILQ_ENTRY(command) link;
};

static LIST_HEAD(, connection) connections;
/* Oldest first. */
static TAILQ_HEAD(, command) commands = TAILQ_HEAD_INITIALIZER(commands);

const char *network_url(const struct storage *store)
{
    static char url[80];

    snprintf(url, sizeof url, "iscsi://192.0.2.1/" TARGET_PREFIX "%s/1",
             store->name);
    return url;
}

static struct connection *connection_of(const struct initiator *initiator)
{
    struct connection *connection;

    LIST_FOREACH(connection, &connections, link)
        if (connection->initiator == initiator)
            break;
    return connection;
}

/* ---- Commands ---- */

static void drop(struct command *command)
{
    alarm_clear(&command->progress);
    TAILQ_REMOVE(&commands, command, link);
    free(command->kept_data);
    free(command);
}

static void complete(struct task *completion)
{
    struct scsi_task *task =
        CONTAINER(completion, struct scsi_task, completion);

    task->done(task);
}

static void end_task(struct exchange *exchange, struct scsi_task *task)
{
    TAILQ_REMOVE(&exchange->sent, task, link);
    task->completion.run = complete;
    task_defer(&task->completion);
}

static void answer(struct command *command)
{
    struct exchange *exchange = &command->connection->initiator->exchange;
    struct scsi_task *task = command->task;

    turn_begin(command->process);
    drop(command);
    task->status = task->sense ? SCSI_CHECK_CONDITION : SCSI_GOOD;
    task->transferred = task->length;
    end_task(exchange, task);
    turn_end();
}

static void carry_out(struct command *command)
{
    struct connection *connection = command->connection;
    struct storage *store = command->store;

    if (command->task->writes && store->written)
        store->written(store, command->process);
    command->task->sense = SENSE_NONE;
    if (connection->known_size != store->size)
        command->task->sense = SENSE_CAPACITY_CHANGED;
    else if (command->is_io)
        command->task->sense = lun_sense(storage_execute(store, &command->io));
    else
        lun_describe(store, command->task);
    connection->known_size = store->size;
    command->is_done = true;
    /* No relay could keep a read from seeing a loss that it is yet to hear of.
     */
    if (command->is_io && command->io.op == STORM_FLUSH &&
        command->task->sense == lun_sense(-EIO))
        answer(command);
    else
        alarm_set(&command->progress,
                  command->is_io ? storage_delay(store) : 0);
}

/* Returns one that an ORDERED command has to wait for, or NULL. */
static const struct command *obstacle(const struct command *command)
{
    const struct command *at;

    if (!command->task || !command->task->ordered)
        return NULL;
    for (at = TAILQ_FIRST(&commands); at != command; at = TAILQ_NEXT(at, link))
        if (at->store == command->store && !at->is_done)
            return at;
    return NULL;
}

static void progress(struct alarm *alarm)
{
    struct command *command = CONTAINER(alarm, struct command, progress);
    enum ailment ailment = command->store->ailment;
    const struct command *earlier;

    if (ailment == PARTITIONED || ailment == HUNG)
        return;
    if (!command->task) {
        TRACE("    %s: the next is late", command->store->name);
        TALLY("writes carried out after their connection had ended");
        storage_execute(command->store, &command->io);
        drop(command);
    } else if (command->is_done && ailment == MUTE) {
        TALLY("replies lost");
    } else if (command->is_done) {
        answer(command);
    } else if ((earlier = obstacle(command))) {
        alarm_set(alarm, MAX(earlier->progress.due, world_now()) - world_now() +
                             1 * MS);
    } else {
        carry_out(command);
    }
}

void exchange_reset(struct exchange *exchange)
{
    TAILQ_INIT(&exchange->sent);
}

void exchange_submit(struct exchange *exchange, struct scsi_task *task)
{
    struct connection *connection =
        connection_of(CONTAINER(exchange, struct initiator, exchange));

    if (!connection || !connection->is_logged_in)
        violation("leg", "a command was sent with no connection");
    TAILQ_INSERT_TAIL(&exchange->sent, task, link);
    if (connection->is_broken)
        return;

    struct command *command = NEW(struct command);
    command->store = connection->store;
    command->process = running;
    command->connection = connection;
    command->task = task;
    command->is_io = lun_decode(task, &command->io);
    command->progress.ring = progress;
    TAILQ_INSERT_TAIL(&commands, command, link);
    /* So that a slow store can be probed in the end. */
    alarm_set(&command->progress, command->is_io || task->ordered
                                      ? storage_delay(command->store)
                                      : 0);
}

static void orphan(struct command *command)
{
    struct storm_io *io = &command->io;

    if (command->is_done || !command->task->writes || one_in(3)) {
        drop(command);
        return;
    }
    command->connection = NULL;
    command->task = NULL;
    if (io->data)
        io->data = command->kept_data =
            memcpy(storm_allocate(io->length), io->data, io->length);
    if (one_in(2))
        alarm_set(&command->progress, spread(1 * MS, 3 * SECONDS));
}

/* ---- Connections ---- */

/* The store's end of it. */
static void cut(struct connection *connection)
{
    struct command *command, *next;

    if (connection->is_broken)
        return;
    connection->is_broken = true;
    alarm_clear(&connection->login);
    for (command = TAILQ_FIRST(&commands); command; command = next) {
        next = TAILQ_NEXT(command, link);
        if (command->connection == connection)
            orphan(command);
    }
    if (connection->is_logged_in)
        storage_notice(connection->store, MISHAP_UPSET);
}

static void close_connection(struct connection *connection)
{
    cut(connection);
    alarm_clear(&connection->end);
    LIST_REMOVE(connection, link);
    free(connection);
}

void initiator_disconnect(struct initiator *initiator)
{
    struct connection *connection = connection_of(initiator);
    struct scsi_task *task;

    if (!connection)
        return;
    if (connection->is_logged_in)
        TRACE("  %s leaves %s", running->name, connection->store->name);
    close_connection(connection);
    initiator->exchange.wire.watch.open = false;
    while ((task = TAILQ_FIRST(&initiator->exchange.sent))) {
        task->status = SCSI_TASK_LOST;
        task->sense = SENSE_NONE;
        end_task(&initiator->exchange, task);
    }
}

static void end(struct alarm *alarm)
{
    struct connection *connection = CONTAINER(alarm, struct connection, end);
    struct initiator *initiator = connection->initiator;
    struct storm_error why = {EAGAIN, "the connection failed"};

    if (!connection->process->is_alive) {
        close_connection(connection);
        return;
    }
    turn_begin(connection->process);
    initiator_disconnect(initiator);
    initiator->lost(initiator, &why);
    turn_end();
}

static void reset(struct connection *connection)
{
    cut(connection);
    alarm_set(&connection->end, spread(50, 20 * MS));
}

static void log_in(struct alarm *alarm)
{
    struct connection *connection = CONTAINER(alarm, struct connection, login);
    struct initiator *initiator = connection->initiator;
    struct storage *store = connection->store;

    if (store->ailment == PARTITIONED) {
        alarm_set(&connection->end, DIAL_LIMIT);
    } else if (store->ailment == POWERLESS || store->ailment == DOWN ||
               store->shunned == connection->process) {
        reset(connection);
    } else {
        TRACE("  %s logs in to %s", connection->process->name, store->name);
        connection->is_logged_in = true;
        connection->known_size = store->size;
        initiator->exchange.wire.watch.open = true;
        turn_begin(connection->process);
        initiator->logged_in(initiator);
        turn_end();
    }
}

void initiator_connect(struct initiator *initiator)
{
    struct connection *connection = NEW(struct connection);

    if (connection_of(initiator))
        violation("leg", "it dialled while it had a connection");
    connection->initiator = initiator;
    connection->process = running;
    connection->store =
        storage_find(initiator->url.target + strlen(TARGET_PREFIX));
    connection->login.ring = log_in;
    connection->end.ring = end;
    LIST_INSERT_HEAD(&connections, connection, link);
    exchange_reset(&initiator->exchange);
    alarm_set(&connection->login, storage_delay(connection->store));
}

bool network_joins(const struct process *process, const struct storage *store)
{
    struct connection *connection;

    LIST_FOREACH(connection, &connections, link)
        if (connection->process == process && connection->store == store &&
            connection->is_logged_in && !connection->is_broken)
            return true;
    return false;
}

/* ---- Faults ---- */

void network_break(struct storage *store)
{
    struct connection *connection;

    LIST_FOREACH(connection, &connections, link)
        if (connection->store == store)
            reset(connection);
}

void network_sever(const struct process *process)
{
    struct connection *connection;

    LIST_FOREACH(connection, &connections, link)
        if (connection->process == process)
            reset(connection);
}

void network_forget(struct storage *store)
{
    struct command *command, *next;

    network_break(store);
    for (command = TAILQ_FIRST(&commands); command; command = next) {
        next = TAILQ_NEXT(command, link);
        if (command->store == store)
            drop(command);
    }
}

unsigned network_tear(struct storage *store)
{
    struct command *command;
    unsigned torn = 0;

    TAILQ_FOREACH(command, &commands, link) {
        if (command->store == store && command->is_io && !command->is_done &&
            command->io.op == STORM_WRITE && one_in(2)) {
            storage_tear(store, &command->io);
            torn++;
        }
    }
    return torn;
}

void network_hurry(void)
{
    struct command *command;

    TAILQ_FOREACH(command, &commands, link)
        if (!command->task && command->progress.is_set)
            alarm_set(&command->progress, storage_delay(command->store));
}

void network_resume(struct storage *store)
{
    struct connection *connection;
    struct command *command;

    LIST_FOREACH(connection, &connections, link) {
        if (connection->store != store || !connection->is_logged_in ||
            connection->is_broken)
            continue;
        if (store->ailment == PARTITIONED)
            alarm_set(&connection->end, SILENCE_LIMIT);
        else
            alarm_clear(&connection->end);
    }
    TAILQ_FOREACH(command, &commands, link)
        if (command->store == store && !command->progress.is_set)
            alarm_set(&command->progress, storage_delay(store));
}
