// What can go wrong: faults that stop a call, and reasons that stop one case.
#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

#include "lungsdk.h"

namespace lungsdk {

struct Fault : std::runtime_error {
    Fault(lungsdk_status status, const std::string& message) : std::runtime_error(message), status(status) {}
    lungsdk_status status;
};

struct Refusal {
    std::string code, cause;
    std::string remedy = "";  // by default that of the code
};

inline void require(bool holds, const char* message) {
    if (!holds) throw Fault(LUNGSDK_BAD_ARGUMENT, message);
}

// A number for a message, whatever the host's locale.
inline std::string text(double value, int digits = 6) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    stream.precision(digits);
    stream << value;
    return stream.str();
}

}  // namespace lungsdk
