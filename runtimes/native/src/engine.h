// Choose the runtime and precision for a bundle, and prove them on this machine before they serve.
#pragma once

#include "bundle.h"
#include "session.h"

namespace lungsdk {

struct Choice {
    std::string runtime, precision, device;
};

struct Engine {
    Choice choice;
    std::unique_ptr<Session> session;
};

// The fastest choice that works. What `options` names is used or refused, never swapped.
Engine choose_engine(const Bundle& bundle, const lungsdk_options& options);

}  // namespace lungsdk
