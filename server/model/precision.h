#pragma once

namespace opserve {

// What the factors of models' float32 products by constant weights are rounded to.
enum class Precision { kFloat32, kBfloat16 };

// False if this processor lacks the instructions, and so computes in float32.
bool IsInEffect(Precision precision);

}  // namespace opserve
