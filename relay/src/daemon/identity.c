#include "daemon/identity.h"

#include <gcrypt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/loader.h"
#include "daemon/relay.h"
#include "scsi/lun.h"

/* Hashes a label together with the name of the leg's LUN. */
static void derive(uint8_t hash[32], const struct leg *leg, const char *label)
{
    const struct url *url = &leg->initiator.url;
    char *text;
    int length = asprintf(&text, "%s %s %u", label, url->target, url->lun);

    gcry_md_hash_buffer(GCRY_MD_SHA256, hash, must(length < 0 ? NULL : text),
                        length);
    free(text);
}

void choose_isid(const struct config *config, struct leg *leg)
{
    char host[HOST_NAME_MAX + 1] = "", label[sizeof host + PORTAL_TEXT_SIZE];
    uint8_t hash[32];

    gethostname(host, sizeof host - 1);
    snprintf(label, sizeof label, "%s %s", host, config->listen.text);
    if (config->action == ACTION_SERVE)
        derive(hash, leg, label);
    else
        gcry_create_nonce(hash, ISCSI_ISID_SIZE);
    hash[0] = 0x80; /* The random format. */
    memcpy(leg->initiator.credentials.isid, hash, ISCSI_ISID_SIZE);
}

void choose_serial(const struct config *config, const struct leg *backend,
                   const uint8_t identity[32], char *serial)
{
    char label[2 * sizeof backend->facts.identity + 1];
    uint8_t hash[32];

    if (config->serial) {
        strcpy(serial, config->serial);
        return;
    }
    storm_hex_encode(label, identity, sizeof backend->facts.identity);
    derive(hash, backend, label);
    storm_hex_encode(serial, hash, 16);
}

static void add_label(char *serial, const char *label)
{
    char text[LUN_SERIAL_MAX + 1 + STORM_LABEL_SIZE];
    uint8_t hash[32];

    if (!*label)
        return;
    snprintf(text, sizeof text, "%s %s", serial, label);
    gcry_md_hash_buffer(GCRY_MD_SHA256, hash, text, strlen(text));
    storm_hex_encode(serial, hash, 16);
}

void vary_serial(char *serial, const struct storm_disk *disk,
                 const struct stack *stack, size_t first)
{
    for (size_t i = stack->count; i-- > first;)
        add_label(serial, stack->stages[i].disk.label);
    add_label(serial, disk->label);
}

/* These are stored, so later releases must come to the same. */
void storm_stage_identify(const struct storm_stage *stage,
                          struct storm_footing *identity)
{
    struct relay *relay = CONTAINER(stage->stack, struct relay, stack);
    const struct storm_stage *base = stack_base(&relay->stack);
    const struct leg *backend = &relay->legs[0]->leg;
    char text[LUN_SERIAL_MAX + 1];

    /* Any leg of a base may be the back end. tgt gives many LUNs one identity,
     * so the target's name counts too where it can. */
    if (base) {
        memcpy(identity->volume, base->identity, sizeof identity->volume);
    } else {
        char hex[2 * sizeof backend->facts.identity + 1];

        storm_hex_encode(hex, backend->facts.identity,
                         sizeof backend->facts.identity);
        derive(identity->volume, backend, hex);
    }

    *text = '\0';
    while (++stage < relay->stack.stages + relay->stack.count) {
        if (service_owns_data(&stage->service))
            add_label(text, stage->service.name);
        add_label(text, stage->disk.label);
    }
    gcry_md_hash_buffer(GCRY_MD_SHA256, identity->version, text, strlen(text));
}
