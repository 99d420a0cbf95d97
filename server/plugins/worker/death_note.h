#pragma once

#include <cstddef>
#include <span>

namespace opserve {

// From now on a fatal signal, or a call of exit, first writes a DeathNote and a backtrace.
void LeaveNoteOnDeath(std::span<const std::byte> arena);

// Lets that work when this thread overflows its stack. Cheap after the first time.
void GiveThreadSignalStack();

}  // namespace opserve
