#include "instance.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <gcrypt.h>

#include "core/error.h"
#include "core/event.h"
#include "core/report.h"
#include "daemon/options.h"
#include "guest.h"
#include "network.h"

/* As in main.c. */
#define STOP_GRACE (10 * SECONDS)
#define MAX_ARGUMENTS 16

static struct instance *current(void)
{
    return CONTAINER(running, struct instance, process);
}

/* ---- Life ---- */

static void end(struct instance *instance)
{
    TRACE("%s ends: %s", instance->process.name,
          instance->outcome.code ? instance->outcome.message : "success");
    alarm_clear(&instance->grace);
    process_kill(&instance->process);
    network_sever(&instance->process);
    if (instance->guest)
        guest_leave(instance->guest, instance->outcome.code == 0);
    if (instance->observer->ended)
        instance->observer->ended(instance);
}

static void loop_stopped(struct process *process)
{
    struct instance *instance = CONTAINER(process, struct instance, process);

    instance->outcome = instance->relay.outcome;
    relay_destroy(&instance->relay);
    end(instance);
}

void instance_kill(struct instance *instance)
{
    if (!instance_is_alive(instance))
        return;
    storm_fail(&instance->outcome, EINTR, "it was killed");
    end(instance);
}

static void grace_expired(struct alarm *alarm)
{
    instance_kill(CONTAINER(alarm, struct instance, grace));
}

void instance_stop(struct instance *instance)
{
    if (instance_is_serving(instance)) {
        TRACE("%s is told to stop", instance->process.name);
        alarm_set(&instance->grace, STOP_GRACE);
        turn_begin(&instance->process);
        relay_stop(&instance->relay);
        turn_end();
    } else if (instance && !instance->grace.is_set) {
        instance_kill(instance);
    }
}

struct instance *instance_new(const struct observer *observer)
{
    static unsigned made;
    struct instance *instance = NEW(struct instance);

    snprintf(instance->process.name, sizeof instance->process.name, "relay%u",
             ++made);
    instance->process.stopped = loop_stopped;
    instance->observer = observer;
    instance->grace.ring = grace_expired;
    return instance;
}

void instance_start(struct instance *instance, const char *const *arguments)
{
    char *argv[MAX_ARGUMENTS] = {"storm-relay"};
    int argc = 1;
    struct storm_error error;

    TRACE("%s starts:", instance->process.name);
    for (; *arguments; arguments++) {
        TRACE("  %s", *arguments);
        argv[argc++] = must(strdup(*arguments));
    }
    process_start(&instance->process);
    turn_begin(&instance->process);
    optind = 0;
    if (options_parse(&instance->config, argc, argv, &error) < 0 ||
        relay_init(&instance->relay, &instance->config, &error) < 0)
        violation("options", "%s", error.message);
    relay_start(&instance->relay);
    turn_end();
}

bool instance_is_alive(const struct instance *instance)
{
    return instance && instance->process.is_alive;
}

bool instance_is_serving(const struct instance *instance)
{
    return instance_is_alive(instance) &&
           instance->relay.state == RELAY_SERVING;
}

/* ---- The control socket ---- */

static struct storm_stage *last_stage(struct instance *instance)
{
    return &instance->relay.stack.stages[instance->relay.stack.count - 1];
}

void instance_rescan(struct instance *instance)
{
    turn_begin(&instance->process);
    for (size_t i = 0; i < instance->relay.leg_count; i++)
        leg_rescan(&instance->relay.legs[i]->leg);
    turn_end();
}

json_t *instance_status(struct instance *instance)
{
    struct storm_report report = {.object = must(json_object())};

    turn_begin(&instance->process);
    stage_status(last_stage(instance), &report);
    turn_end();
    return report.object;
}

json_t *instance_command(struct instance *instance, const char *action,
                         const char *argument)
{
    struct storm_report report = {.object = must(json_object())};
    struct storm_error error;

    TRACE("%s is asked: %s %s", instance->process.name, action, argument);
    turn_begin(&instance->process);
    if (stage_command(last_stage(instance), action, argument, &report, &error) <
        0) {
        TRACE("%s refuses: %s", instance->process.name, error.message);
        json_object_set_new(report.object, "error", report_text(error.message));
    }
    if (report.is_held)
        violation("simulation", "answers that are held are not simulated");
    turn_end();
    return report.object;
}

/* ---- Events, in place of core/event.c ---- */

const char *field_text(const struct storm_field *fields, const char *name)
{
    for (; fields && fields->name; fields++)
        if (!strcmp(fields->name, name) && fields->text)
            return fields->text;
    return "";
}

void event_emit(const char *service, enum storm_severity severity,
                const char *type, const struct storm_field *fields)
{
    if (is_tracing) {
        json_t *details = report_fields(fields);

        json_object_del(details, "url");
        TRACE("%s says %s %s", running->name, type, json_dumps(details, 0));
    }
    if (current()->observer->event)
        current()->observer->event(current(), type, fields);
}

void event_defer(const char *service, enum storm_severity severity,
                 const char *type, const struct storm_field *fields)
{
    event_emit(service, severity, type, fields);
}

void relay_event(enum storm_severity severity, const char *type,
                 const struct storm_field *fields)
{
    event_emit("relay", severity, type, fields);
}

void throttled_event(struct throttle *throttle, enum storm_severity severity,
                     const char *type, const struct storm_field *fields)
{
    relay_event(severity, type, fields);
}

/* ---- The rest of the world outside ---- */

int target_bind(struct target *target, const struct portal *portal,
                struct storm_error *error)
{
    return 0;
}

int target_listen(struct target *target, struct storm_error *error)
{
    current()->guest = guest_attach(running, target->lun.disk);
    return 0;
}

void target_stop(struct target *target, storm_callback_fn *done, void *context)
{
    guest_drain(current()->guest, done, context);
}

int portal_resolve(const struct portal *portal, struct addrinfo **addresses,
                   struct storm_error *error)
{
    *addresses = NULL;
    return 0;
}

void log_line(const char *format, ...)
{
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    TRACE("%s logs: %s", running->name, line);
}

__typeof__(getrandom) __wrap_getrandom;
__typeof__(gcry_create_nonce) __wrap_gcry_create_nonce;

ssize_t __wrap_getrandom(void *buffer, size_t length, unsigned flags)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)buffer)[i] = below(256);
    return length;
}

void __wrap_gcry_create_nonce(void *buffer, size_t length)
{
    __wrap_getrandom(buffer, length, 0);
}
