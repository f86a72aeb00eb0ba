/* The PDUs that answer a command. */
#pragma once

#include "target/task.h"

/* Queues them. The command's data must last until they are sent. */
void reply_send(struct command *command);
