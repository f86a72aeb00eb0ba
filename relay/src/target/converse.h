/* The requests that concern the session itself: pings, text and logout. */
#pragma once

#include "target/session.h"

void converse_ping(struct session *session, const uint8_t *header,
                   const uint8_t *data);
void converse_text(struct session *session, const uint8_t *header,
                   const uint8_t *data);
void converse_logout(struct session *session, const uint8_t *header);
