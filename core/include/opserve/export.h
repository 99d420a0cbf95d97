#pragma once

// Marks what the operator API's shared library exports. Everything else is hidden, so that a
// plugin's class never resolves to a built-in one of the same name.
#define OPSERVE_API __attribute__((visibility("default")))

// A new identifier at each use, for the statics that run registrations.
#define OPSERVE_UNIQUE_NAME(prefix) OPSERVE_UNIQUE_NAME_AT(prefix, __COUNTER__)
#define OPSERVE_UNIQUE_NAME_AT(prefix, counter) OPSERVE_UNIQUE_NAME_PASTE(prefix, counter)
#define OPSERVE_UNIQUE_NAME_PASTE(prefix, counter) prefix##counter __attribute__((unused))
