#pragma once

#include <memory>

#include "server/engine/engine.h"
#include "server/model/model_engine.h"
#include "server/service/authenticator.h"

namespace opserve {

// All that is served at one time, and to whom. A call keeps the snapshot that it began with, so it
// never sees a part of a reload.
class Snapshot {
 public:
  explicit Snapshot(const Engine& operators, NamedModels named_models = {},
                    Authenticator credentials = {},
                    int64_t most_group_rows = Lockstep::kDefaultMostRows)
      : engine(operators),
        models(engine, std::move(named_models), most_group_rows),
        authenticator(std::move(credentials)) {}
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  const Engine engine;
  const ModelEngine models;
  const Authenticator authenticator;
};

}  // namespace opserve
