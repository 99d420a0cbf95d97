// What source gets through the header of the older kernel API, without that API's class.
#pragma once

#include "kernel_log.h"
#include "securec.h"
