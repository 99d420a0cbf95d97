#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace opserve {

// From now on a fatal signal, or a call of exit, first writes a DeathNote and a backtrace.
void LeaveNoteOnDeath(std::span<const std::byte> arena);

// Writes a note with the backtrace of the last exception that was thrown.
void NoteLastThrow();

// Has the note name this attribute, or none if it is empty. Thread-safe.
void NoteMissingAttr(std::string_view name);

// Lets that work when this thread overflows its stack. Cheap after the first time.
void GiveThreadSignalStack();

}  // namespace opserve
