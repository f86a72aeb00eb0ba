#pragma once

#include <stdint.h>

/* A read or write names its class by having this, plus the class, for a fifth
 * argument. Linux ignores that, and the tap sees it. In ASCII it is "StorMi".
 */
#define IIO_TAG UINT64_C(0x53746f724d690000)
