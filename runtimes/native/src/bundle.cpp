#include "bundle.h"

#include <openssl/sha.h>

#include <fstream>
#include <optional>

#include "built.h"

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace lungsdk {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 2;
constexpr uintmax_t kMaxManifestBytes = 1 << 24, kMaxFileBytes = 1u << 31;

fs::path library_path() {
    static const char here = 0;
#ifdef _WIN32
    HMODULE module = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       reinterpret_cast<LPCWSTR>(&here), &module);
    std::wstring name(32768, L'\0');
    name.resize(GetModuleFileNameW(module, name.data(), static_cast<DWORD>(name.size())));
#else
    Dl_info library{};
    const std::string name = dladdr(&here, &library) ? library.dli_fname : "";
#endif
    std::error_code ignored;
    return fs::canonical(name, ignored);
}

// Found as the library loads, since the host may change its working folder later.
const fs::path kShipped = library_path().parent_path() / kModelsFromLibrary;

bool is_plain_name(const std::string& name) {
    return !name.empty() && name[0] != '.' && name.find_first_of(std::string("/\\:\0", 4)) == std::string::npos;
}

std::optional<std::string> contents(const fs::path& path, uintmax_t limit) {
    std::error_code error;
    const uintmax_t size = fs::file_size(path, error);
    if (error || size > limit) return std::nullopt;
    std::string data(size, '\0');
    if (!std::ifstream(path, std::ios::binary).read(data.data(), static_cast<std::streamsize>(size))) return std::nullopt;
    return data;
}

std::string sha256(const std::string& data) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256(reinterpret_cast<const unsigned char*>(data.data()), data.size(), digest);
    std::string hex;
    for (const unsigned char byte : digest) hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    return hex;
}

}  // namespace

Bundle::Bundle(const std::string& model) : folder_(fs::u8path(model)) {
    std::error_code ignored;
    if (is_plain_name(model) && fs::is_directory(kShipped / folder_, ignored)) folder_ = kShipped / folder_;
    auto text = contents(folder_ / "manifest.json", kMaxManifestBytes);
    if (!text) {
        throw Fault(LUNGSDK_BAD_BUNDLE, model + " is neither a shipped model nor a folder with a readable manifest.json.");
    }
    // Copying a value recurses, so nesting is bounded before anything is built from it.
    manifest_ = Json::parse(*text, [this](int depth, Json::parse_event_t, Json&) {
        if (depth > 32) throw damaged("manifest.json is not a bundle's manifest");
        return true;
    });
    if (manifest_.at("format_version").get<double>() > kFormatVersion) {
        throw Fault(LUNGSDK_BAD_BUNDLE, "The bundle " + model + " has a newer format version. Upgrade lungsdk.");
    }
    const std::string digest = manifest_.at("digest");
    const size_t place = text->find(digest);
    if (place == std::string::npos || sha256(text->replace(place, digest.size(), 64, '0')) != digest) {
        throw damaged("manifest.json does not match its digest");
    }
    for (const auto& file : manifest_.at("files").items()) read(file.key());
    if (manifest_.at("format_version") == 1) {
        const std::string task = manifest_.at("task");
        manifest_["settings"] = Json::parse(kFormat1Settings)[task];
    }
}

Bundle Bundle::nested(const std::string& folder, const std::string& digest) const {
    Bundle inner((folder_ / folder).u8string());
    if (inner.manifest_.at("digest") != digest) throw damaged(folder + " is not the model that it was compiled with");
    return inner;
}

std::string Bundle::read(const std::string& name) const {
    const Json& files = manifest_.at("files");
    if (!is_plain_name(name) || !files.contains(name)) throw damaged(name + " is not a file of its own folder");
    auto data = contents(folder_ / fs::u8path(name), kMaxFileBytes);
    if (!data) throw damaged(name + " cannot be read");
    if (files.at(name) != sha256(*data)) throw damaged(name + " does not match its checksum");
    return std::move(*data);
}

Fault Bundle::damaged(const std::string& cause) const {
    return {LUNGSDK_BAD_BUNDLE, "The bundle " + folder_.u8string() + " is damaged: " + cause + ". Copy or install it again."};
}

}  // namespace lungsdk
